package transport

import (
	"context"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/net/wire"
)

// Emulated is a link that holds frames back as a slower network would. They leave one
// after another through an uplink, and then take a fixed latency to arrive. The
// transport's own heartbeats are not delayed, so a slow link is never a lost one.
type Emulated struct {
	Link
	latency       time.Duration
	bitsPerSecond float64

	mu        sync.Mutex
	busyUntil time.Time
	queue     []delayed
	timer     *time.Timer // runs until the head of the queue is due
	closed    bool
	emptied   Signal
}

// delayed is a frame that is held back. All have one latency, so the queue is in order of due.
type delayed struct {
	due   time.Time
	to    int
	frame *wire.Frame
}

// Emulate slows a link down. A bitsPerSecond of 0 is unlimited. Close the result when its node has ended.
func Emulate(link Link, latency time.Duration, bitsPerSecond float64) *Emulated {
	return &Emulated{Link: link, latency: latency, bitsPerSecond: bitsPerSecond, emptied: NewSignal()}
}

// Send implements Link.Send.
func (e *Emulated) Send(to int, f *wire.Frame) {
	if e.latency == 0 && e.bitsPerSecond == 0 {
		e.Link.Send(to, f)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	if now := time.Now(); e.busyUntil.Before(now) {
		e.busyUntil = now
	}
	if e.bitsPerSecond > 0 {
		seconds := 8 * float64(f.Size()) / e.bitsPerSecond
		e.busyUntil = e.busyUntil.Add(time.Duration(seconds * float64(time.Second)))
	}
	e.queue = append(e.queue, delayed{e.busyUntil.Add(e.latency), to, f.Hold()})
	if len(e.queue) == 1 {
		e.timer = time.AfterFunc(time.Until(e.queue[0].due), e.deliver)
	}
}

func (e *Emulated) deliver() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.queue) > 0 {
		next := e.queue[0]
		if wait := time.Until(next.due); wait > 0 {
			e.timer.Reset(wait)
			return
		}
		e.Link.Send(next.to, next.frame)
		next.frame.Release()
		e.queue = e.queue[1:]
	}
	e.emptied.Raise()
}

// Close drops the frames that are held back, and stops their timer. It leaves the link below open.
func (e *Emulated) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	if e.timer != nil {
		e.timer.Stop()
	}
	for _, held := range e.queue {
		held.frame.Release()
	}
	e.queue = nil
	e.emptied.Raise()
}

// Flush implements Link.Flush.
func (e *Emulated) Flush(ctx context.Context) error {
	err := e.emptied.Until(ctx, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return len(e.queue) == 0
	})
	if err != nil {
		return err
	}
	return e.Link.Flush(ctx)
}
