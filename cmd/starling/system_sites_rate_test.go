//go:build linux && system

package main

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
)

// BenchmarkRelay sends a model of 100 MB between two sites, directly and through a third. Under fedavg it goes one way
// at a time. Under gossip it goes both ways at once, so the relay's line carries twice what a site's does. Run it as root:
//
//	go test -tags system -run '^$' -bench Relay -benchtime 1x -timeout 30m ./cmd/starling
func BenchmarkRelay(b *testing.B) {
	for _, line := range []struct {
		name     string
		megabits int
	}{{"unshaped", 0}, {"1Gbit", 1000}, {"100Mbit", 100}} {
		for _, mode := range []string{"fedavg", "gossip"} {
			b.Run(line.name+"/"+mode, func(b *testing.B) {
				var direct, relayed float64
				for b.Loop() {
					direct += crossingRate(b, mode, line.megabits, false)
					relayed += crossingRate(b, mode, line.megabits, true)
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(direct/float64(b.N), "direct-MB/s")
				b.ReportMetric(relayed/float64(b.N), "relayed-MB/s")
				b.ReportMetric(relayed/direct, "relayed/direct")
			})
		}
	}
}

// crossingRate returns the megabytes a second at which one model crosses. It leaves out the time that nodes
// spend on a core, and the first round, for which the sites are not ready at the same moment.
func crossingRate(b *testing.B, mode string, megabits int, relayed bool) float64 {
	const rounds = 4
	c := newConsortium(b, fmt.Sprintf(`mode = %q
		rounds = %d
		model.hidden = [31500]
		train.steps = 1
		train.batch = 1
		train.lr = 0.0001
		eval.every = 0
		eval.samples = 1
		log.checkpoint_every = 1000
		`, mode, rounds))
	north := c.add("north", map[string]int{"gossip": 1}[mode], c.behindNAT())
	if relayed {
		c.add("south", 1, c.behindNAT())
		c.add("hub", 0, c.public())
	} else {
		c.add("south", 1, c.public())
	}
	if megabits > 0 {
		for _, m := range c.sites {
			c.shape(m.host, megabits)
		}
	}
	c.startAll()
	summary := c.finish()

	onCore := func(n runlog.NodeSummary) float64 { return (n.Time.Train + n.Time.Share) / rounds }
	var folder any = 0
	computing := onCore(summary.Nodes[0])
	crossings := 1.0 // that follow each other in a round
	if summary.Coordinator != nil {
		folder = runlog.Coordinator
		computing += onCore(*summary.Coordinator)
		crossings = 2
	}
	var ends []float64
	log := filepath.Join(runlog.NodeDir(filepath.Join(north.dir, "out"), folder), runlog.MetricsFile)
	if err := runlog.EachLine(log, func(line runlog.Metrics) { ends = append(ends, line.Seconds) }); err != nil {
		b.Fatal(err)
	}
	round := (ends[rounds-1] - ends[0]) / (rounds - 1)
	megabytes := float64(summary.Nodes[0].BytesSent) / rounds / 1e6
	return megabytes * crossings / (round - computing)
}
