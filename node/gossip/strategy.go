package gossip

import (
	"fmt"
	"maps"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/store/sharedlog"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/sharing"
	"github.com/starling-learn/starling/sharing/strategy"
)

// chosenStrategy is what the [sharing] table comes to, for one model.
type chosenStrategy struct {
	make func(node int) (sharing.Strategy, error)
	// These are bytes: of a message, of a node, of a node for each neighbour, and of a core.
	payload, state, statePerNeighbour, scratch int
	// log is set if the shared indices are to be logged.
	log   *sharedlog.Header
	notes []string
}

func chooseStrategy(c *configs.Config, site mode.Site, graphChanges bool) (chosenStrategy, error) {
	setup := strategySetup(c, site.Model)
	rule, err := planStrategy(c, site.Strategies, len(setup.Initial))
	if err != nil {
		return chosenStrategy{}, err
	}
	if rule.NeedsFixedGraph && graphChanges {
		return chosenStrategy{}, mode.Blame(c, "sharing.strategy",
			"the strategy %s needs the same neighbours in every round, so it cannot run on the graph kind %s",
			c.Sharing.Strategy, c.Graph.Kind)
	}
	chosen := chosenStrategy{
		make: func(node int) (sharing.Strategy, error) {
			own := setup
			own.Node = node
			return rule.New(own)
		},
		payload: rule.Payload, state: rule.State, statePerNeighbour: rule.StatePerNeighbour, scratch: rule.Scratch,
	}
	if c.Log.Shared || c.Log.Scores {
		chosen.log = sharedLogHeader(setup, rule)
		if !rule.ChoosesIndices {
			chosen.notes = []string{"log.shared has nothing to record: this strategy does not choose indices"}
		}
	}
	return chosen, nil
}

// strategySetup describes the trainable parameters, which are all that a strategy sees.
func strategySetup(c *configs.Config, model learning.Model) sharing.Setup {
	layout := model.Layout()
	s := sharing.Setup{Seed: c.Seed, Initial: flat.Gather(nil, model.Initial(), layout.Trainable), Options: c.Sharing.Options}
	offset := 0
	for _, t := range layout.Tensors {
		if !t.Statistic {
			s.Tensors = append(s.Tensors, sharing.Tensor{Name: t.Name, Shape: t.Shape, Offset: offset, Size: t.Size})
			offset += t.Size
		}
	}
	return s
}

func planStrategy(c *configs.Config, own map[string]sharing.Factory, size int) (strategy.Plan, error) {
	s := c.Sharing
	factory, custom := own[s.Strategy]
	switch builtIn := slices.Contains(strategy.Names, s.Strategy); {
	case custom && builtIn:
		return strategy.Plan{}, fmt.Errorf("%q is a built-in strategy; give yours another name", s.Strategy)
	case custom:
		return strategy.Plan{New: factory, Payload: 4 * size}, nil
	case !builtIn:
		known := append(slices.Clone(strategy.Names), slices.Sorted(maps.Keys(own))...)
		return strategy.Plan{}, c.Blame("sharing.strategy", suggest.Unknown("sharing.strategy", s.Strategy, known))
	case s.Strategy == "jwins" && len(s.Alphas) == 0:
		return strategy.Plan{}, mode.Blame(c, "sharing.alphas", "sharing.alphas needs at least one value")
	}
	return strategy.NewPlan(strategy.Options{
		Strategy: s.Strategy, Averaging: s.Averaging, Alpha: s.Alpha, Alphas: s.Alphas, Accumulate: s.Accumulate, Select: s.Select,
		LowerBound: *s.LowerBound, FullAbove: *s.FullAbove, Wavelet: s.Wavelet, Level: s.Level,
		Gamma: s.Gamma, Step: s.Step, DeadZone: s.DeadZone, Shrink: s.Shrink, Gain: s.Gain,
	}, size)
}

func sharedLogHeader(setup sharing.Setup, rule strategy.Plan) *sharedlog.Header {
	h := &sharedlog.Header{LowerBound: rule.LowerBound}
	for i, size := range rule.Bands {
		name := fmt.Sprint("detail ", len(rule.Bands)-i)
		if i == 0 {
			name = "approximation"
		}
		h.Parts = append(h.Parts, sharedlog.Part{Name: name, Shape: []int{size}})
		h.Length += size
	}
	if rule.Bands == nil {
		for _, t := range setup.Tensors {
			h.Parts = append(h.Parts, sharedlog.Part{Name: t.Name, Shape: t.Shape})
			h.Length += t.Size
		}
	}
	return h
}
