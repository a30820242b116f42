package cluster

import (
	"cmp"
	"slices"
)

// Stop is why a run ends early.
type Stop struct {
	Failed bool   `json:"failed,omitempty"` // or else it was interrupted
	Reason string `json:"reason"`
}

// status is what a machine keeps telling the others. Each one replaces the last, so a lost one does no harm.
type status struct {
	Process  uint64 `json:"process"` // tells a restarted machine from its former self
	Sequence int    `json:"sequence"`

	Epoch  int   `json:"epoch"` // counts the rounds agreed on, or being agreed on
	Hold   int   `json:"hold"`  // this machine's offer in that epoch
	Stop   *Stop `json:"stop,omitempty"`
	StopAt int   `json:"stop_at"` // −1 until it is agreed

	Saved  []int `json:"saved"`  // the rounds that all its nodes have a checkpoint of
	Anchor int   `json:"anchor"` // the newest round that it knows every machine to have

	Progress Progress `json:"progress"`
	Done     bool     `json:"done,omitempty"`
	Left     bool     `json:"left,omitempty"`  // it failed by itself, and is as good as dead
	Fatal    string   `json:"fatal,omitempty"` // nobody can go on
}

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

	frontier int
	holding  bool
	saves    []int // the latest agreed rounds
}

func newAgreement(self, machines, start int) *agreement {
	return &agreement{
		self: self, machines: slices.Repeat([]status{{StopAt: -1}}, machines), live: slices.Repeat([]bool{true}, machines),
		frontier: start,
	}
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

func (a *agreement) enter(epoch int) {
	a.own().Epoch, a.own().Hold, a.holding = epoch, a.frontier, true
	a.settle()
}

// hear takes another machine's status.
func (a *agreement) hear(machine int, s status) {
	if old := a.machines[machine]; s.Process == old.Process && s.Sequence <= old.Sequence {
		return
	}
	a.machines[machine], a.live[machine] = s, !s.Left
	own := a.own()
	news := own.Stop == nil && s.Stop != nil
	own.Stop = cmp.Or(own.Stop, s.Stop)
	switch {
	case s.Epoch > own.Epoch:
		a.enter(s.Epoch)
	case news && !a.holding: // it was thought dead when we settled
		a.enter(own.Epoch + 1)
	default:
		a.settle()
	}
	a.updateAnchor()
}

// silent takes the news that a machine has not been heard for the timeout.
func (a *agreement) silent(machine int) {
	a.live[machine] = false
	a.settle()
}

func (a *agreement) settle() {
	if !a.holding {
		return
	}
	round := 0
	for m, s := range a.machines {
		if a.live[m] && s.Epoch != a.own().Epoch {
			return
		} else if a.live[m] {
			round = max(round, s.Hold)
		}
	}
	a.holding, a.saves = false, append(a.saves[max(0, len(a.saves)-15):], round)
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

// awaitsEnd reports whether a machine can still be expected to finish. One that was cut off during
// a drain may have settled on a later round. It would wait for our models, and we for it, for ever.
func (a *agreement) awaitsEnd(machine int) bool {
	theirs, own := a.machines[machine], a.own()
	return a.live[machine] && !theirs.Done && (own.StopAt < 0 || theirs.StopAt <= own.StopAt)
}

func (a *agreement) setSaved(rounds []int) {
	a.own().Saved = rounds
	a.updateAnchor()
}

// newestCommon returns the newest round that every machine, or every live one, has saved.
func (a *agreement) newestCommon(onlyLive bool) int {
	var lists [][]int
	for m, s := range a.machines {
		if a.live[m] || !onlyLive {
			lists = append(lists, s.Saved)
		}
	}
	return NewestCommon(lists)
}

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
	current, anchor, oldest := a.newestCommon(true), a.own().Anchor, a.own().Anchor
	for _, s := range a.machines {
		oldest = min(oldest, s.Anchor)
	}
	return func(round int) bool { return round >= current || round >= oldest && round <= anchor }
}

// NewestCommon returns the largest round that is in every list, or 0.
func NewestCommon(lists [][]int) int { return slices.Max(append(Common(lists), 0)) }

// Common returns the rounds that are in every list.
func Common(lists [][]int) []int {
	return slices.DeleteFunc(slices.Clone(lists[0]), func(round int) bool {
		return slices.ContainsFunc(lists, func(list []int) bool { return !slices.Contains(list, round) })
	})
}
