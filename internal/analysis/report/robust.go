package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/text/plural"
)

// leftOutEvent has a section of its own, once there is a summary.
const leftOutEvent = "left out"

// honest returns the numbered nodes that are not simulated liars.
func honest(s *runlog.Summary) []runlog.NodeSummary {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(n runlog.NodeSummary) bool { return n.Liar })
}

// liars returns the simulated ones. The config has them even while the run is under way.
func (r *run) liars() (ids []int) {
	_ = json.Unmarshal([]byte(r.settings["faults.liars"]), &ids) // most runs lack the key
	return ids
}

// dropLiarsScores leaves the liars' logs with their costs and their pace alone, so that no curve has their scores.
func (r *run) dropLiarsScores(l *logs) {
	liars := r.liars()
	if len(liars) > 0 {
		r.note("The simulated liars, %s, attack by %s. Scores and curves are over the other nodes.",
			shorten(r.settings["faults.liars"], 100), shorten(r.settings["faults.attack"], 20))
	}
	for i, id := range l.ids {
		if !slices.Contains(liars, id) {
			continue
		}
		for k, m := range l.nodes[i] {
			l.nodes[i][k] = runlog.Metrics{
				Round: m.Round, Seconds: m.Seconds, BytesSent: m.BytesSent, IndexBytesSent: m.IndexBytesSent,
				Missed: m.Missed, Staleness: m.Staleness, Age: m.Age,
			}
		}
	}
}

// suspect is a node that others' robust rules have left out.
type suspect struct {
	id, times int
	by        []string // each with its count
}

// suspects lists whom the honest nodes have left out, the most often first.
func suspects(s *runlog.Summary) []*suspect {
	byID := map[int]*suspect{}
	add := func(judge any, counts map[int]int) {
		for id, times := range counts {
			byID[id] = cmp.Or(byID[id], &suspect{id: id})
			byID[id].times += times
			byID[id].by = append(byID[id].by, fmt.Sprintf("%v (%d)", judge, times))
		}
	}
	if s.Coordinator != nil {
		add(runlog.Coordinator, s.Coordinator.LeftOut)
	}
	for _, n := range honest(s) {
		add(n.ID, n.LeftOut)
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b *suspect) int { return cmp.Or(b.times-a.times, a.id-b.id) })
}

// LeftOut words who was left out most often, or returns nothing if nobody was.
func LeftOut(s *runlog.Summary) string {
	const most = 5
	all := suspects(s)
	var parts []string
	for _, one := range all[:min(len(all), most)] {
		parts = append(parts, fmt.Sprintf("node %d (%s)", one.id, plural.Count(one.times, "time")))
	}
	if len(all) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(parts, ", ")
}

// leftOutTable shows who was left out, by whom and how often. It is nil if nobody was.
func (r *run) leftOutTable() *table {
	all := suspects(r.whole())
	if len(all) == 0 {
		return nil
	}
	t := &table{
		Head:    []string{"Node", "Times", "By whom, and how often"},
		Caption: "Models that the robust rule dropped or shortened. An honest node with unusual data can be among them.",
	}
	if len(all) > maxNodes {
		t.Caption += fmt.Sprintf(" These are %d of %d nodes; %s has all.", maxNodes, len(all), runlog.SummaryFile)
	}
	liars := r.liars()
	for _, one := range all[:min(len(all), maxNodes)] {
		name := r.withSite(one.id)
		if slices.Contains(liars, one.id) {
			name += ", a liar"
		}
		t.Rows = append(t.Rows, []string{name, strconv.Itoa(one.times), shorten(strings.Join(one.by, ", "), 300)})
	}
	return t
}
