package transporttest

import (
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

// UniformLine returns a line on which every route has one latency, and no limit of its own.
func UniformLine(latency time.Duration, uplink float64) *transport.Line {
	return &transport.Line{Uplink: uplink, Route: func(int) transport.Route { return transport.Route{Latency: latency} }}
}
