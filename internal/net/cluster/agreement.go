package cluster

import (
	"cmp"
	"slices"
)

// Stop is why a run ends early.
type Stop struct {
	Failed bool   `json:"failed,omitempty"`  // with neither this nor the next, it was interrupted
	TimeUp bool   `json:"time_up,omitempty"` // the run has lasted as long as it was meant to
	Reason string `json:"reason"`
}

// rememberedSaves is how many agreed rounds are kept for the nodes that have yet to reach them.
const rememberedSaves = 16

// agreement picks the rounds at which all machines save or stop, and says which
// checkpoints may go. It does no I/O.
//
// A machine that hears of a new epoch holds its nodes at its frontier, the first round
// boundary that none of them has passed, and offers that. The agreed round is the largest
// offer of the live machines. So it is still ahead of every node, however fast rounds go.
type agreement struct {
	self     int
	machines []status
	live     []bool
	relays   []int // the machines that take no part

	frontier int
	holding  bool
	saves    []int // the latest agreed rounds
}

func newAgreement(self, machines, start int) *agreement {
	a := &agreement{
		self: self, machines: make([]status, machines), live: slices.Repeat([]bool{true}, machines), frontier: start,
	}
	a.own().StopAt = -1
	return a
}

func (a *agreement) own() *status { return &a.machines[a.self] }

// propose starts to agree on a round to save at.
func (a *agreement) propose() {
	if !a.holding && a.own().StopAt < 0 {
		a.enter(a.own().Epoch + 1)
	}
}

// stop starts to agree on a round to stop at. An offer that is already out may have been
// counted for a plain save, so this always takes a new epoch.
func (a *agreement) stop(why Stop) {
	if own := a.own(); own.Stop == nil {
		own.Stop = &why
		a.enter(own.Epoch + 1)
	}
}

// enter makes this machine's offer in an epoch, and holds its nodes there.
func (a *agreement) enter(epoch int) {
	a.own().Epoch = epoch
	a.own().Hold = a.frontier
	a.holding = true
	a.settle()
}

// isNews reports whether a status is later than the one that is kept of its machine.
func (a *agreement) isNews(machine int, s status) bool {
	kept := a.machines[machine]
	return s.Process != kept.Process || s.Sequence > kept.Sequence
}

// take files another machine's status, which must be news.
func (a *agreement) take(machine int, s status) {
	a.machines[machine] = s
	own := a.own()
	newStop := own.Stop == nil && s.Stop != nil
	own.Stop = cmp.Or(own.Stop, s.Stop)
	switch {
	case s.Epoch > own.Epoch:
		a.enter(s.Epoch)
	case newStop && !a.holding: // it was thought dead when we settled
		a.enter(own.Epoch + 1)
	default:
		a.settle()
	}
	a.updateAnchor()
}

// drop stops the waiting for a machine's offers.
func (a *agreement) drop(machine int) {
	a.live[machine] = false
	a.settle()
}

// settle takes the largest offer and lets the nodes go, once every live machine has made one in this epoch.
func (a *agreement) settle() {
	if !a.holding {
		return
	}
	round := 0
	for m, s := range a.machines {
		if !a.live[m] {
			continue
		}
		if s.Epoch != a.own().Epoch {
			return
		}
		round = max(round, s.Hold)
	}
	a.holding = false
	a.saves = append(a.saves[max(0, len(a.saves)+1-rememberedSaves):], round)
	if a.own().Stop != nil && a.own().StopAt < 0 {
		a.own().StopAt = round
	}
}

// pass asks whether a node that has done this many rounds may go on.
func (a *agreement) pass(round int) (save, stop, wait bool) {
	switch {
	case a.own().StopAt >= 0 && round >= a.own().StopAt:
		return true, true, false
	case a.holding && round >= a.own().Hold:
		return false, false, true
	}
	a.frontier = max(a.frontier, round+1)
	return slices.Contains(a.saves, round), false, false
}

func (a *agreement) setSaved(rounds []int) {
	a.own().Saved = rounds
	a.updateAnchor()
}

// excluded reports whether the run goes on without a machine: by the user's word, by a quorum, or as it only relays.
func (a *agreement) excluded(machine int) bool {
	return slices.Contains(a.own().Without, machine) || slices.Contains(a.relays, machine)
}

// newestCommon returns the newest round that every machine, or every live one, has saved.
func (a *agreement) newestCommon(onlyLive bool) int {
	var lists [][]int
	for m, s := range a.machines {
		if a.live[m] || !onlyLive && !a.excluded(m) {
			lists = append(lists, s.Saved)
		}
	}
	return newestCommon(lists)
}

// updateAnchor takes the newest round that all machines have saved, by this one's knowledge or another's.
func (a *agreement) updateAnchor() {
	anchor := a.newestCommon(false)
	for _, s := range a.machines {
		anchor = max(anchor, s.Anchor)
	}
	a.own().Anchor = anchor
}

// keeps returns which checkpoints must stay: those from the newest that the live machines
// share, and the one that an exact resume with the dead machines too would go back to.
// Nobody drops that one until every machine has announced a newer anchor, so there is
// always a round that all of them have, whenever they are killed.
func (a *agreement) keeps() func(round int) bool {
	current := a.newestCommon(true)
	anchor := a.own().Anchor
	oldest := anchor
	for m, s := range a.machines {
		if !a.excluded(m) {
			oldest = min(oldest, s.Anchor)
		}
	}
	return func(round int) bool { return round >= current || oldest <= round && round <= anchor }
}

// newestCommon returns the largest round that is in every list, or 0.
func newestCommon(lists [][]int) int {
	newest := 0
	for _, round := range lists[0] {
		lacks := func(list []int) bool { return !slices.Contains(list, round) }
		if !slices.ContainsFunc(lists, lacks) {
			newest = max(newest, round)
		}
	}
	return newest
}
