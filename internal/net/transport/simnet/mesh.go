package simnet

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

var (
	errSilent   = errors.New("it does not answer")
	errNotReady = errors.New("it takes no questions yet")
	errReset    = errors.New("the connection was reset")
)

// contact is what a process keeps about another machine.
type contact struct {
	turn   chan struct{} // full while a question is under way
	random *rand.Rand    // for whoever has the turn

	// The world's lock guards the rest.
	heard  int64
	remote *process // at the other end of the connection on which we ask; nil if there is none
}

func newContact(p *process, machine int) *contact {
	random := rng.New(p.world.options.Seed, "simulated mesh", p.Machine, machine)
	return &contact{turn: make(chan struct{}, 1), random: random}
}

// question is a request or a handshake on its way there and back. It travels on after the asker has given up.
type question struct {
	asker   *process
	machine int
	// remote is whom the request is for. It is nil for a handshake, which whoever runs on the machine completes.
	remote  *process
	request []byte
	back    time.Duration // the reply's latency
	// fragile says that the reply is lost if its sender ends before it arrives, as it may not have been written yet.
	fragile bool
	outcome chan outcome
}

// outcome is what Ask returns.
type outcome struct {
	reply []byte
	err   error
}

// Ask needs a connection, and a handshake needs both directions. So as over TCP, a cut of the way
// back lets one request through at most.
func (p *process) Ask(ctx context.Context, machine int, request []byte) ([]byte, error) {
	p.waitWhileFrozen()
	defer p.waitWhileFrozen()
	c := p.contacts[machine]
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	for {
		q := &question{asker: p, machine: machine, remote: p.remote(machine), request: bytes.Clone(request)}
		o := q.exchange(ctx, c.random)
		if o.err != nil {
			p.hangUp(machine)
		}
		if o.err != nil || q.remote != nil {
			return o.reply, o.err
		}
		p.waitWhileFrozen()
	}
}

// remote returns the live process that p is connected to on a machine, or nil.
func (p *process) remote(machine int) *process {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	if remote := p.contacts[machine].remote; remote != nil && !remote.ended {
		return remote
	}
	return nil
}

func (p *process) hangUp(machine int) {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.contacts[machine].remote = nil
}

// exchange sends the question and waits for its outcome.
func (q *question) exchange(ctx context.Context, random *rand.Rand) outcome {
	latency := q.asker.world.options.Latency
	q.back = around(random, latency)
	q.fragile = random.IntN(2) == 0
	q.outcome = make(chan outcome, 1)
	q.send(around(random, latency))

	limit := q.asker.Timeout
	if q.remote != nil {
		limit = limit / ticksPerTimeout * redialTicks
	}
	select {
	case o := <-q.outcome:
		return o
	case <-time.After(limit):
		return outcome{err: errSilent}
	case <-q.asker.closed:
		return outcome{err: net.ErrClosed}
	case <-ctx.Done():
		return outcome{err: context.Cause(ctx)}
	}
}

func (q *question) send(latency time.Duration) {
	w := q.asker.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if q.asker.ended {
		return
	}
	w.after(latency, func() {
		switch target := w.processes[q.machine]; {
		case w.cuts[route{q.asker.Machine, q.machine}]:
		case q.remote != nil && q.remote != target:
			q.sendBack(nil, outcome{err: errReset})
		case target == nil:
			q.sendBack(nil, outcome{err: transport.ErrRefused})
		default:
			go target.serve(q)
		}
	})
}

// serve answers a question. Those that come to a frozen process are all answered, in any order, when it thaws.
func (p *process) serve(q *question) {
	p.waitWhileFrozen()
	var o outcome
	if q.remote != nil {
		o.err = errNotReady
		if answer := p.accept(q); answer != nil {
			o = outcome{reply: bytes.Clone(answer(q.asker.Machine, q.request))}
		}
	}
	p.waitWhileFrozen()
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	if p.ended {
		q.sendBack(nil, outcome{err: errReset})
	} else {
		q.sendBack(p, o)
	}
}

// accept notes that a question has come, and returns the function that answers it, if there is one.
func (p *process) accept(q *question) func(machine int, request []byte) []byte {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	if p.ended {
		return nil
	}
	p.contacts[q.asker.Machine].heard++
	return p.answer
}

// sendBack returns an outcome to the asker. The sender is nil if it comes from a machine without a process.
func (q *question) sendBack(sender *process, o outcome) {
	w := q.asker.world
	w.after(q.back, func() {
		switch {
		case q.asker.ended || w.cuts[route{q.machine, q.asker.Machine}]:
		case sender == nil:
			q.outcome <- o
		case sender.ended && q.fragile:
			q.outcome <- outcome{err: errReset}
		default:
			q.asker.contacts[q.machine].heard++
			q.asker.contacts[q.machine].remote = sender
			q.outcome <- o
		}
	})
}

func (p *process) Answer(reply func(machine int, request []byte) []byte) {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	p.answer = reply
}

func (p *process) Heard(machine int) int64 {
	p.waitWhileFrozen()
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	return p.contacts[machine].heard
}

func (p *process) Moved() int64 {
	p.waitWhileFrozen()
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	return p.moved
}
