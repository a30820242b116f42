package transport

import (
	"time"

	"github.com/starling-learn/starling/internal/net/wire"
)

// Route is the way from one node to another. A BitsPerSecond of 0 is unlimited.
type Route struct {
	Latency       time.Duration
	BitsPerSecond float64
}

// Line works out when one node's frames arrive on a slow network. It reads no clock, and so serves the real one
// and the virtual one alike. Times count from any fixed moment.
//
// Frames leave one after another through the node's uplink. Each also takes its turn on its route, which may be
// narrower, and then that route's latency. So the frames for one receiver arrive in order.
type Line struct {
	// Uplink is in bits a second. 0 is unlimited.
	Uplink float64
	// Route returns the route to a receiver.
	Route func(to int) Route
	Backlog
}

// Backlog says until when a line is taken by the frames sent so far.
type Backlog struct {
	UplinkFree time.Duration         `json:"uplink_free,omitempty"`
	RouteFree  map[int]time.Duration `json:"route_free,omitempty"`
}

// Carry takes a frame that is sent now, and returns when it arrives.
func (l *Line) Carry(now time.Duration, to int, f *wire.Frame) time.Duration {
	route := l.Route(to)
	size := f.Load()
	start := max(now, l.UplinkFree)
	l.UplinkFree = start + transmission(size, l.Uplink)
	sent := l.UplinkFree
	if route.BitsPerSecond > 0 {
		sent = max(sent, max(start, l.RouteFree[to])+transmission(size, route.BitsPerSecond))
		if l.RouteFree == nil {
			l.RouteFree = map[int]time.Duration{}
		}
		l.RouteFree[to] = sent
	}
	return sent + route.Latency
}

func transmission(bytes int, bitsPerSecond float64) time.Duration {
	if bitsPerSecond == 0 {
		return 0
	}
	return time.Duration(8 * float64(bytes) / bitsPerSecond * float64(time.Second))
}
