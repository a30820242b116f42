package simnet

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
)

// These are as in p2p.
const (
	ticksPerTimeout = 8 // how often a process looks at its links
	redialTicks     = 5 // of silence end a question
)

// process is one life of a machine's program. It implements transport.Network.
type process struct {
	p2p.Options
	world     *World
	endpoints []*endpoint // by node id; nil for the nodes of other machines
	contacts  []*contact  // by machine
	closed    chan struct{}

	// The world's lock guards the rest.
	started, watching, ended bool
	thawed                   chan struct{} // nil unless the process is frozen
	answer                   func(machine int, request []byte) []byte
	moved                    int64
}

func newProcess(w *World, o p2p.Options) *process {
	p := &process{Options: o, world: w, endpoints: make([]*endpoint, len(o.Places)), closed: make(chan struct{})}
	for id, place := range o.Places {
		if place.Machine == o.Machine {
			p.endpoints[id] = newEndpoint(p, id)
		}
		for len(p.contacts) <= place.Machine {
			p.contacts = append(p.contacts, newContact(p, len(p.contacts)))
		}
	}
	return p
}

func (p *process) Link(id int) transport.Link { return p.endpoints[id] }

func (p *process) Start() {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.started = true
	go p.keepTime()
}

func (p *process) Watch() {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.watching = true
}

func (p *process) Connected(ctx context.Context) error {
	defer p.waitWhileFrozen()
	for _, e := range p.endpoints {
		if e == nil {
			continue
		}
		var missing *session
		err := e.changed.Until(ctx, func() bool {
			verdicts := p.verdicts()
			missing = e.find(func(s *session) bool {
				return s.wanted && !s.connected() && verdicts[s.machine] != transport.Gone
			})
			return missing == nil
		})
		if err != nil {
			return fmt.Errorf("node %d has no link to node %d: %w", e.id, missing.peer, err)
		}
	}
	return nil
}

func (p *process) Close() error {
	p.waitWhileFrozen()
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.end()
	select {
	case <-p.closed:
	default:
		close(p.closed)
	}
	return nil
}

// end takes the process off its machine. The caller holds the lock.
func (p *process) end() {
	if p.ended {
		return // the machine may have a new process by now
	}
	p.ended = true
	p.world.breakLinks()
	delete(p.world.processes, p.Machine)
	p.thaw()
}

// frozen needs the lock, and so does thaw.
func (p *process) frozen() bool { return p.thawed != nil }

func (p *process) thaw() {
	if p.frozen() {
		close(p.thawed)
		p.thawed = nil
	}
}

// waitWhileFrozen is where a freeze catches the process's goroutines.
func (p *process) waitWhileFrozen() {
	p.world.mu.Lock()
	thawed := p.thawed
	p.world.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
}

// verdicts returns the verdict on each machine. The caller must not hold the lock, as the judge has its own.
func (p *process) verdicts() []transport.Verdict {
	verdicts := make([]transport.Verdict, len(p.contacts))
	for machine := range verdicts {
		if p.Judge != nil && machine != p.Machine {
			verdicts[machine] = p.Judge(machine)
		}
	}
	return verdicts
}

// keepTime counts silence in ticks and not by the clock, so a process that thaws does not find all its peers dead.
func (p *process) keepTime() {
	ticker := time.NewTicker(p.Timeout / ticksPerTimeout)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			p.waitWhileFrozen()
			p.tick(p.verdicts())
		case <-p.closed:
			return
		}
	}
}

func (p *process) tick(verdicts []transport.Verdict) {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	for s := range p.sessions() {
		s.tick(verdicts[s.machine])
		s.changed.Raise() // a new verdict may be all that Connected waits for
	}
}

// sessions yields those of all the process's nodes, in a fixed order. The caller holds the lock.
func (p *process) sessions() iter.Seq[*session] {
	return func(yield func(*session) bool) {
		for _, e := range p.endpoints {
			if e == nil {
				continue
			}
			for _, s := range e.sessions {
				if !yield(s) {
					return
				}
			}
		}
	}
}
