// Package strategy holds the built-in sharing strategies. docs/sharing.md states their rules.
package strategy

import (
	"cmp"
	"math"

	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/sharing"
	"github.com/starling-learn/starling/sharing/internal/wavelet"
)

// Names lists the built-in strategies.
var Names = []string{"full", "topk", "lowerbound", "wavelet", "jwins", "random", "choco", "delta"}

// Options are the [sharing] keys, with every default filled in and every range checked.
type Options struct {
	Strategy   string
	Averaging  string // metropolis or participation
	Alpha      float64
	Alphas     []float64
	Accumulate string // none, training or all
	Select     string // change or magnitude
	LowerBound float64
	FullAbove  float64
	Wavelet    string
	Level      int
	Gamma      float64
	Step       float64
	DeadZone   float64
	Shrink     float64
	Gain       float64
}

// Plan is a strategy fitted to a model's size.
type Plan struct {
	New sharing.Factory
	// Payload estimates a message's bytes.
	Payload int
	// State and StatePerNeighbour are the bytes that a node keeps, and Scratch those that a core does.
	State, StatePerNeighbour, Scratch int
	// Bands divides the indices, if they are wavelet coefficients and not parameters.
	Bands []int
	// ChoosesIndices is set if the strategy is Observable. LowerBound is the one in force.
	ChoosesIndices bool
	LowerBound     float64
	// NeedsFixedGraph is set if neighbours track each other from round to round.
	NeedsFixedGraph bool
}

// NewPlan prepares a strategy for vectors of n values.
func NewPlan(o Options, n int) (Plan, error) {
	switch o.Strategy {
	case "full":
		return Plan{Payload: 4 * n, New: func(sharing.Setup) (sharing.Strategy, error) { return full{averaging: o.Averaging}, nil }}, nil
	case "topk", "lowerbound", "wavelet", "jwins":
		return planPartial(o, n)
	case "random":
		return Plan{Payload: int(4 * o.Alpha * float64(n)), Scratch: 12 * n, ChoosesIndices: true, New: func(s sharing.Setup) (sharing.Strategy, error) {
			return &random{Options: o, node: s.Node, seed: s.Seed}, nil
		}}, nil
	case "choco":
		return Plan{
			Payload: trackedHeader + sparse.EncodedSize(portion(o.Alpha, n), n),
			State:   4 * n, StatePerNeighbour: 4 * n, Scratch: 8 * n, NeedsFixedGraph: true, ChoosesIndices: true,
			New: func(s sharing.Setup) (sharing.Strategy, error) { return newChoco(o, s), nil },
		}, nil
	case "delta":
		return Plan{
			Payload: int(float64(n) / 8 * max(0.25, 1-o.DeadZone)), // typical: it depends on how training goes
			State:   9 * n, StatePerNeighbour: 5 * n, Scratch: 24 * n, NeedsFixedGraph: true,
			New: func(s sharing.Setup) (sharing.Strategy, error) { return newDelta(o, s), nil },
		}, nil
	}
	return Plan{}, suggest.Unknown("strategy", o.Strategy, Names)
}

func planPartial(o Options, n int) (Plan, error) {
	if o.Strategy == "topk" || o.Strategy == "lowerbound" {
		o.Wavelet, o.Level = "", 0
	}
	if o.Strategy != "jwins" {
		o.Alphas = []float64{o.Alpha}
	}
	if o.Strategy == "topk" || o.Strategy == "jwins" {
		o.LowerBound = 0
	}
	transform, err := wavelet.New(cmp.Or(o.Wavelet, "haar"), o.Level, n)
	if err != nil {
		return Plan{}, err
	}
	n = transform.Len()
	p := Plan{
		State: 8 * n, Scratch: 20 * n, ChoosesIndices: true, LowerBound: o.LowerBound,
		New: func(s sharing.Setup) (sharing.Strategy, error) { return newPartial(o, s, transform), nil },
	}
	for _, alpha := range o.Alphas {
		k := n
		if alpha < o.FullAbove {
			k = portion(alpha*(1+o.LowerBound), n)
		}
		p.Payload += sparse.EncodedSize(k, n) / len(o.Alphas)
	}
	if o.LowerBound > 0 {
		p.State += 4 * n
	}
	if o.Level > 0 {
		p.Bands = transform.Bands()
	}
	return p, nil
}

// portion returns share·n, rounded half to even, from 1 to n.
func portion(share float64, n int) int {
	return min(n, max(1, int(math.RoundToEven(share*float64(n)))))
}
