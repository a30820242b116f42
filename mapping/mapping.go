// Package mapping places nodes on machines. Ids run through the machines in order,
// and a node's rank is its position on its machine.
package mapping

import (
	"errors"
	"fmt"
	"slices"
)

// Mapping relates node ids to (machine, rank). It is immutable.
type Mapping struct {
	first []int // each machine's first id, and then the number of nodes
}

// Even spreads nodes over machines as evenly as possible. The first machines take the extra ones.
func Even(nodes, machines int) (*Mapping, error) {
	if machines < 1 || nodes < machines {
		return nil, fmt.Errorf("%d nodes cannot be spread over %d machines: each needs at least one", nodes, machines)
	}
	counts := make([]int, machines)
	for m := range counts {
		counts[m] = nodes / machines
		if m < nodes%machines {
			counts[m]++
		}
	}
	return New(counts)
}

// New gives machine m counts[m] nodes.
func New(counts []int) (*Mapping, error) {
	if len(counts) == 0 {
		return nil, errors.New("a mapping needs at least one machine")
	}
	first := []int{0}
	for m, count := range counts {
		overflows := first[m]+count < 0
		if count < 0 || overflows {
			return nil, fmt.Errorf("machine %d cannot have %d nodes", m, count)
		}
		first = append(first, first[m]+count)
	}
	return &Mapping{first}, nil
}

// Machines returns the number of machines.
func (m *Mapping) Machines() int { return len(m.first) - 1 }

// Nodes returns the number of nodes on all machines.
func (m *Mapping) Nodes() int { return m.first[m.Machines()] }

// Count returns the number of nodes on a machine.
func (m *Mapping) Count(machine int) int { return m.first[machine+1] - m.first[machine] }

// ID returns the node that has a rank on a machine.
func (m *Mapping) ID(machine, rank int) int { return m.first[machine] + rank }

// Locate returns where a node runs. The id must be from 0 to Nodes()−1.
func (m *Mapping) Locate(id int) (machine, rank int) {
	// It is the last machine that starts at or before the id, which passes over those that have no nodes.
	next, _ := slices.BinarySearch(m.first, id+1)
	machine = next - 1
	return machine, id - m.first[machine]
}
