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

// rosterEvent is logged by every node, for each change of the roster.
const rosterEvent = "roster"

// shownEvent is an event, with how its node and its peer are called.
type shownEvent struct {
	runlog.Event
	node, peer string
}

// eventsOf returns a node's first events, up to a limit.
func (r *run) eventsOf(node any, limit int) (events []shownEvent) {
	current := 0 // the events from here on go by the present node ids
	r.eachLine(r.path(node, runlog.EventsFile), func(line []byte) bool {
		var e runlog.Event
		if len(events) < limit && json.Unmarshal(line, &e) == nil && (e.Event != leftOutEvent || r.summary == nil) {
			events = append(events, shownEvent{e, r.withSite(node), optional("%d", e.Peer)})
		}
		if e.Event == rosterEvent {
			current = len(events)
		}
		return len(events) < limit
	})
	for i := current; i < len(events); i++ {
		if peer := events[i].Peer; peer != nil {
			events[i].peer = r.withSite(*peer)
		}
	}
	return events
}

// withRosterChangesOnce leaves out the other nodes' copies of each change.
func withRosterChangesOnce(events []shownEvent) (kept []shownEvent) {
	type change struct {
		round  int
		detail string
	}
	seen := map[change]bool{}
	for _, e := range events {
		if e.Event.Event == rosterEvent {
			if seen[change{e.Round, e.Detail}] {
				continue
			}
			seen[change{e.Round, e.Detail}] = true
			e.node = "all"
		}
		kept = append(kept, e)
	}
	return kept
}

// faults lists the earliest events of all nodes, and counts them by kind. It is nil if there are none.
func (r *run) faults() *table {
	var events []shownEvent
	for _, node := range r.everyNode() {
		events = append(events, r.eventsOf(node, maxEventsRead-len(events))...)
	}
	read := len(events)
	events = withRosterChangesOnce(events)
	kinds := map[string]int{}
	for _, e := range events {
		kinds[e.Event.Event]++
	}
	if events == nil {
		return nil
	}
	var counts []string
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		counts = append(counts, fmt.Sprintf("%s: %d", kind, kinds[kind]))
	}
	t := &table{
		Head:    []string{capital(secondsWords(r.clockName())), "Round", "Node", "Event", "Peer", "Detail"},
		Caption: shorten(strings.Join(counts, ", "), 400) + ".",
	}
	if read == maxEventsRead {
		t.Caption += fmt.Sprintf(" Only %d events were read.", maxEventsRead)
	}
	if len(events) > maxEventsShown {
		t.Caption += fmt.Sprintf(" The earliest %d are listed; each node's %s has the rest.",
			maxEventsShown, runlog.EventsFile)
	}
	slices.SortStableFunc(events, func(a, b shownEvent) int { return cmp.Compare(a.Seconds, b.Seconds) })
	for _, e := range events[:min(len(events), maxEventsShown)] {
		t.Rows = append(t.Rows, []string{
			fmt.Sprintf("%.1f", e.Seconds), strconv.Itoa(e.Round), e.node,
			e.Event.Event, e.peer, shorten(e.Detail, 300),
		})
	}
	return t
}
