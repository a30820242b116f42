package role

import (
	"math"
	"testing"
)

func TestStragglersHaveTheirShareAndSpells(t *testing.T) {
	for burst, wantSpell := range map[float64]float64{1: 1 / 0.7, 5: 5} {
		s, late, spells, before := Straggler{Chance: 0.3, Burst: burst}, 0.0, 0.0, false
		for turn := range 50_000 {
			now := s.at(1, 2, turn)
			if now {
				late++
			}
			if now && !before {
				spells++
			}
			if before = now; turn%9973 == 0 && now != (&Straggler{Chance: 0.3, Burst: burst}).at(1, 2, turn) {
				t.Fatalf("turn %d depends on which turns were asked about", turn)
			}
		}
		if math.Abs(late/50_000-0.3) > 0.02 || math.Abs(late/spells/wantSpell-1) > 0.05 {
			t.Errorf("burst %v: share %v, mean spell %v", burst, late/50_000, late/spells)
		}
	}
}
