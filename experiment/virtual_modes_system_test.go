//go:build system

package experiment

import (
	"runtime"
	"testing"
)

func TestCoordinatedModesRepeatOnTheVirtualClockForManySeeds(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	// Without delays, many events fall on one instant. With a short deadline, jobs are overtaken on their way.
	variants := []string{
		"", "network.latency=0s network.bandwidth= faults.slowdown=3 faults.straggle_delay=200ms ",
		"network.bandwidth=20kbit eval.every=1 faults.churn=0.3 ", "duration=2s rounds=100 ",
	}
	for _, keys := range ledModes {
		t.Run(keys, func(t *testing.T) {
			l := newLedRuns(t)
			for seed := range 40 {
				l.expectRepeatable(roughWorkers+keys+variants[seed%len(variants)], seed)
			}
		})
	}
}
