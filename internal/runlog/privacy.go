package runlog

import (
	"fmt"
	"math"
)

// Spent is one node's account of differential privacy.
type Spent struct {
	Epsilon float64 `json:"epsilon"`
	Noise   float64 `json:"noise"`
}

// Privacy is a run's guarantee so far. Epsilon and Noise are the highest of any node's.
type Privacy struct {
	Epsilon float64 `json:"epsilon"`
	Noise   float64 `json:"noise"`
	Delta   float64 `json:"delta"`
	Clip    float64 `json:"clip"`
	Unit    string  `json:"unit"`
	// Seeded is set if the noise came from the public seed, so that there is no guarantee.
	Seeded bool `json:"seeded,omitempty"`
	// Partial is set if some nodes are not in the summary. They may be worse off.
	Partial bool `json:"partial,omitempty"`
}

// EpsilonText rounds up, so that it claims no more than holds.
func (p *Privacy) EpsilonText() string { return fmt.Sprintf("%.3f", math.Ceil(p.Epsilon*1000)/1000) }

// Terms words what the ε is of.
func (p *Privacy) Terms() string {
	text := fmt.Sprintf("at delta %g for each %s, with noise %g and clip %g", p.Delta, p.Unit, p.Noise, p.Clip)
	if p.Partial {
		text += "; other machines' nodes are not counted"
	}
	if p.Seeded {
		text += "; seeded, so it protects nothing"
	}
	return text
}

func (p *Privacy) String() string { return "epsilon " + p.EpsilonText() + " " + p.Terms() }
