package experiment

import "github.com/starling-learn/starling/internal/net/transport"

// line returns the simulated network as one node's frames meet it.
func (d *draft) line(id int) *transport.Line { return d.links.Line(id) }

// emulatedLine is line for the real clock, on which a network that slows nothing down is left out.
func (d *draft) emulatedLine(id int) *transport.Line {
	if !d.links.Slows() {
		return nil
	}
	return d.line(id)
}
