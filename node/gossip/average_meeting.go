package gossip

import (
	"context"
	"sync"
)

// meetings is a barrier that a fixed number of parties pass again and again, until one of them calls it off.
type meetings struct {
	parties int

	mu        sync.Mutex
	current   *meeting // nil while nobody waits
	calledOff bool
}

// meeting is one passage of the barrier.
type meeting struct {
	// over ends when the last party has come, or the meeting is called off. Only then may held be read.
	over context.Context
	held bool

	end     context.CancelFunc
	arrived int
}

// arrive joins the current meeting, without waiting. The last party to come does the business before the meeting is over.
func (m *meetings) arrive(business func()) *meeting {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current == nil {
		m.current = new(meeting)
		m.current.over, m.current.end = context.WithCancel(context.Background())
	}
	joined := m.current
	joined.arrived++
	switch {
	case m.calledOff:
		m.adjourn()
	case joined.arrived == m.parties:
		business()
		joined.held = true
		m.adjourn()
	}
	return joined
}

// callOff ends the current meeting and all later ones. Once it has returned, no business is under way or will be.
func (m *meetings) callOff() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calledOff = true
	if m.current != nil {
		m.adjourn()
	}
}

func (m *meetings) adjourn() {
	m.current.end()
	m.current = nil
}
