// Package sharingtest is the conformance suite of sharing.Strategy and sharing.Plan, and a network
// without I/O for the tests of one strategy's own rule.
package sharingtest

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/sharing"
)

// size is the length of the suite's vectors. It is odd, and no multiple of a kernel's width.
const size = 203

// Kite returns a network of five nodes of unequal degree. Node 0's neighbours are 1, 2 and 3.
func Kite(t testing.TB, d sharing.Definition, options map[string]any) *Network {
	t.Helper()
	initial := make([]float32, size)
	for i := range initial {
		initial[i] = float32(golden.Noise(0, i))
	}
	return NewNetwork(t, d, options, [][2]int{{0, 1}, {0, 2}, {0, 3}, {1, 2}, {3, 4}}, initial)
}

// Training returns an Update that differs by round and node.
func Training(round int) Update {
	return func(node, i int) float32 { return float32(0.05 * golden.Noise(10*round+node+1, i)) }
}

// Run checks that a strategy, with the given options, keeps the promises of package sharing.
func Run(t *testing.T, d sharing.Definition, options map[string]any) {
	for _, c := range []struct {
		name string
		test func(t *testing.T, start func() *Network)
	}{
		{"merging brings the nodes closer", testMergingBringsNodesCloser},
		{"Save and Restore are exact", testSaveAndRestore},
		{"neither x nor a payload is kept", testNothingIsKept},
		{"a malformed payload is rejected and changes nothing", testMalformedPayloads},
		{"no payload brings in NaN or infinity", testNonFinitePayloads},
		{"it catches up after losses and skipped rounds", testCatchingUp},
		{"the plan is true", testPlan},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.test(t, func() *Network { return Kite(t, d, options) })
		})
	}
}

func expectSame(t *testing.T, a, b *Network) {
	t.Helper()
	for node := range a.Models {
		if !slices.Equal(a.Models[node], b.Models[node]) || !bytes.Equal(a.State(node), b.State(node)) {
			t.Fatalf("node %d differs in its model or its state", node)
		}
	}
}

// restored returns a new strategy in the state of a node's present one.
func restored(t *testing.T, n *Network, node int) sharing.Strategy {
	t.Helper()
	s := n.NewStrategy(node)
	state := bytes.NewReader(n.State(node))
	if err := s.Restore(state); err != nil || state.Len() > 0 {
		t.Fatalf("Restore left %d bytes unread, with the error %v", state.Len(), err)
	}
	return s
}

// spread returns the sum of the squared distances from node 0's model to the others.
func spread(n *Network) float64 {
	sum := 0.0
	for _, x := range n.Models {
		for i, v := range x {
			sum += math.Pow(float64(v-n.Models[0][i]), 2)
		}
	}
	return sum
}

func testMergingBringsNodesCloser(t *testing.T, start func() *Network) {
	linked := start()
	apart := start()
	apart.Lost = func(int, int, int) bool { return true }
	for round := range 100 {
		linked.Round(round, Training(round))
		apart.Round(round, Training(round))
	}
	if !(spread(linked) < 0.9*spread(apart)) || linked.Rejected > 0 {
		t.Errorf("the spread is %v, against %v without messages; %d were rejected",
			spread(linked), spread(apart), linked.Rejected)
	}
}

func testSaveAndRestore(t *testing.T, start func() *Network) {
	unbroken := start()
	resumed := start()
	// A loss puts what a Resynchroniser remembers of Missed into the saved state.
	unbroken.Lost = func(round, from, _ int) bool { return round == 5 && from == 3 }
	resumed.Lost = unbroken.Lost
	for round := range 30 {
		unbroken.Round(round, Training(round))
		resumed.Round(round, Training(round))
		for node := range resumed.Strategies {
			state := resumed.State(node)
			half := bytes.NewReader(state[:len(state)/2])
			if len(state) > 0 && resumed.NewStrategy(node).Restore(half) == nil {
				t.Fatal("half a state was restored")
			}
			resumed.Strategies[node] = restored(t, resumed, node)
		}
	}
	expectSame(t, unbroken, resumed)
}

// testNothingIsKept moves the models after each call, and overwrites the memory that the call was given.
func testNothingIsKept(t *testing.T, start func() *Network) {
	clean := start()
	n := start()
	moveModels := func() {
		for node, x := range n.Models {
			n.Models[node] = slices.Clone(x)
			clear(x)
		}
	}
	for round := range 15 {
		clean.Round(round, Training(round))
		payloads := n.Share(round, Training(round))
		moveModels()
		n.Merge(round, payloads)
		moveModels()
		for _, payload := range payloads {
			clear(payload)
		}
	}
	expectSame(t, clean, n)
}

