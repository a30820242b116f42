package sharing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/text/suggest"
)

// Definition is all that a run knows of a strategy, whether it is built in or a user's.
type Definition struct {
	// Name is what sharing.strategy selects it by, in lower case.
	Name string

	// Keys lists the settings that it takes. If there are none, Setup.Options reaches it unchecked.
	Keys []Key

	// Plan fits the strategy to a model, once a run and before any training. Its Setup is that of no
	// node in particular, and has a checked value for each of the Keys. An error refuses the run, and
	// should be a *KeyError if one key is at fault. Call it through Prepare, which does the checking.
	Plan func(Setup) (Plan, error)
}

// Plan is a strategy fitted to a model. Only New is required.
type Plan struct {
	// New makes the strategy of one node.
	New Factory

	// Payload estimates the bytes of a message. Zero stands for the whole vector, at 4 bytes a value.
	// Like the sizes below, it serves to predict a run's traffic and memory, and is not enforced.
	Payload int
	// State and StatePerNeighbour are the bytes that a node keeps from round to round.
	State, StatePerNeighbour int
	// Scratch is the bytes that one call needs while it runs.
	Scratch int

	// NeedsFixedGraph refuses graphs that change, for a strategy whose nodes track their neighbours.
	NeedsFixedGraph bool
	// IgnoresWeights refuses weighting by samples, for a strategy that does not go by Message.Weight.
	IgnoresWeights bool

	// ChoosesIndices promises that Share calls Setup.Observe, so that log.shared has something to record.
	ChoosesIndices bool
	// IndexBytes returns how much of a payload that Share made is indices, for the logs. Nil stands for none.
	// A wrapper that rewrites payloads should replace it.
	IndexBytes func(payload []byte) int
	// Parts divides those indices into named runs, if they do not refer to the model's own tensors.
	Parts []Tensor
	// LowerBound is the share of rounds in which the strategy aims to send every index, if it has such
	// an aim. The analysis of shared indices compares with it.
	LowerBound float64
}

// Prepare checks the options of a Setup against the Keys, fills in their defaults, and plans the
// strategy for a vector as long as s.Initial. The plan's New gives every node those same options.
func (d Definition) Prepare(s Setup) (Plan, error) {
	options, err := resolve(d.Keys, s.Options)
	if err != nil {
		return Plan{}, err
	}
	s.Options = options
	plan, err := d.plan(s)
	if err != nil {
		return Plan{}, err
	}
	plan.Payload = cmp.Or(plan.Payload, 4*len(s.Initial))
	newStrategy := plan.New
	plan.New = func(node Setup) (Strategy, error) {
		node.Options = options
		return newStrategy(node)
	}
	return plan, nil
}

// plan calls d.Plan, and reports a missing function as an error, where calling it would panic.
func (d Definition) plan(s Setup) (Plan, error) {
	if d.Plan == nil {
		return Plan{}, fmt.Errorf("the definition of the strategy %s has no Plan", d.Name)
	}
	plan, err := d.Plan(s)
	if err == nil && plan.New == nil {
		return Plan{}, fmt.Errorf("the plan of the strategy %s has no New", d.Name)
	}
	return plan, err
}

// Wrap returns a definition with a new name and with d's keys, sizes and needs. Each of its nodes runs
// what wrap makes of that node's strategy under d. Append to its Keys to give the wrapper settings too.
//
// The wrapper may embed the inner strategy and replace some of its methods. The optional methods that
// it lacks, such as Missed, still reach the inner strategy. One that it has must pass the call on.
// The exceptions are those of a [Decoder], which would go around the wrapper's Merge: it must embed or have them.
func (d Definition) Wrap(name string, wrap func(inner Strategy, s Setup) (Strategy, error)) Definition {
	planWrapped := func(s Setup) (Plan, error) {
		plan, err := d.plan(s)
		if err != nil {
			return Plan{}, err
		}
		newInner := plan.New
		plan.New = func(node Setup) (Strategy, error) {
			inner, err := newInner(node)
			if err != nil {
				return nil, err
			}
			outer, err := wrap(inner, node)
			if err != nil {
				return nil, err
			}
			return withOptionalMethods(outer, inner), nil
		}
		return plan, nil
	}
	return Definition{Name: name, Keys: slices.Clone(d.Keys), Plan: planWrapped}
}

// withOptionalMethods gives outer the optional methods that only inner has. Every optional interface of
// this package must be handled here.
func withOptionalMethods(outer, inner Strategy) Strategy {
	_, outerHasMissed := outer.(Resynchroniser)
	resynchroniser, innerHasMissed := inner.(Resynchroniser)
	if !innerHasMissed || outerHasMissed {
		return outer
	}
	if decoder, ok := outer.(Decoder); ok {
		return decoderForwardsMissed{decoder, resynchroniser}
	}
	return forwardsMissed{outer, resynchroniser}
}

// decoderForwardsMissed is forwardsMissed for a wrapper that is a Decoder.
type decoderForwardsMissed struct {
	Decoder
	inner Resynchroniser
}

func (f decoderForwardsMissed) Missed(neighbour int) { f.inner.Missed(neighbour) }

// forwardsMissed is a wrapper together with the Missed of the strategy inside it.
type forwardsMissed struct {
	Strategy
	inner Resynchroniser
}

func (f forwardsMissed) Missed(neighbour int) { f.inner.Missed(neighbour) }

// registered is a built-in strategy and its place in the list of names.
type registered struct {
	place int
	Definition
}

// builtIn is in order of place. It changes only while the package is initialised.
var builtIn []registered

// register adds a built-in strategy. Each does so from its own file, so no other file names it.
func register(place int, d Definition) {
	builtIn = append(builtIn, registered{place, d})
	slices.SortStableFunc(builtIn, func(a, b registered) int { return cmp.Compare(a.place, b.place) })
}

// Names lists the built-in strategies.
func Names() []string {
	names := make([]string, len(builtIn))
	for i, r := range builtIn {
		names[i] = r.Name
	}
	return names
}

// BuiltIn returns the definition of a built-in strategy. The caller may change it freely.
func BuiltIn(name string) (Definition, error) {
	for _, r := range builtIn {
		if r.Name == name {
			return Definition{Name: name, Keys: cloneKeys(r.Keys), Plan: r.Plan}, nil
		}
	}
	return Definition{}, suggest.Unknown("strategy", name, Names())
}
