package experiment

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/starling-learn/starling/configs"
)

// BenchmarkRounds is for profiling whole runs: 40 rounds of the default 16 nodes.
func BenchmarkRounds(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	for _, transport := range []string{"memory", "libp2p"} {
		for _, strategy := range []string{"full", "wavelet", "delta"} {
			b.Run(transport+"/"+strategy, func(b *testing.B) {
				c := configs.Default()
				c.Rounds, c.Eval.Every, c.Network.Transport, c.Sharing.Strategy = 40, 0, transport, strategy
				b.ReportAllocs()
				for b.Loop() {
					mustRun(b, c, Options{})
				}
			})
		}
	}
}

// BenchmarkSteadyAllocation reports what a node allocates in a round, for a model and one ten times its size.
// That is the difference between a long run and a short one, with the collector off so that pools keep their contents.
func BenchmarkSteadyAllocation(b *testing.B) {
	const nodes, short, long = 4, 50, 250
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	for _, strategy := range []string{"full", "wavelet", "delta"} {
		for _, hidden := range []int{100, 1000} {
			b.Run(fmt.Sprint(strategy, "/hidden=", hidden), func(b *testing.B) {
				allocated := func(rounds int) float64 {
					c := configs.Default()
					c.Nodes, c.Rounds, c.Train.Steps, c.Eval.Every = new(nodes), rounds, 1, 0
					c.Model.Hidden, c.Sharing.Strategy = []int{hidden}, strategy
					var before, after runtime.MemStats
					runtime.ReadMemStats(&before)
					mustRun(b, c, Options{})
					runtime.ReadMemStats(&after)
					return float64(after.TotalAlloc-before.TotalAlloc) / nodes
				}
				allocated(long) // fills the pools
				for b.Loop() {
					b.ReportMetric((allocated(long)-allocated(short))/(long-short), "B/round")
				}
			})
		}
	}
}
