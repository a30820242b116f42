package runlog

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
)

// Member is a site of the roster, as a run folder records it.
type Member struct {
	Name    string `json:"name"`
	ID      string `json:"id"`
	Address string `json:"address,omitempty"`
	Nodes   int    `json:"nodes"`
}

// MaxNodes is the most that a roster's sites have in all. It is the limit of the key "nodes".
const MaxNodes = 100_000

// Members is a roster in order. It is empty for a run that has none.
type Members []Member

// Layout is a fingerprint of which site has which node ids, or "" without a roster. It has two halves, one by the
// sites' names and one by their keys, so that either may change alone.
func (members Members) Layout() string {
	if len(members) == 0 {
		return ""
	}
	byName := sha256.New()
	byKey := sha256.New()
	for _, m := range members {
		if m.Nodes > 0 {
			_, _ = fmt.Fprintf(byName, "%q %d\n", m.Name, m.Nodes) // a hash takes every write
			_, _ = fmt.Fprintf(byKey, "%q %d\n", m.ID, m.Nodes)
		}
	}
	return fmt.Sprintf("%.8x-%.8x", byName.Sum(nil), byKey.Sum(nil))
}

// regrouped reports whether two results of Layout give the nodes other ids or neighbours.
func regrouped(layout, earlier string) bool {
	names, keys, _ := strings.Cut(layout, "-")
	earlierNames, earlierKeys, _ := strings.Cut(earlier, "-")
	return layout != "" && earlier != "" && names != earlierNames && keys != earlierKeys
}

// Regrouped reports whether the nodes have other ids or neighbours than under an earlier roster.
func (members Members) Regrouped(earlier Members) bool {
	return regrouped(members.Layout(), earlier.Layout())
}

// FirstNode returns the id at which a machine's nodes start.
func (members Members) FirstNode(machine int) (id int) {
	for _, m := range members[:machine] {
		id += m.Nodes
	}
	return id
}

// Successors returns, for each site of an earlier roster, its number in this one, or −1 if it was removed.
// A site is known by its key. One whose key is gone is known by its name, unless a site that was there has taken that.
func (members Members) Successors(earlier Members) []int {
	numbers := make([]int, len(earlier))
	for i, old := range earlier {
		numbers[i] = members.findKey(old.ID)
		rekeyed := func(m Member) bool { return m.Name == old.Name && earlier.findKey(m.ID) < 0 }
		if numbers[i] < 0 {
			numbers[i] = slices.IndexFunc(members, rekeyed)
		}
	}
	return numbers
}

func (members Members) findKey(id string) int {
	return slices.IndexFunc(members, func(m Member) bool { return m.ID == id })
}

// Changes words what differs from an earlier roster, a sentence for each.
func (members Members) Changes(earlier Members) (changes []string) {
	if len(members) == 0 || len(earlier) == 0 {
		return nil
	}
	say := func(format string, args ...any) { changes = append(changes, fmt.Sprintf(format, args...)) }
	successors := members.Successors(earlier)
	for i, old := range earlier {
		if successors[i] < 0 {
			say("site %s was removed", old.Name)
			continue
		}
		now := members[successors[i]]
		if now.Name != old.Name {
			say("site %s is now named %s", old.Name, now.Name)
		}
		if now.ID != old.ID {
			say("site %s has a new key, %s", now.Name, now.ID)
		}
		if now.Address != old.Address && now.Address == "" {
			say("site %s no longer has an address", now.Name)
		} else if now.Address != old.Address {
			say("site %s has a new address, %s", now.Name, now.Address)
		}
		if before, after := earlier.nodesOf(i), members.nodesOf(successors[i]); before != after {
			say("site %s had %s, and now has %s", now.Name, before, after)
		}
	}
	for machine, m := range members {
		if !slices.Contains(successors, machine) {
			say("site %s was added, with %s", m.Name, members.nodesOf(machine))
		}
	}
	return changes
}

func (members Members) nodesOf(machine int) string {
	switch first, count := members.FirstNode(machine), members[machine].Nodes; count {
	case 0:
		return "no node"
	case 1:
		return fmt.Sprint("node ", first)
	default:
		return fmt.Sprintf("nodes %d to %d", first, first+count-1)
	}
}
