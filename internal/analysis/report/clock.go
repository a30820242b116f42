package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/runlog"
)

// This file says what a run's rounds and seconds mean, and words them for the page and the closing lines alike.

// has reports whether the run's config gives a number or a duration another value than zero.
func (r *run) has(key string) bool {
	return !slices.Contains([]string{"", "0", "0s"}, r.settings[key])
}

// unaligned reports whether the nodes gossip without the barrier, so that a round is no moment that they share.
func (r *run) unaligned() bool {
	return r.gossips() && r.settings["sharing.synchronous"] == "false" && r.settings["graph.kind"] != "none"
}

// ownPace reports whether each node goes at its own pace, as a buffering coordinator's clients do too.
func (r *run) ownPace() bool { return r.unaligned() || r.has("federated.buffer") }

// timed reports whether time says more about the run than rounds do.
func (r *run) timed() bool { return r.ownPace() || r.has("duration") }

func (r *run) simulated() bool { return r.settings["network.clock"] == "virtual" }

// clockName is "virtual" or "real" if all the runs are on that clock, "mixed" if they differ, and "" without runs.
func clockName(groups ...*group) string {
	clock := ""
	for _, r := range runsOf(groups) {
		switch own := r.clockName(); clock {
		case "", own:
			clock = own
		default:
			return "mixed"
		}
	}
	return clock
}

func (r *run) clockName() string {
	if r.simulated() {
		return "virtual"
	}
	return "real"
}

// anySimulated reports whether tables of these groups must say which clock their seconds are on.
func anySimulated(groups []*group) bool {
	return slices.ContainsFunc(runsOf(groups), listedRun.simulated)
}

// secondsWords names the seconds of a clock, as clockName gives it.
func secondsWords(clock string) string {
	switch clock {
	case "virtual":
		return "simulated seconds"
	case "mixed":
		return "real or simulated seconds"
	}
	return "seconds"
}

// on returns the abscissa with the words of a clock, if it is time.
func (x abscissa) on(clock string) abscissa {
	if x.name == bySeconds.name {
		x.title = secondsWords(clock)
		x.axis.label = capital(x.title)
	}
	return x
}

// RoundsDone words a summary's rounds: the fewest to the most, if gossiping nodes have done different numbers.
func RoundsDone(s *runlog.Summary) string {
	most := s.Rounds
	if s.Mode == "gossip" {
		for _, n := range s.Nodes {
			most = max(most, n.Rounds)
		}
	}
	if most > s.Rounds {
		return fmt.Sprintf("%d to %d", s.Rounds, most)
	}
	return fmt.Sprint(s.Rounds)
}

// TimeTaken words how long a run took, on both clocks if it has two, and says if that is what ended it.
func TimeTaken(s *runlog.Summary) string {
	text := fmt.Sprintf("%.1f s", s.Seconds)
	if s.RealSeconds != nil {
		text += fmt.Sprintf(" simulated (%.1f s real)", *s.RealSeconds)
	}
	if s.TimeUp {
		text += ", when the time was up"
	}
	return text
}

// AskedLosses explains the missed messages of a degraded run whose config asks for losses. It is empty for any other.
func AskedLosses(s *runlog.Summary, drops, churns bool) string {
	var keys []string
	if drops {
		keys = append(keys, "faults.drop")
	}
	if churns {
		keys = append(keys, "faults.churn")
	}
	missed := 0
	for _, n := range s.Nodes {
		missed += n.Missed
	}
	if s.Coordinator != nil {
		missed += s.Coordinator.Missed
	}
	if s.Status != runlog.Degraded || keys == nil || missed == 0 {
		return ""
	}
	return fmt.Sprintf("the config asks for lost messages, with %s, and the run went on without %d",
		strings.Join(keys, " and "), missed)
}

func (r *run) askedLosses() string {
	return AskedLosses(r.whole(), r.has("faults.drop"), r.has("faults.churn"))
}
