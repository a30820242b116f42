package p2p

import (
	"testing"

	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
)

func TestNodesOfAProcessShareALargeModelOnlyIfItIsEqual(t *testing.T) {
	o := options(3)
	o.MaxPayload = LargeModel
	n := start(t, o, 0)
	n.Link(0).Use([]int{1, 2})
	n.Link(1).Use([]int{0})
	n.Link(2).Use([]int{0})
	exchange := func(to int, last byte) *wire.Frame {
		f := wire.New(wire.Header{Kind: wire.Model}, LargeModel)
		f.Payload = append(append(f.Payload, make([]byte, LargeModel-1)...), last)
		n.Link(0).Send(to, f)
		f.Release()
		return transporttest.Next(t, n.Link(to)).Frame
	}
	first, same, other := exchange(1, 7), exchange(2, 7), exchange(2, 8)
	if first != same {
		t.Error("an equal model was kept twice")
	}
	if a, b := first.Payload[LargeModel-1], other.Payload[LargeModel-1]; a != 7 || b != 8 {
		t.Errorf("the models end in %d and %d, want 7 and 8", a, b)
	}
}
