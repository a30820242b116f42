package attack

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/system/optional"
)

// Attack is a run's liars, and what they do. A nil Attack has none.
type Attack struct {
	Kind  string
	liars []int // in rising order

	seed      int64
	classes   int
	trainable []flat.Span
	initial   []float32 // the trainable parameters
}

// Plan returns the attack that a config asks for among so many nodes, or nil.
func Plan(c *configs.Config, site mode.Site, nodes int) (*Attack, error) {
	liars := slices.Sorted(slices.Values(optional.List(c.Faults.Liars)))
	if len(liars) == 0 {
		return nil, nil
	}
	trainable := site.Model.Layout().Trainable
	a := &Attack{
		Kind: c.Faults.Attack, liars: liars, seed: c.Seed, classes: len(site.Data.Schema.Classes),
		trainable: trainable, initial: flat.Gather(nil, site.Model.Initial(), trainable),
	}
	const changesLabels = `faults.attack = "labels" changes the classes in a built-in model's data, and %s; choose another`
	switch last := liars[len(liars)-1]; {
	case last >= nodes:
		return nil, mode.Blame(c, "faults.liars", "faults.liars names node %d, but the nodes are 0 to %d", last, nodes-1)
	case len(slices.Compact(slices.Clone(liars))) < len(liars):
		return nil, mode.Blame(c, "faults.liars", "faults.liars names a node twice; list each once")
	case len(liars) == nodes:
		return nil, mode.Blame(c, "faults.liars", "faults.liars names every node, and the scores need an honest one")
	case a.Kind == Labels && site.Data.Schema.Outputs() == 0:
		return nil, mode.Blame(c, "faults.attack", changesLabels, "a learner of your own reads its own")
	case a.Kind == Labels && a.classes == 0:
		return nil, mode.Blame(c, "faults.attack", changesLabels, "a regression has none")
	}
	return a, nil
}

// Lies reports whether a node is one of the liars.
func (a *Attack) Lies(id int) bool {
	if a == nil {
		return false
	}
	_, found := slices.BinarySearch(a.liars, id)
	return found
}

// Forges reports whether liars send something else than the models that they have trained.
func (a *Attack) Forges() bool { return a != nil && a.Kind != Labels }

// Details returns the line for `starling check`, if there are liars.
func (a *Attack) Details() [][2]string {
	if a == nil {
		return nil
	}
	const mostShown = 10
	ids := strings.Trim(fmt.Sprint(a.liars[:min(len(a.liars), mostShown)]), "[]")
	if len(a.liars) > mostShown {
		ids += fmt.Sprintf(" and %d more", len(a.liars)-mostShown)
	}
	return [][2]string{{"liars", fmt.Sprintf("%s, by the attack %s; scores are over the other nodes", ids, a.Kind)}}
}

// Assign returns a node's samples as it trains on them.
func (a *Attack) Assign(honest learning.Assignment) learning.Assignment {
	if a.Lies(honest.Node) && a.Kind == Labels {
		honest.Train.Set = mislabelled{honest.Train.Set, a.classes}
	}
	return honest
}

// mislabelled is a set with its classes in reverse order.
type mislabelled struct {
	learning.Set
	classes int
}

func (m mislabelled) Label(i int) int { return m.classes - 1 - m.Set.Label(i) }
