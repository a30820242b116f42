// Package simnet is a simulated network with faults, for tests that run inside a testing/synctest bubble.
//
// It is a simple twin of package p2p. It keeps the contracts of transport.Link, Mesh and Verdict, and has timers
// in place of sockets. One lock guards everything, and nobody waits or calls out while holding it, so
// the bubble's clock is free to advance whenever the processes have nothing to do.
//
// It leaves out what only bytes can show: garbled frames, other secrets, and the bounds on queues.
package simnet

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
)

// Options describes the simulated wires. Each single delay is drawn from half to one and a half times its mean.
type Options struct {
	Seed int64
	// Latency is the mean time that any message takes one way, within a machine too.
	Latency time.Duration
	// Transfer is the mean time that a model, job or result takes on top of that.
	Transfer time.Duration
}

// World is the network between all machines. It must be made and used in one bubble.
type World struct {
	options Options

	mu        sync.Mutex
	processes map[int]*process // the live ones, by machine
	cuts      map[route]bool
	tokens    int // how many have been given out
}

// route is one direction between two machines.
type route struct{ from, to int }

// New returns a world in which no machine runs a process yet.
func New(o Options) *World {
	return &World{options: o, processes: map[int]*process{}, cuts: map[route]bool{}}
}

// Listen starts a process on o.Machine. It uses only Places, Machine, Linked, IdleLinks, Judge and Timeout.
func (w *World) Listen(o p2p.Options) (transport.Network, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.processes[o.Machine] != nil {
		return nil, fmt.Errorf("the ports of machine %d are in use", o.Machine)
	}
	p := newProcess(w, o)
	w.processes[o.Machine] = p
	return p, nil
}

// Kill ends a machine's process, if it has one. The machine stays, and refuses connections.
// The process's own calls no longer block for a freeze, and nothing that it does reaches anyone.
func (w *World) Kill(machine int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.processes[machine]; p != nil {
		p.end()
	}
}

// Freeze suspends a machine's process, if it has one. Its ticks stop, it answers nobody, and those of its calls
// that wait or that look at the network block until Thaw or Kill, whatever their context says.
func (w *World) Freeze(machine int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.processes[machine]; p != nil && !p.frozen() {
		p.thawed = make(chan struct{})
		w.breakLinks()
	}
}

// Thaw lets a frozen process go on.
func (w *World) Thaw(machine int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.processes[machine]; p != nil {
		p.thaw()
	}
}

// Cut drops what one machine sends to another, until Heal. No connection can be made or kept without both
// directions, but a question that is asked on an open one still arrives. A cut outlasts the machines' processes.
func (w *World) Cut(from, to int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cuts[route{from, to}] = true
	w.breakLinks()
}

// Heal undoes a Cut. The mesh works again at once, and each link when it next redials.
func (w *World) Heal(from, to int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.cuts, route{from, to})
}

// canLink reports whether the nodes of two processes can be connected now. The caller holds the lock.
func (w *World) canLink(a, b *process) bool {
	switch {
	case !a.started || !b.started || a.ended || b.ended:
		return false
	case a == b:
		return true
	case a.frozen() || b.frozen():
		return false
	}
	return !w.cuts[route{a.Machine, b.Machine}] && !w.cuts[route{b.Machine, a.Machine}]
}

// breakLinks ends the connections that a fault has made impossible. The caller holds the lock.
//
// A real connection would linger in silence first. That differs only in how soon a short fault is over.
func (w *World) breakLinks() {
	for _, p := range w.processes {
		for s := range p.sessions() {
			if s.connected() && !w.canLink(p, s.connection.other(s).process) {
				s.disconnect()
			}
		}
	}
}

// after runs an action under the lock, when a delay has passed.
func (w *World) after(delay time.Duration, action func()) {
	time.AfterFunc(delay, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		action()
	})
}

// newToken returns a number that is not 0 and was never given out before. The caller holds the lock.
func (w *World) newToken() int {
	w.tokens++
	return w.tokens
}

// around draws a delay from half to one and a half times the mean.
func around(random *rand.Rand, mean time.Duration) time.Duration {
	return time.Duration((0.5 + random.Float64()) * float64(mean))
}
