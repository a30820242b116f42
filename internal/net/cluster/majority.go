package cluster

import (
	"strings"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

// majority makes a machine wait while it is in the smaller part of a cluster that has split. It does no I/O.
//
// Without it, both parts would go on. The smaller has fewer messages to wait for and would race
// ahead, on a small share of the data. So the larger part goes on, and the smaller keeps its links
// and its round until it is back. It then skips to the others' round.
//
// A machine starts to wait at half the timeout, before any of its links has given up a peer.
type majority struct {
	*roster
	patience time.Duration // 0 if this machine never waits
	outage   outage

	stranded   bool          // it has no address, and reaches no machine that has one
	inMinority bool          // it is outnumbered, if the suspects are counted as silent
	paused     bool          // it is outnumbered, and the user has been told
	waited     time.Duration // in this pause
	returned   int           // the roster's returns when it last looked
	suspects   int           // how many there were then
	rejoinWait time.Duration // left for the rest to come back, after the first have made this side a majority
}

// outnumbered reports whether the machines on this side are fewer than those that are away.
// In a tie, the side with the lowest machine wins, so exactly one side does.
// A stranded machine never wins one, as the fault is on its own line or at the relays, and a wait is all that helps.
func (j *majority) outnumbered(away func(machine int) bool) bool {
	lead := 0 // of this side, in half votes
	tieBreak := 1
	for m := range j.machines {
		if m != j.self && j.abstains(m) {
			continue
		}
		votes := 2 + tieBreak
		tieBreak = 0
		if m != j.self && away(m) {
			votes = -votes
		}
		lead += votes
	}
	return lead < 0 || j.stranded && lead == 1
}

// strand records whether this machine is stranded. The end of that counts as a return: the others were only
// out of reach, and need a moment to find the relay again too.
func (j *majority) strand(stranded bool) {
	if j.stranded && !stranded {
		j.returns++
	}
	j.stranded = stranded
}

// abstains reports whether a machine's silence says nothing about the network, as it has probably ended.
func (j *majority) abstains(m int) bool {
	return j.gone(m) || j.suspect(m) && (j.contacts[m].refused || j.machines[m].done())
}

// mayWait reports whether there is any use in waiting for others.
func (j *majority) mayWait() bool {
	return j.waited < j.patience && j.own().Stop == nil && !j.own().done()
}

// waiting reports whether this machine's nodes must not start another round.
func (j *majority) waiting() bool { return j.inMinority && j.mayWait() }

// verdict says what the links should make of a machine's silence.
func (j *majority) verdict(m int) transport.Verdict {
	switch {
	case j.gone(m):
		return transport.Gone
	case j.suspect(m) && j.mayWait() && (j.inMinority || j.rejoinWait > 0):
		return transport.Awaited
	case j.suspect(m) && j.outage.holdsLinks() && j.own().Stop == nil:
		return transport.Awaited
	case j.silent(m):
		return transport.Gone
	}
	return transport.Present
}

// review follows every change to the roster. It takes the time that has passed since it was last called.
func (j *majority) review(passed time.Duration) {
	j.followOutage(passed)
	wasWaiting := j.waiting()
	suspects := len(j.others(j.suspect))
	j.inMinority = j.outnumbered(j.suspect)
	j.rejoinWait = max(0, j.rejoinWait-passed)
	if wasWaiting && !j.inMinority && suspects < j.suspects {
		j.rejoinWait = j.timeout // a split that heals just before the timeout must not cost the last to come back
	}
	j.suspects = suspects
	switch {
	case j.paused && j.inMinority:
		j.wait(passed)
	case j.paused:
		j.endPause()
	case j.outnumbered(j.silent):
		j.pause()
	case !j.inMinority && j.rejoinWait == 0:
		for _, m := range j.others(j.silent) {
			j.leaveBehind(m)
		}
	}
	j.returned = j.returns
}

func (j *majority) pause() {
	j.paused = true
	j.own().Behind = nil // nobody may skip to a minority's round
	if !j.mayWait() {
		return
	}
	var names []string
	for _, m := range j.others(func(m int) bool { return j.suspect(m) && !j.abstains(m) }) {
		names = append(names, j.name(m))
	}
	j.tell("this machine is in a minority, cut off from %s; it pauses for up to %v (network.patience)",
		strings.Join(names, " and "), j.patience)
}

// wait counts the time of a pause. Once the patience is spent, mayWait lets the nodes go on.
func (j *majority) wait(passed time.Duration) {
	if !j.mayWait() {
		return
	}
	j.waited += passed
	if j.waited >= j.patience {
		j.own().CutOff = true
		j.tell("this machine is still in a minority after %v (network.patience), and trains on, cut off", j.patience)
	}
}

// endPause is called when this side is no longer outnumbered: others have come back, or are known to have ended.
func (j *majority) endPause() {
	switch {
	case !j.mayWait():
	case j.returns > j.returned:
		j.rejoinWait = j.timeout
		j.tell("this machine is no longer in a minority, and goes on")
	default:
		j.own().CutOff = true
		j.tell("the machines that this one waited for have ended, so it trains on, cut off")
	}
	j.paused = false
	j.waited = 0
}
