// Package transporttest is the conformance suite for implementations of transport.Link,
// and a proxy that lets a test spoil real connections.
package transporttest

import (
	"bytes"
	"sync"
	"testing"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// MaxPayload is the largest payload that the suite sends.
const MaxPayload = 3 << 20

func payload(from, round, size int) []byte { return bytes.Repeat([]byte{byte(7*from + round)}, size) }

// Send sends a frame that Expect can recognise.
func Send(link transport.Link, from, to, round, size int) {
	f := wire.New(wire.Header{Kind: wire.Model, Round: round}, size)
	f.Payload = append(f.Payload, payload(from, round, size)...)
	link.Send(to, f)
	f.Release()
}

// Next returns the next event that is not a Joined.
func Next(t *testing.T, link transport.Link) transport.Event {
	t.Helper()
	for {
		e, err := link.Receive(t.Context())
		if err != nil {
			t.Error(err)
			return transport.Event{Kind: transport.Rejected, Err: err}
		}
		if e.Kind != transport.Joined {
			return e
		}
	}
}

// Expect checks that an event is the frame that Send made, and releases it.
func Expect(t *testing.T, e transport.Event, round, size int) {
	t.Helper()
	if e.Kind != transport.Received {
		t.Errorf("got %+v, want round %d", e, round)
		return
	}
	if e.Frame.Round != round || !bytes.Equal(e.Frame.Payload, payload(e.From, round, size)) {
		t.Errorf("from %d: round %d with %d bytes, want round %d with %d",
			e.From, e.Frame.Round, len(e.Frame.Payload), round, size)
	}
	e.Frame.Release()
}

// Run tests the links that connect returns: n nodes, each of which uses all the others.
func Run(t *testing.T, connect func(t *testing.T, n int) []transport.Link) {
	t.Run("everyone writes before anyone reads", func(t *testing.T) {
		const nodes, rounds = 4, 12
		size := func(round int) int { return []int{0, 1, 5000, MaxPayload}[round%4] }
		links := connect(t, nodes)
		for round := range rounds {
			for from, link := range links {
				for hop := 1; hop < nodes; hop++ {
					Send(link, from, (from+hop)%nodes, round, size(round))
				}
			}
		}
		var all sync.WaitGroup
		for _, link := range links {
			all.Go(func() {
				var next [nodes]int
				for range rounds * (nodes - 1) {
					e := Next(t, link)
					Expect(t, e, next[e.From], size(next[e.From]))
					next[e.From]++
				}
			})
		}
		all.Wait()
	})

	t.Run("after Flush the frame is there", func(t *testing.T) {
		links := connect(t, 2)
		Send(links[1], 1, 0, 5, MaxPayload)
		if err := links[1].Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
		frames := 0
		for e, ok := transport.Poll(links[0]); ok; e, ok = transport.Poll(links[0]) {
			if e.Kind != transport.Joined {
				Expect(t, e, 5, MaxPayload)
				frames++
			}
		}
		if frames != 1 {
			t.Errorf("%d frames", frames)
		}
	})
}
