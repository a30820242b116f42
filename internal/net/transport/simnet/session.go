package simnet

import (
	"math/rand/v2"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// session is what a node keeps about one peer. It outlives connections. All its methods need the world's lock.
type session struct {
	*endpoint
	world   *World
	peer    int
	machine int // the peer's
	// Each session draws its own delays, so that they do not depend on the order in which goroutines run.
	random *rand.Rand

	// A token names a numbering of frames. It is new after a restart, and after frames are dropped.
	token, peerToken int
	queue            []*wire.Frame // not yet acknowledged
	acknowledged     int           // frames that have left the queue
	received         int

	connection  *connection // nil while not connected
	lastArrival time.Time   // of the frames sent on this connection
	silence     int         // ticks for which the link has been needed and down

	wanted, dialling, lost bool
}

func newSession(e *endpoint, peer int) *session {
	w := e.process.world
	return &session{
		endpoint: e, world: w, peer: peer, machine: e.process.Places[peer].Machine,
		random: rng.New(w.options.Seed, "simulated link", e.id, peer), token: w.newToken(),
	}
}

func (s *session) connected() bool { return s.connection != nil }

// needed reports whether this end has a use for the link.
func (s *session) needed() bool { return s.wanted || len(s.queue) > 0 }

func (s *session) want(verdict transport.Verdict) {
	if s.wanted {
		return
	}
	s.wanted = true
	s.dial(s.latency())
	if verdict == transport.Gone && !s.connected() {
		s.lose()
	}
}

func (s *session) send(f *wire.Frame) {
	if s.lost {
		return
	}
	s.queue = append(s.queue, f.Hold())
	if s.connected() {
		s.transmit(f)
	} else {
		s.dial(s.latency())
	}
}

// acknowledge takes the peer's count of frames received. A count that was overtaken by a later one does nothing.
func (s *session) acknowledge(count int) {
	for s.acknowledged < count {
		s.queue[0].Release()
		s.queue = s.queue[1:]
		s.acknowledged++
	}
	s.changed.Raise()
}

// lose gives the peer up until it connects again.
func (s *session) lose() {
	if s.lost {
		return
	}
	s.acknowledge(s.acknowledged + len(s.queue)) // which drops the queue
	s.lost = true
	s.token = s.world.newToken()
	s.mailbox.Put(transport.Event{Kind: transport.Lost, From: s.peer})
}

func (s *session) tick(verdict transport.Verdict) {
	switch {
	case s.connected():
		s.beat()
	case s.needed() && verdict == transport.Gone:
		s.lose()
	case !s.needed() || !s.process.watching || verdict == transport.Awaited:
		s.silence = 0
	default:
		s.silence++
		if s.silence > ticksPerTimeout {
			s.lose()
		}
	}
}

// beat stands for the bytes that come over a working connection in one tick.
func (s *session) beat() {
	other := s.connection.other(s)
	s.process.contacts[s.machine].heard++
	if s.received < other.acknowledged+len(other.queue) {
		s.process.moved++ // a frame is on its way
	}
	if !s.needed() && !other.needed() && s.crowded() {
		s.disconnect()
	}
}

func (s *session) latency() time.Duration { return around(s.random, s.world.options.Latency) }
