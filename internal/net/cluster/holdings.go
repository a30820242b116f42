package cluster

import (
	"maps"
	"slices"
)

// Holdings is what a machine has of an earlier run.
type Holdings struct {
	Nodes int `json:"nodes"`
	// Checkpoints counts, by round, the nodes that could resume from it.
	Checkpoints map[int]int `json:"checkpoints,omitempty"`
	// Coordinator lists the rounds that the coordinator could resume from, if it is on this machine.
	Coordinator []int `json:"coordinator,omitempty"`
	// Logged is the last round in any node's log. It is set only if there is no checkpoint.
	Logged int `json:"-"`

	// Young is set if the run had not reached its first checkpoint on all machines.
	Young bool `json:"young,omitempty"`
	// Lost, if it is not empty, says which checkpoint is known to be missing or damaged.
	Lost string `json:"lost,omitempty"`
}

// heldBy returns the rounds that so many nodes have, in rising order.
func heldBy(nodes int, checkpoints map[int]int) []int {
	rounds := slices.Sorted(maps.Keys(checkpoints))
	return slices.DeleteFunc(rounds, func(round int) bool { return checkpoints[round] != nodes })
}

// pickRound returns the round to resume from. It is not ok if starting anywhere would discard the run.
//
// A round that every node has gives an exact resume, and the newest such round is best. Otherwise some
// nodes must take another's model. Then it is the newest round again, unless so few have it that most would have to.
func pickRound(machines []Holdings, led bool) (round int, ok bool) {
	holders := map[int]int{}
	nodes := 0
	floor := 0
	young := true
	var coordinator []int
	for _, h := range machines {
		for round, count := range h.Checkpoints {
			holders[round] += count
		}
		nodes += h.Nodes
		young = young && h.Young
		coordinator = append(coordinator, h.Coordinator...)
		// Going back further would take all its checkpoints from a machine, as when another's folder is stale.
		if whole := heldBy(h.Nodes, h.Checkpoints); len(whole) > 0 {
			floor = max(floor, whole[0])
		}
	}
	if exact := heldBy(nodes, holders); len(exact) > 0 {
		return slices.Max(exact), true
	}
	// A kill during the first checkpoint leaves it on some nodes only. Running those rounds again is exact.
	if young {
		return 0, true
	}
	candidates := coordinator // only it has the model
	if !led {
		maps.DeleteFunc(holders, func(round, _ int) bool { return round < floor })
		candidates = widelyHeld(holders)
	}
	if len(candidates) == 0 {
		lost := func(h Holdings) bool { return h.Lost != "" }
		return 0, len(holders) == 0 && !slices.ContainsFunc(machines, lost)
	}
	return slices.Max(candidates), true
}

// widelyHeld returns the rounds that have more than half as many holders as the one with most.
func widelyHeld(holders map[int]int) (rounds []int) {
	most := 0
	for _, count := range holders {
		most = max(most, count)
	}
	for round, count := range holders {
		if 2*count > most {
			rounds = append(rounds, round)
		}
	}
	return rounds
}

// rejoinRound returns the round from which a machine joins others that are running. They cannot go back, so
// it gives up as little as it can: without a checkpoint, its nodes take others' models and keep their logs.
func (h Holdings) rejoinRound(coordinates bool) int {
	if coordinates {
		return slices.Max(append([]int{0}, h.Coordinator...))
	}
	h.Young = false
	round, _ := pickRound([]Holdings{h}, false)
	return max(round, h.Logged)
}
