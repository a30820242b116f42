package native

import (
	"sync"

	"github.com/starling-learn/starling/models/internal/nn"
)

// trainers holds the graphs and activations that running a model takes. They belong to a
// core and not to a node: callers hold a core, so there are never more trainers than cores.
type trainers struct {
	mu   sync.Mutex
	idle []*nn.Trainer // the last is the likeliest to be in a cache
}

func (p *trainers) take() *nn.Trainer {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return new(nn.Trainer)
	}
	t := p.idle[last]
	p.idle = p.idle[:last]
	return t
}

func (p *trainers) put(t *nn.Trainer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, t)
}
