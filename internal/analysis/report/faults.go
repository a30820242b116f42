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
)

const (
	maxEventsRead  = 20_000
	maxEventsShown = 40
)

// faults lists the earliest events of all nodes, and counts them by kind. It is nil if there are none.
func (r *run) faults() *table {
	type entry struct {
		node any
		runlog.Event
	}
	var events []entry
	kinds := map[string]int{}
	for _, node := range r.everyNode() {
		r.eachLine(r.path(node, runlog.EventsFile), func(line []byte) bool {
			var e runlog.Event
			if len(events) < maxEventsRead && json.Unmarshal(line, &e) == nil {
				events = append(events, entry{node, e})
				kinds[e.Event]++
			}
			return len(events) < maxEventsRead
		})
	}
	if events == nil {
		return nil
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		counts = append(counts, fmt.Sprintf("%s: %d", kind, kinds[kind]))
	}
	t := &table{
		Head:    []string{"Seconds", "Round", "Node", "Event", "Peer", "Detail"},
		Caption: shorten(strings.Join(counts, ", "), 400) + ".",
	}
	if len(events) == maxEventsRead {
		t.Caption += fmt.Sprintf(" Only %d events were read.", maxEventsRead)
	}
	if len(events) > maxEventsShown {
		t.Caption += fmt.Sprintf(" The earliest %d are listed; each node's %s has the rest.",
			maxEventsShown, runlog.EventsFile)
	}
	slices.SortStableFunc(events, func(a, b entry) int { return cmp.Compare(a.Seconds, b.Seconds) })
	for _, e := range events[:min(len(events), maxEventsShown)] {
		t.Rows = append(t.Rows, []string{
			fmt.Sprintf("%.1f", e.Seconds), strconv.Itoa(e.Round), fmt.Sprint(e.node),
			e.Event.Event, optional("%d", e.Peer), shorten(e.Detail, 300),
		})
	}
	return t
}
