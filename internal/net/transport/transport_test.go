package transport_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
)

func TestMemory(t *testing.T) {
	transporttest.Run(t, func(_ *testing.T, n int) []transport.Link { return memory.New(n) })
}

func TestEmulated(t *testing.T) {
	transporttest.Run(t, func(_ *testing.T, n int) []transport.Link {
		links := memory.New(n)
		for i := range links {
			links[i] = transport.Emulate(links[i], transporttest.UniformLine(time.Millisecond, 1e10))
		}
		return links
	})
}

func TestAMegabyteTakesASecondAtEightMegabits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		links, start := memory.New(3), time.Now()
		sender := transport.Emulate(links[0], transporttest.UniformLine(50*time.Millisecond, 8e6))
		transporttest.Send(sender, 0, 1, 0, 1e6)
		transporttest.Send(sender, 0, 2, 0, 1e6) // it shares the uplink, but not the latency
		for i, want := range []time.Duration{1050 * time.Millisecond, 2050 * time.Millisecond} {
			transporttest.Expect(t, transporttest.Next(t, links[i+1]), 0, 1e6)
			if got := time.Since(start).Round(time.Millisecond); got != want {
				t.Errorf("frame %d took %v, want %v", i, got, want)
			}
		}
	})
}

func TestAClosedEmulatedLinkHoldsAndDeliversNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		links := memory.New(2)
		sender := transport.Emulate(links[0], transporttest.UniformLine(time.Second, 0))
		f := wire.New(wire.Header{Kind: wire.Model}, 0)
		sender.Send(1, f)
		sender.Close()
		sender.Send(1, f)
		if f.Shared() {
			t.Error("the frame is still held")
		}
		time.Sleep(time.Minute)
		if e, ok := transport.Poll(links[1]); ok {
			t.Errorf("got %+v", e)
		}
	})
}
