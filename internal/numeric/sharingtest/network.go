package sharingtest

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/sharing"
)

// Update returns what training adds to value i of a node's model.
type Update func(node, i int) float32

// Frozen is the Update of a model that no longer trains.
func Frozen(int, int) float32 { return 0 }

// Network plays the part of the gossip peers, without I/O. Any error that is not a rejection fails the test.
type Network struct {
	Plan       sharing.Plan
	Strategies []sharing.Strategy
	Models     [][]float32
	// Shared and Scores are what each node last told its observer.
	Shared [][]int32
	Scores [][]float32
	// Lost says which messages do not arrive. It may be nil.
	Lost func(round, from, to int) bool
	// Rejected counts the messages that Merge turned down.
	Rejected int

	t     testing.TB
	graph *graph.Graph
	setup sharing.Setup
}

// NewNetwork starts the nodes of a graph, each from the initial vector.
func NewNetwork(t testing.TB, d sharing.Definition, options map[string]any, edges [][2]int, initial []float32) *Network {
	t.Helper()
	nodes := 1
	for _, edge := range edges {
		nodes = max(nodes, edge[0]+1, edge[1]+1)
	}
	tensor := sharing.Tensor{Name: "w", Shape: []int{1, len(initial)}, Size: len(initial)}
	n := &Network{
		Shared: make([][]int32, nodes),
		Scores: make([][]float32, nodes),
		t:      t,
		setup:  sharing.Setup{Seed: 1, Initial: initial, Tensors: []sharing.Tensor{tensor}, Options: options},
	}
	var err error
	n.graph, err = graph.New(nodes, edges)
	n.check(err)
	n.Plan, err = d.Prepare(n.setup)
	n.check(err)
	for node := range nodes {
		n.Strategies = append(n.Strategies, n.NewStrategy(node))
		n.Models = append(n.Models, slices.Clone(initial))
	}
	return n
}

func (n *Network) check(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

// NewStrategy returns a node's strategy as it is at the start of a run.
func (n *Network) NewStrategy(node int) sharing.Strategy {
	setup := n.setup
	setup.Node = node
	setup.Observer = func(indices []int32, scores []float32) {
		n.Shared[node] = append([]int32{}, indices...) // not nil, even if it is empty
		n.Scores[node] = slices.Clone(scores)
	}
	s, err := n.Plan.New(setup)
	n.check(err)
	return s
}

// State returns what a node's strategy saves.
func (n *Network) State(node int) []byte {
	var state bytes.Buffer
	n.check(n.Strategies[node].Save(&state))
	return state.Bytes()
}

// Share trains every node, and returns their payloads.
func (n *Network) Share(round int, update Update) [][]byte {
	const prefix = "head"
	payloads := make([][]byte, len(n.Models))
	for node, x := range n.Models {
		for i := range x {
			x[i] += update(node, i)
		}
		before := slices.Clone(x)
		appended, err := n.Strategies[node].Share([]byte(prefix), round, x)
		n.check(err)
		payload, keptPrefix := bytes.CutPrefix(appended, []byte(prefix))
		if !keptPrefix || !slices.Equal(x, before) {
			n.t.Fatal("Share changed x, or what dst already held")
		}
		payloads[node] = payload
	}
	return payloads
}

// Inbox returns the messages that reach a node.
func (n *Network) Inbox(round, node int, payloads [][]byte) []sharing.Message {
	var received []sharing.Message
	for _, from := range n.graph.Neighbours(node) {
		if n.Lost == nil || !n.Lost(round, from, node) {
			weight := n.graph.Weight(node, from)
			received = append(received, sharing.Message{From: from, Weight: weight, Payload: payloads[from]})
		}
	}
	return received
}

// Merge has every node merge its inbox. A rejected message is left out, and its sender is told.
func (n *Network) Merge(round int, payloads [][]byte) {
	for node, x := range n.Models {
		received := n.Inbox(round, node, payloads)
		for {
			err := n.Strategies[node].Merge(round, x, received)
			bad := slices.IndexFunc(received, func(m sharing.Message) bool { return rejects(err, m.From) })
			if bad < 0 {
				n.check(err)
				break
			}
			n.Rejected++
			if sender, ok := n.Strategies[received[bad].From].(sharing.Resynchroniser); ok {
				sender.Missed(node)
			}
			received = slices.Delete(received, bad, bad+1)
		}
	}
}

// rejects reports whether an error turns down the message of the given sender.
func rejects(err error, sender int) bool {
	rejection, ok := errors.AsType[*sharing.MessageError](err)
	return ok && rejection.From == sender
}

// Round trains, shares and merges.
func (n *Network) Round(round int, update Update) { n.Merge(round, n.Share(round, update)) }
