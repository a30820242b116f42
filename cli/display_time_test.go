package cli

import (
	"testing"
	"time"

	"github.com/starling-learn/starling/experiment"
)

func TestProgressGoesByWhatWillEndTheRun(t *testing.T) {
	p := experiment.Progress{
		Unit: "rounds", Round: 10, MostRounds: 100, Rounds: 1000,
		Elapsed: 10 * time.Second, Duration: 20 * time.Second, Simulated: true,
	}
	if text := positionText(p); text != "round 10-100/1000  10.0/20 s simulated" {
		t.Errorf("the position is %q", text)
	}
	if done, total := shareDone(p); 2*done != total {
		t.Errorf("half the time is %d of %d", done, total)
	}
	p.Round = 750
	if done, total := shareDone(p); 4*done != 3*total {
		t.Errorf("three quarters of the rounds are %d of %d", done, total)
	}
}
