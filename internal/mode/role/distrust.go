package role

import (
	"fmt"
	"math/bits"
)

// maxLeftOutEvents bounds what one process logs of a node's distrust, which leaves room for its other events.
const maxLeftOutEvents = 1000

// LeftOut counts, by peer, how often a node's robust rule has left it out. It is part of the role's checkpoint.
type LeftOut map[int]int

// NoteLeftOut counts that the rule has left a peer out in round t. That can happen in every round,
// so it is an event only the first, the second, the fourth and the eighth time, and so on.
func (n *Node) NoteLeftOut(t, peer int, counts LeftOut) error {
	counts[peer]++
	if bits.OnesCount(uint(counts[peer])) > 1 || n.leftOutEvents == maxLeftOutEvents {
		return nil
	}
	n.leftOutEvents++
	return n.Note(t, "left out", peer, fmt.Sprintf("%d in all", counts[peer]))
}

// NoteTooFew logs that round t has brought fewer vectors than the robust rule needs, so that none was taken.
func (n *Node) NoteTooFew(t, got, needed int) error {
	detail := fmt.Sprintf("%d came, and robust.rule needs %d", got, needed)
	n.Notify("too few", fmt.Sprintf("%s took no model in round %d: %s", n.Name(n.ID), t+1, detail))
	if n.leftOutEvents == maxLeftOutEvents {
		return nil
	}
	n.leftOutEvents++
	return n.Note(t, "too few", -1, detail)
}
