package rng

import "testing"

func TestEveryPartOfTheKeyMatters(t *testing.T) {
	draws := map[uint64]bool{}
	for _, draw := range []uint64{
		New(1, "a").Uint64(), New(2, "a").Uint64(), New(1, "b").Uint64(),
		New(1, "a", 0).Uint64(), New(1, "a", 0, 1).Uint64(), New(1, "a", 1, 0).Uint64(),
	} {
		draws[draw] = true
	}
	if len(draws) != 6 || !draws[New(1, "a", 0, 1).Uint64()] {
		t.Errorf("six keys gave the draws %v", draws)
	}
}
