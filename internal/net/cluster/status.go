package cluster

import (
	"encoding/json"
	"slices"
	"time"
)

// phase is how far a machine's process has got. It only rises.
type phase int

const (
	meeting  phase = iota
	linking        // it has picked the round to start from
	ready          // its links are up
	running        // its folder is in place, and its nodes are at work
	finished       // its nodes are done, and it waits for the others'
	over           // it is about to exit
)

// status is what a machine keeps telling the others. Each one replaces the last, so a lost one does no harm.
// Its lists are never changed in place, so a copy may be read without the lock.
type status struct {
	Process  uint64 `json:"process"` // tells a restarted machine from its former self
	Sequence int    `json:"sequence"`
	Phase    phase  `json:"phase"`
	Start    int    `json:"start,omitempty"` // the round that it has picked to start from

	Epoch  int   `json:"epoch,omitempty"` // counts the rounds agreed on, or being agreed on
	Hold   int   `json:"hold,omitempty"`  // this machine's offer in that epoch
	Stop   *Stop `json:"stop,omitempty"`
	StopAt int   `json:"-"` // −1 until it is agreed

	Saved  []int `json:"saved,omitempty"`  // the rounds that all its nodes have a checkpoint of
	Anchor int   `json:"anchor,omitempty"` // the newest round that it knows every machine to have

	Progress Progress `json:"progress"`
	Activity int64    `json:"activity,omitempty"` // rises while its nodes compute, or frames reach them

	// These list other machines.
	Without   []int `json:"without,omitempty"`   // the user has said to go on without them
	Unreached []int `json:"unreached,omitempty"` // they did not answer its last question, so it asks for news of them
	Unheard   []int `json:"unheard,omitempty"`   // nothing has come from them for half the timeout
	Gone      []int `json:"gone,omitempty"`      // their processes are known to have ended
	Behind    []int `json:"behind,omitempty"`    // it went on without them, and they have not caught up

	CutOff bool   `json:"cut_off,omitempty"` // it has trained as a minority
	Left   bool   `json:"left,omitempty"`    // it failed by itself, and is as good as dead
	Fatal  string `json:"fatal,omitempty"`   // nobody can go on
}

// done reports whether the machine's nodes have ended, for whatever reason.
func (s *status) done() bool { return s.Phase >= finished }

// ending reports whether the machine is on its way out of a run that it has not seen to the end.
func (s *status) ending() bool {
	return s.Stop != nil && !s.Stop.TimeUp || s.Left || s.done() && s.CutOff
}

// sameNews reports whether two statuses differ only in what can wait for the next tick.
func (s *status) sameNews(t *status) bool {
	return s.Phase == t.Phase && s.Epoch == t.Epoch && s.Anchor == t.Anchor &&
		slices.Equal(s.Saved, t.Saved) && slices.Equal(s.Behind, t.Behind)
}

// message is both the question that one machine keeps asking another, and the answer.
type message struct {
	Status status `json:"status"`
	// Hello is in a question until it has been answered, and in the answer to such a question.
	Hello *Hello `json:"hello,omitempty"`
	// Relayed has the latest statuses of the machines that the receiver cannot reach.
	Relayed map[int]relayed `json:"relayed,omitempty"`
	// Report is in a finished machine's questions to the gatherer, until one has been answered.
	Report json.RawMessage `json:"report,omitempty"`
	// Pool is all that counts in a message to or from a machine that pools.
	Pool *poolNews `json:"pool,omitempty"`
}

// relayed is a third machine's status, and how long ago that machine was last heard.
type relayed struct {
	Status status        `json:"status"`
	Age    time.Duration `json:"age"`
}

// with returns a sorted list of machines that has m in it.
func with(machines []int, m int) []int {
	at, found := slices.BinarySearch(machines, m)
	if found {
		return machines
	}
	return slices.Insert(slices.Clone(machines), at, m)
}

// without returns a list of machines that does not have m in it.
func without(machines []int, m int) []int {
	at := slices.Index(machines, m)
	if at < 0 {
		return machines
	}
	return slices.Concat(machines[:at], machines[at+1:])
}
