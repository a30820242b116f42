package strategy

import (
	"errors"
	"slices"
	"testing"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/sharing"
)

func defaults(name string) Options {
	o := Options{
		Strategy: name, Averaging: "metropolis", Alpha: 0.1, Alphas: []float64{0.1, 0.3, 1}, Accumulate: "all", Select: "change",
		FullAbove: 1, Wavelet: "haar", Level: 4, Gamma: 0.1, Step: 4, Gain: 1,
	}
	switch name {
	case "lowerbound":
		o.LowerBound = 0.1
	case "jwins":
		o.Wavelet, o.FullAbove = "sym2", 0.5
	}
	return o
}

// network plays the part of the peers, without I/O.
type network struct {
	testing.TB
	graph      *graph.Graph
	plan       Plan
	initial    []float32
	strategies []sharing.Strategy
	x          [][]float32
	shared     [][]int32
	lost       func(round, from, to int) bool
	rejected   int
}

func newNetwork(t testing.TB, o Options, nodes int, edges [][2]int, initial []float32) *network {
	t.Helper()
	n := &network{TB: t, initial: initial, shared: make([][]int32, nodes)}
	var graphErr, planErr error
	n.graph, graphErr = graph.New(nodes, edges)
	n.plan, planErr = NewPlan(o, len(initial))
	n.check(errors.Join(graphErr, planErr))
	for node := range nodes {
		n.strategies, n.x = append(n.strategies, n.newStrategy(node)), append(n.x, slices.Clone(initial))
	}
	return n
}

func (n *network) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *network) newStrategy(node int) sharing.Strategy {
	size := len(n.initial)
	s, err := n.plan.New(sharing.Setup{
		Node: node, Seed: 1, Initial: n.initial, Tensors: []sharing.Tensor{{Name: "w", Shape: []int{1, size}, Size: size}},
	})
	n.check(err)
	if observable, ok := s.(Observable); ok {
		observable.SetObserver(func(indices []int32, _ []float32) { n.shared[node] = slices.Clone(indices) })
	}
	return s
}

func (n *network) share(round int, update func(node, i int) float32) [][]byte {
	payloads := make([][]byte, len(n.x))
	for node, x := range n.x {
		for i := range x {
			x[i] += update(node, i)
		}
		withPrefix, err := n.strategies[node].Share([]byte("head"), round, x)
		n.check(err)
		payloads[node] = withPrefix[4:]
	}
	return payloads
}

func (n *network) inbox(round, node int, payloads [][]byte) (received []sharing.Message) {
	for _, from := range n.graph.Neighbours(node) {
		if n.lost == nil || !n.lost(round, from, node) {
			received = append(received, sharing.Message{From: from, Weight: n.graph.Weight(node, from), Payload: payloads[from]})
		}
	}
	return received
}

func (n *network) merge(round int, payloads [][]byte) {
	for node, x := range n.x {
		for received := n.inbox(round, node, payloads); ; n.rejected++ {
			err := n.strategies[node].Merge(round, x, received)
			bad, ok := errors.AsType[*sharing.MessageError](err)
			if !ok {
				n.check(err)
				break
			}
			received = slices.DeleteFunc(received, func(m sharing.Message) bool { return m.From == bad.From })
			n.strategies[bad.From].(sharing.Resynchroniser).Missed(node)
		}
	}
}

func (n *network) round(round int, update func(node, i int) float32) {
	n.merge(round, n.share(round, update))
}
