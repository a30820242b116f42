package transport

import (
	"context"
	"slices"
	"sync"
)

// Mailbox is a node's queue of events. It never refuses one: whoever fills it from the
// network calls WaitForRoom first.
type Mailbox struct {
	mu      sync.Mutex
	events  []Event
	head    int
	arrived Signal
	drained chan struct{} // closed at the next Receive; nil while nobody waits for room
}

// NewMailbox returns an empty mailbox.
func NewMailbox() *Mailbox { return &Mailbox{arrived: NewSignal()} }

// Put adds an event.
func (m *Mailbox) Put(e Event) {
	m.mu.Lock()
	if m.head > len(m.events)/2 {
		m.events = slices.Delete(m.events, 0, m.head)
		m.head = 0
	}
	m.events = append(m.events, e)
	m.mu.Unlock()
	m.arrived.Raise()
}

// Receive implements Link.Receive.
func (m *Mailbox) Receive(ctx context.Context) (e Event, err error) {
	err = m.arrived.Until(ctx, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.head == len(m.events) {
			return false
		}
		e = m.events[m.head]
		m.events[m.head] = Event{}
		m.head++
		if m.drained != nil {
			close(m.drained)
			m.drained = nil
		}
		return true
	})
	return e, err
}

// WaitForRoom waits until fewer than limit events are queued.
func (m *Mailbox) WaitForRoom(ctx context.Context, limit int) error {
	for {
		m.mu.Lock()
		if len(m.events)-m.head < limit {
			m.mu.Unlock()
			return nil
		}
		if m.drained == nil {
			m.drained = make(chan struct{})
		}
		drained := m.drained
		m.mu.Unlock()
		select {
		case <-drained:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Signal wakes one goroutine that waits for a condition.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise makes the waiter look again. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Until waits for done to return true, trying at once and after each Raise.
func (s Signal) Until(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-s:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
