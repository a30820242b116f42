package gossip

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog/sharedlog"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/sharing"
)

// This file joins a sharing.Definition to a config and a model. It names no strategy.

// observer is told which indices a strategy shares, and by which scores.
type observer = func(indices []int32, scores []float32)

// chosenStrategy is what the [sharing] table comes to, for one model.
type chosenStrategy struct {
	// make returns a node's strategy. That calls observe only if it has indices to log.
	make func(node int, observe observer) (sharing.Strategy, error)
	// These are bytes: of a message, of a node, of a node for each neighbour, and of a core.
	payload, state, statePerNeighbour, scratch int
	// ignoresWeights is set if it counts all neighbours alike.
	ignoresWeights bool
	// indexBytes measures the indices in a payload. It is nil if there are none.
	indexBytes func(payload []byte) int
	// log is set if the shared indices are to be logged.
	log   *sharedlog.Header
	notes []string
}

// decodes reports whether the strategy is a sharing.Decoder. Only one that has been made can show that.
func (s chosenStrategy) decodes() (bool, error) {
	strategy, err := s.make(0, nil)
	_, isDecoder := strategy.(sharing.Decoder)
	return isDecoder, err
}

func chooseStrategy(c *configs.Config, site mode.Site, graphChanges bool) (chosenStrategy, error) {
	definition, builtIn, err := findStrategy(c, site)
	if err != nil {
		return chosenStrategy{}, err
	}
	setup := strategySetup(c, site.Model)
	var fromTable map[string]any
	if builtIn {
		fromTable = tableValues(c.Sharing, definition.Keys)
		setup.Options = builtInOptions(c.Sharing, definition.Keys, fromTable)
	}
	rule, err := definition.Prepare(setup)
	if err != nil {
		return chosenStrategy{}, blameStrategy(c, err, fromTable)
	}
	if rule.NeedsFixedGraph && graphChanges {
		return chosenStrategy{}, mode.Blame(c, "sharing.strategy",
			"the strategy %s needs the same neighbours in every round, so it cannot run %s",
			c.Sharing.Strategy, whatChanges(c))
	}

	logged := c.Log.Shared || c.Log.Scores
	chosen := chosenStrategy{
		make: func(node int, observe observer) (sharing.Strategy, error) {
			own := setup
			own.Node = node
			if logged && rule.ChoosesIndices {
				own.Observer = observe
			}
			return rule.New(own)
		},
		payload: rule.Payload, state: rule.State, statePerNeighbour: rule.StatePerNeighbour, scratch: rule.Scratch,
		ignoresWeights: rule.IgnoresWeights, indexBytes: rule.IndexBytes,
	}
	if logged {
		chosen.log = sharedLogHeader(setup, rule)
		if !rule.ChoosesIndices {
			chosen.notes = []string{"log.shared has nothing to record: this strategy does not choose indices"}
		}
	}
	return chosen, nil
}

// findStrategy returns the definition that sharing.strategy names, among the built-in ones and the user's.
func findStrategy(c *configs.Config, site mode.Site) (d sharing.Definition, builtIn bool, err error) {
	name := c.Sharing.Strategy
	known := sharing.Names()
	var own []sharing.Definition
	for _, candidate := range usersStrategies(site) {
		known = append(known, candidate.Name)
		if candidate.Name == name {
			own = append(own, candidate)
		}
	}
	d, err = sharing.BuiltIn(name)
	builtIn = err == nil
	switch {
	case builtIn && len(own) == 0:
		return d, true, nil
	case builtIn:
		err = fmt.Errorf("%q is a built-in strategy; give yours another name", name)
	case len(own) == 1:
		return own[0], false, nil
	case len(own) > 1:
		err = fmt.Errorf("%d of your strategies are named %q; give each its own name", len(own), name)
	default:
		err = c.Blame("sharing.strategy", suggest.Unknown("sharing.strategy", name, known))
	}
	return sharing.Definition{}, false, err
}

// usersStrategies lists the user's definitions. A bare factory is one that states nothing but its name.
func usersStrategies(site mode.Site) []sharing.Definition {
	var all []sharing.Definition
	for _, name := range slices.Sorted(maps.Keys(site.Strategies)) {
		plan := func(sharing.Setup) (sharing.Plan, error) { return sharing.Plan{New: site.Strategies[name]}, nil }
		all = append(all, sharing.Definition{Name: name, Plan: plan})
	}
	return append(all, site.Definitions...)
}

// tableValues returns the values of those keys that have a field in the [sharing] table, and are not left open.
func tableValues(table configs.Sharing, keys []sharing.Key) map[string]any {
	values := map[string]any{}
	for field, value := range reflect.ValueOf(table).Fields() {
		name := field.Tag.Get("toml")
		isKey := slices.ContainsFunc(keys, func(k sharing.Key) bool { return k.Name == name })
		if content := reflect.Indirect(value); isKey && content.IsValid() {
			values[name] = content.Interface()
		}
	}
	return values
}

// builtInOptions adds [sharing.options] to a built-in strategy's values from the table, if it has keys that the
// table lacks. Otherwise the options are meant for another strategy, as in a sweep, and are left alone.
func builtInOptions(table configs.Sharing, keys []sharing.Key, fromTable map[string]any) map[string]any {
	options := map[string]any{}
	if len(fromTable) < len(keys) {
		maps.Copy(options, table.Options)
	}
	maps.Copy(options, fromTable)
	return options
}

// blameStrategy adds to a definition's refusal the full name of the key at fault, and where that was set.
func blameStrategy(c *configs.Config, err error, fromTable map[string]any) error {
	bad, ok := errors.AsType[*sharing.KeyError](err)
	if !ok {
		return mode.Blame(c, "sharing.strategy", "planning the strategy %s: %w", c.Sharing.Strategy, err)
	}
	if _, inTable := fromTable[bad.Key]; inTable {
		return mode.Blame(c, "sharing."+bad.Key, "sharing.%w", bad)
	}
	return mode.Blame(c, "sharing.options", "sharing.options.%w", bad)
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

// sharedLogHeader says what a strategy's indices refer to.
func sharedLogHeader(setup sharing.Setup, rule sharing.Plan) *sharedlog.Header {
	tensors := setup.Tensors
	if rule.Parts != nil {
		tensors = rule.Parts
	}
	h := &sharedlog.Header{LowerBound: rule.LowerBound}
	for _, t := range tensors {
		part := sharedlog.Part{Name: t.Name, Shape: t.Shape}
		if part.Size() != t.Size { // a user's part needs no shape
			part.Shape = []int{t.Size}
		}
		h.Parts = append(h.Parts, part)
		h.Length += t.Size
	}
	return h
}
