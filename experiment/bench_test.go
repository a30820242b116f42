package experiment

import (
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
