package transport_test

import (
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

func TestALineQueuesOnTheUplinkAndOnEachRoute(t *testing.T) {
	routes := map[int]transport.Route{1: {Latency: time.Second, BitsPerSecond: 2000}, 2: {Latency: time.Minute}}
	line := transport.Line{Uplink: 8000, Route: func(to int) transport.Route { return routes[to] }}
	kilobyte := wire.New(wire.Header{Kind: wire.Dropped, Degree: 1000}, 0)
	bare := wire.New(wire.Header{Kind: wire.Save}, 0)
	for i, c := range []struct {
		sent, to, arrives int // in seconds
		frame             *wire.Frame
	}{
		{0, 1, 4 + 1, kilobyte},    // the route is narrower than the uplink
		{0, 2, 2 + 60, kilobyte},   // it waits for the uplink, and not for the other's route
		{0, 1, 8 + 1, kilobyte},    // it waits for its route
		{0, 1, 8 + 1, bare},        // it takes no time, and overtakes nothing
		{20, 2, 21 + 60, kilobyte}, // idle time is not saved up
	} {
		if got := line.Carry(time.Duration(c.sent)*time.Second, c.to, c.frame); got != time.Duration(c.arrives)*time.Second {
			t.Errorf("frame %d arrives at %v, want %d s", i, got, c.arrives)
		}
	}
}
