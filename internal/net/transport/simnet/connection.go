package simnet

import (
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// connection joins two sessions. Both ends see it come and go at the same moment, and what is
// on its way when it goes never arrives. Everything in this file needs the world's lock.
type connection struct{ a, b *session }

func (c *connection) other(s *session) *session {
	if s == c.a {
		return c.b
	}
	return c.a
}

// dial tries to connect after a delay, and then again for as long as this end needs the link.
func (s *session) dial(delay time.Duration) {
	// As in p2p, the node with the higher id can ask for a link only where peers change.
	mayDial := s.id < s.peer || s.process.IdleLinks > 0
	if !mayDial || s.dialling || s.connected() || s.process.ended {
		return
	}
	s.dialling = true
	s.world.after(delay, func() {
		s.dialling = false
		if s.connected() {
			return
		}
		remote := s.world.processes[s.machine]
		if remote != nil && s.world.canLink(s.process, remote) && remote.Linked(s.peer, s.id) {
			connect(s, remote.endpoints[s.peer].session(s.id))
		} else {
			s.redial()
		}
	})
}

// redial pauses for about a tick. Each link has its own pause, so they come back one by one, and after the mesh.
func (s *session) redial() {
	if s.needed() {
		s.dial(around(s.random, s.process.Timeout/ticksPerTimeout))
	}
}

func connect(a, b *session) {
	c := &connection{a, b}
	a.greet(b)
	b.greet(a)
	a.open(c)
	b.open(c)
}

// greet settles where the frames from other to s go on from.
func (s *session) greet(other *session) {
	renumbered := s.peerToken != other.token
	if renumbered {
		// s counts from the head of the queue, so a restarted process gets what the last one did not acknowledge.
		s.peerToken = other.token
		s.received = 0
		other.acknowledged = 0
	}
	other.acknowledge(s.received)
	if renumbered || s.lost {
		s.mailbox.Put(transport.Event{Kind: transport.Joined, From: s.peer})
	}
}

func (s *session) open(c *connection) {
	s.connection = c
	s.lost = false
	s.silence = 0
	s.lastArrival = time.Now()
	s.process.contacts[s.machine].heard++
	for _, f := range s.queue {
		s.transmit(f)
	}
	s.changed.Raise()
}

func (s *session) disconnect() {
	for _, end := range []*session{s, s.connection.other(s)} {
		end.connection = nil
		end.redial()
	}
}

// transmit puts a frame of the queue on the wire.
func (s *session) transmit(f *wire.Frame) {
	delay := s.latency()
	if f.Kind.Counted() {
		delay += around(s.random, s.world.options.Transfer)
	}
	delay = max(delay, time.Until(s.lastArrival))
	s.lastArrival = time.Now().Add(delay)
	c := s.connection
	s.world.after(delay, func() {
		if s.connection == c {
			// Timers fire in any order, so each brings whichever frame is next.
			receiver := c.other(s)
			receiver.take(s.queue[receiver.received-s.acknowledged])
		}
	})
}

// take hands a frame to the node, and sends the acknowledgement.
func (s *session) take(f *wire.Frame) {
	s.received++
	s.process.moved++
	s.process.contacts[s.machine].heard++
	s.mailbox.Put(transport.Event{Kind: transport.Received, From: s.peer, Frame: f.Hold()})
	c := s.connection
	count := s.received
	s.world.after(s.latency(), func() {
		if s.connection == c {
			c.other(s).acknowledge(count)
		}
	})
}
