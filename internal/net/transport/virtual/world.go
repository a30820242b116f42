// Package virtual links the nodes of one process on a simulated clock.
//
// Every node has a goroutine, and computes in no simulated time. The clock stands still until all of them wait. It then
// jumps to the next instant at which something is due, delivers all that is, and wakes those nodes together. What they
// send arrives at a later instant, at the least one step later. So what a node sees never depends on which of them
// the Go scheduler ran first, and the nodes of one instant still use all the cores.
package virtual

import (
	"cmp"
	"container/heap"
	"errors"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// instant is a point in simulated time. Steps order the things that take no time.
type instant struct {
	Time time.Duration `json:"time"`
	Step int           `json:"step,omitempty"`
}

func (a instant) compare(b instant) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Step, b.Step))
}

// notBefore returns the first instant after a that is at a time or later.
func (a instant) notBefore(t time.Duration) instant {
	if t > a.Time {
		return instant{Time: t}
	}
	return instant{a.Time, a.Step + 1}
}

// event is a frame on its way, or without one, a node's alarm.
type event struct {
	At     instant `json:"at"`
	From   int     `json:"from"`
	To     int     `json:"to"`
	Number int     `json:"number"` // counts the sender's frames, from 1
	frame  *wire.Frame
}

// compare puts ties in order of sender, and then of sending.
func (e event) compare(other event) int {
	return cmp.Or(e.At.compare(other.At), cmp.Compare(e.From, other.From), cmp.Compare(e.Number, other.Number))
}

// queue is a heap of events.
type queue []event

func (q queue) Len() int           { return len(q) }
func (q queue) Less(i, j int) bool { return q[i].compare(q[j]) < 0 }
func (q queue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(e any)        { *q = append(*q, e.(event)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

var (
	// ErrDeadline is returned by a wait whose time is up.
	ErrDeadline = errors.New("the deadline has passed")
	// ErrHalted is returned by every wait once the world has halted.
	ErrHalted = errors.New("the clock has halted")
	// ErrStuck is returned by every wait if all nodes wait, and nothing is on its way.
	ErrStuck = errors.New("on the virtual clock, every node waits for a message that none will send")
	// ErrTooLong is returned by every wait if nothing is due before the horizon.
	ErrTooLong = errors.New("the virtual clock ends after 100 years; " +
		"lower rounds, network.round_time or faults.slowdown, or make the links faster")
)

// horizon is when simulated time ends. A time.Duration holds 292 years, which leaves room for any one wait.
const horizon = 100 * 365 * 24 * time.Hour

// Options describes a world.
type Options struct {
	// Lines has each node's, by id.
	Lines []*transport.Line
	// Unaligned is set if nodes save at rounds of their own. See Snapshot for what follows from that.
	Unaligned bool
	// Keep stores a snapshot. It must not call the world.
	Keep func(*Snapshot) error
}

// World is the clock, and the frames that are on their way.
type World struct {
	Options
	links []*Link

	mu      sync.Mutex
	now     instant
	queue   queue
	running int   // the nodes that neither wait nor have left
	present int   // the nodes that have not left
	ended   error // ErrHalted, ErrStuck or ErrTooLong
	cuts
}

// New returns a world at time 0. No time passes until every node has called Start.
func New(o Options) *World {
	w := &World{Options: o, running: len(o.Lines), present: len(o.Lines), cuts: cuts{open: map[int]*Snapshot{}}}
	for id, line := range o.Lines {
		w.links = append(w.links, &Link{world: w, id: id, line: line, woken: make(chan struct{}, 1)})
	}
	w.now.Step = -1 // so that the first instant is still to come
	return w
}

// Link returns a node's link and clock.
func (w *World) Link(id int) *Link { return w.links[id] }

// pause takes a node out of the running. If it was the last, the clock goes on until some node wakes.
func (w *World) pause() {
	w.running--
	for w.running == 0 && w.present > 0 && w.ended == nil {
		if len(w.queue) == 0 {
			w.end(ErrStuck)
			return
		}
		if w.queue[0].At.Time > horizon {
			w.end(ErrTooLong)
			return
		}
		w.now = w.queue[0].At
		for len(w.queue) > 0 && w.queue[0].At == w.now {
			e := heap.Pop(&w.queue).(event)
			w.links[e.To].deliver(e)
		}
	}
}

func (w *World) end(reason error) {
	w.ended = reason
	for _, l := range w.links {
		l.wake()
	}
}