// The bad payloads come from node 3, and so are the last in node 0's inbox. A strategy that applies each
// message as soon as it has checked it will have changed something by then.

func testMalformedPayloads(t *testing.T, start func() *Network) {
	clean := start()
	n := start()
	for round := range 15 {
		clean.Round(round, Training(round))
		payloads := n.Share(round, Training(round))
		good := payloads[3]
		for name, bad := range map[string][]byte{
			"an empty payload": nil,
			"three bytes":      good[:3],
			"a byte too few":   good[:len(good)-1],
			"a byte too many":  append(slices.Clone(good), 0),
			"all bits set":     bytes.Repeat([]byte{0xff}, len(good)),
		} {
			received := n.Inbox(round, 0, payloads)
			received[2].Payload = bad
			if err := n.Strategies[0].Merge(round, n.Models[0], received); !rejects(err, 3) {
				t.Fatalf("round %d: %s gave %v", round, name, err)
			}
		}
		n.Merge(round, payloads)
	}
	expectSame(t, clean, n)
}

// testNonFinitePayloads does not know where a payload has its floats, so it tries every 32-bit word. A word
// that holds something else, such as indices, may still make sense, so the payload need not be rejected.
func testNonFinitePayloads(t *testing.T, start func() *Network) {
	n := start()
	for round := range 3 {
		payloads := n.Share(round, Training(round))
		for at := 0; at+4 <= len(payloads[3]); at += 4 {
			for _, value := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
				received := n.Inbox(round, 0, payloads)
				received[2].Payload = slices.Clone(payloads[3])
				copy(received[2].Payload[at:], rawfloat.Bytes([]float32{float32(value)}))
				x := slices.Clone(n.Models[0])
				err := restored(t, n, 0).Merge(round, x, received)
				harmless := err == nil && kernel.Finite(x)
				rejected := rejects(err, 3) && slices.Equal(x, n.Models[0])
				if !harmless && !rejected {
					t.Fatalf("round %d: %v at byte %d spoilt the model, with the error %v", round, value, at, err)
				}
			}
		}
		n.Merge(round, payloads)
	}
}

func testCatchingUp(t *testing.T, start func() *Network) {
	n := start()
	n.Lost = func(round, from, to int) bool { return from == 3 && to == 0 && round >= 3 && round < 6 }
	for round := range 10 {
		n.Round(round, Training(round))
	}
	n.Strategies[1] = n.NewStrategy(1) // it restarts without a checkpoint
	for round := 20; round < 23; round++ {
		n.Round(round, Training(round))
	}
	n.Rejected = 0
	for round := 23; round < 30; round++ {
		n.Round(round, Training(round))
	}
	if n.Rejected > 0 {
		t.Errorf("%d messages were rejected long after the last fault", n.Rejected)
	}
}

func testPlan(t *testing.T, start func() *Network) {
	const (
		rounds     = 40
		neighbours = 3   // of node 0
		headers    = 100 // bytes that do not grow with the model, and that an estimate may leave out
	)
	n := start()
	sent := 0
	for round := range rounds {
		clear(n.Shared)
		payloads := n.Share(round, Training(round))
		sent += len(payloads[0])
		expectObserved(t, n)
		n.Merge(round, payloads)
	}
	if mean := sent / rounds; mean > 2*n.Plan.Payload+headers || mean < n.Plan.Payload/2 {
		t.Errorf("a message has %d bytes, and the plan says %d", mean, n.Plan.Payload)
	}
	planned := n.Plan.State + neighbours*n.Plan.StatePerNeighbour
	if saved := len(n.State(0)); saved > planned+headers {
		t.Errorf("a node saves %d bytes, and the plan says that it keeps %d", saved, planned)
	}
}

// expectObserved checks what node 0 has just told its observer.
func expectObserved(t *testing.T, n *Network) {
	t.Helper()
	length := size
	if parts := n.Plan.Parts; parts != nil {
		last := parts[len(parts)-1]
		length = last.Offset + last.Size
	}
	indices := n.Shared[0]
	if called := indices != nil; called != n.Plan.ChoosesIndices {
		t.Fatalf("Observe was called: %v, and the plan has ChoosesIndices: %v", called, n.Plan.ChoosesIndices)
	}
	previous := int32(-1)
	for _, index := range indices {
		if index <= previous || int(index) >= length {
			t.Fatalf("the indices do not rise, or are not all below %d: %v", length, indices)
		}
		previous = index
	}
	if scores := n.Scores[0]; scores != nil && len(scores) != length {
		t.Fatalf("there are %d scores for %d indices", len(scores), length)
	}
}
