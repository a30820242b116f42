package transport

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/net/wire"
)

// Emulated is a link that holds frames back in real time, as its Line says. The
// transport's own heartbeats are not delayed, so a slow link is never a lost one.
type Emulated struct {
	Link
	line  *Line // nil if nothing is held back
	began time.Time

	mu      sync.Mutex
	queue   []delayed   // in order of due
	timer   *time.Timer // runs until the head of the queue is due
	closed  bool
	emptied Signal
}

// delayed is a frame that is held back.
type delayed struct {
	due   time.Time
	to    int
	frame *wire.Frame
}

// Emulate slows a link down, unless the line is nil. Close the result when its node has ended.
func Emulate(link Link, line *Line) *Emulated {
	return &Emulated{Link: link, line: line, began: time.Now(), emptied: NewSignal()}
}

// Send implements Link.Send.
func (e *Emulated) Send(to int, f *wire.Frame) {
	if e.line == nil {
		e.Link.Send(to, f)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	due := e.began.Add(e.line.Carry(time.Since(e.began), to, f))
	at := sort.Search(len(e.queue), func(i int) bool { return e.queue[i].due.After(due) })
	e.queue = slices.Insert(e.queue, at, delayed{due, to, f.Hold()})
	switch {
	case e.timer == nil:
		e.timer = time.AfterFunc(time.Until(due), e.deliver)
	case at == 0:
		e.timer.Reset(time.Until(due))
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
