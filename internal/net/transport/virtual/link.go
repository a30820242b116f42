package virtual

import (
	"container/heap"
	"context"
	"math"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// Never is the deadline of a wait that has none.
const Never = time.Duration(math.MaxInt64)

// Link is one node's transport.Link, and its view of the clock. No peer is ever lost. Only the node's own goroutine
// may use it, from Start to Leave, and that must wait for nothing else that depends on the clock.
type Link struct {
	world *World
	id    int
	line  *transport.Line
	woken chan struct{}

	// The world's lock guards the rest.
	start     instant
	sent      int
	mailbox   []event
	waiting   bool
	listening bool    // a frame ends the wait
	alarm     instant // ends the wait
	final     *mark   // set by Finish
	// replayed has, by sender, the number of the last frame that this node read before the snapshot that it resumes from.
	replayed map[int]int
}

// Start waits for the instant at which the node begins, which after a resume is that of its checkpoint.
func (l *Link) Start(ctx context.Context) error {
	l.world.mu.Lock()
	defer l.world.mu.Unlock()
	return l.wait(ctx, l.start, false)
}

// Leave lets the clock go on without the node, for good.
func (l *Link) Leave() {
	l.world.mu.Lock()
	defer l.world.mu.Unlock()
	l.world.present--
	l.world.pause()
}

// Now returns the simulated time.
func (l *Link) Now() time.Duration {
	l.world.mu.Lock()
	defer l.world.mu.Unlock()
	return l.world.now.Time
}

// Sleep waits until a time, and leaves the frames that come meanwhile in the mailbox. If the time has come
// already, it waits one step, in which the frames arrive that were sent at this instant and take no time.
func (l *Link) Sleep(ctx context.Context, until time.Duration) error {
	l.world.mu.Lock()
	defer l.world.mu.Unlock()
	return l.wait(ctx, l.world.now.notBefore(until), false)
}

// Use implements transport.Link.
func (*Link) Use([]int) {}

// Flush implements transport.Link. It waits for nothing: what is on its way at the end is in the last snapshot.
func (*Link) Flush(context.Context) error { return nil }

// Send implements transport.Link.
func (l *Link) Send(to int, f *wire.Frame) { l.SendLate(to, f, 0) }

// SendLate is Send for a frame that takes longer by a delay. Later frames may overtake it.
func (l *Link) SendLate(to int, f *wire.Frame, delay time.Duration) {
	w := l.world
	w.mu.Lock()
	defer w.mu.Unlock()
	arrival := l.line.Carry(w.now.Time, to, f) + delay
	l.sent++
	if l.sent > w.links[to].replayed[l.id] {
		heap.Push(&w.queue, event{At: w.now.notBefore(arrival), From: l.id, To: to, Number: l.sent, frame: f.Hold()})
	}
}

// Receive implements transport.Link.
func (l *Link) Receive(ctx context.Context) (transport.Event, error) {
	return l.ReceiveUntil(ctx, Never)
}

// ReceiveUntil is Receive with a deadline. It returns a frame that has come even after that.
func (l *Link) ReceiveUntil(ctx context.Context, deadline time.Duration) (transport.Event, error) {
	w := l.world
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(l.mailbox) == 0 {
		if deadline <= w.now.Time {
			return transport.Event{}, ErrDeadline
		}
		if err := l.wait(ctx, instant{Time: deadline}, true); err != nil {
			return transport.Event{}, err
		}
	}
	e := l.mailbox[0]
	l.mailbox = l.mailbox[1:]
	w.noteRead(e)
	return transport.Event{From: e.From, Frame: e.frame}, nil
}

// wait lets the clock run until an alarm, or if listening, a frame. It gives up the world's lock meanwhile.
func (l *Link) wait(ctx context.Context, alarm instant, listening bool) error {
	w := l.world
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if w.ended != nil {
		return w.ended
	}
	// A node that frames have woken goes back to waiting for the same alarm, which is in the queue still.
	isSet := alarm == l.alarm && alarm != instant{}
	if alarm.Time != Never && !isSet {
		heap.Push(&w.queue, event{At: alarm, To: l.id})
	}
	l.alarm = alarm
	l.listening = listening
	l.waiting = true
	w.pause()

	w.mu.Unlock()
	select {
	case <-l.woken:
		w.mu.Lock()
		return w.ended
	case <-ctx.Done():
		w.mu.Lock()
		l.wake()
		<-l.woken
		return context.Cause(ctx)
	}
}

func (l *Link) deliver(e event) {
	if e.frame != nil {
		l.mailbox = append(l.mailbox, e)
	}
	if e.frame != nil && l.listening || e.frame == nil && e.At == l.alarm {
		l.wake()
	}
}

func (l *Link) wake() {
	if l.waiting {
		l.waiting = false
		l.world.running++
		l.woken <- struct{}{}
	}
}
