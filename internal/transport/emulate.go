package transport

import (
	"context"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/wire"
)

// Emulate returns a link that holds frames back as a slower network would. They leave one
// after another through an uplink of bitsPerSecond (0: unlimited), and then take latency to
// arrive. The transport's own heartbeats are not delayed, so a slow link is never a lost one.
func Emulate(link Link, latency time.Duration, bitsPerSecond float64) Link {
	if latency == 0 && bitsPerSecond == 0 {
		return link
	}
	return &emulated{Link: link, latency: latency, bitsPerSecond: bitsPerSecond, emptied: NewSignal()}
}

type emulated struct {
	Link
	latency       time.Duration
	bitsPerSecond float64

	mu        sync.Mutex
	busyUntil time.Time
	queue     []delayed
	emptied   Signal
}

type delayed struct {
	due   time.Time
	to    int
	frame *wire.Frame
}

func (e *emulated) Send(to int, f *wire.Frame) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if now := time.Now(); e.busyUntil.Before(now) {
		e.busyUntil = now
	}
	if e.bitsPerSecond > 0 {
		e.busyUntil = e.busyUntil.Add(time.Duration(8 * float64(f.Size()) / e.bitsPerSecond * float64(time.Second)))
	}
	if e.queue = append(e.queue, delayed{e.busyUntil.Add(e.latency), to, f.Hold()}); len(e.queue) == 1 {
		time.AfterFunc(time.Until(e.queue[0].due), e.deliver)
	}
}

func (e *emulated) deliver() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for ; len(e.queue) > 0; e.queue = e.queue[1:] {
		next := e.queue[0]
		if wait := time.Until(next.due); wait > 0 {
			time.AfterFunc(wait, e.deliver)
			return
		}
		e.Link.Send(next.to, next.frame)
		next.frame.Release()
	}
	e.emptied.Raise()
}

func (e *emulated) Flush(ctx context.Context) error {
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
