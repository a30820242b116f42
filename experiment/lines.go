package experiment

import "github.com/starling-learn/starling/internal/net/transport"

// line returns the simulated network as one node's frames meet it.
func (d *draft) line(int) *transport.Line {
	return transport.UniformLine(d.config.Network.Latency, d.bandwidth)
}

// emulatedLine is line for the real clock, on which a network that slows nothing down is left out.
func (d *draft) emulatedLine(id int) *transport.Line {
	if d.config.Network.Latency == 0 && d.bandwidth == 0 {
		return nil
	}
	return d.line(id)
}
