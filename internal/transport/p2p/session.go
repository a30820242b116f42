package p2p

import (
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/starling-learn/starling/internal/transport"
	"github.com/starling-learn/starling/internal/wire"
)

const (
	ticksPerTimeout = 8
	// redialTicks of silence make a session try a new connection, in case only the old one is dead.
	redialTicks = 5
	// These bound what is kept for a peer. One that lets more pile up counts as lost.
	maxQueue      = 8192
	maxQueueBytes = 512 << 20 // besides the largest frame that there can be
)

// session is the state that a node keeps about one peer. It outlives connections.
// While it is active a goroutine runs it; otherwise it is only these few numbers.
type session struct {
	*endpoint
	peer     int
	wake     transport.Signal
	incoming chan network.Stream
	silence  atomic.Int32 // ticks since the last byte came
	blocked  atomic.Bool  // the reader waits for our own node, so silence means nothing

	mu sync.Mutex
	// A token names a numbering of frames. It is new after a restart, and after frames are dropped.
	token, peerToken uint64
	queue            []*wire.Frame // not yet acknowledged
	queuedBytes      int
	acknowledged     int // frames that have left the queue
	received         int
	stream           network.Stream // nil while not connected
	lastError        error

	running, wanted, called, lost bool
	beatDue, peerIdle             bool
}

func newSession(e *endpoint, peer int) *session {
	return &session{endpoint: e, peer: peer, token: newToken(), wake: transport.NewSignal(), incoming: make(chan network.Stream, 1)}
}

func newToken() uint64 { return rand.Uint64() | 1 }

// needed reports whether this end has a use for the link. The caller holds the lock.
func (s *session) needed() bool { return s.wanted || len(s.queue) > 0 }

// activate makes sure that the session runs, and looks at its state. The caller holds the lock.
func (s *session) activate() {
	s.wake.Raise()
	if s.running {
		return
	}
	s.running = true
	s.silence.Store(0)
	s.setActive(s, true)
	s.network.spawn(s.run)
}

func (s *session) want(wanted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted == wanted {
		return
	}
	s.wanted, s.beatDue = wanted, true
	if !wanted {
		s.wake.Raise()
		return
	}
	s.called = s.stream == nil // so that even a short need gets one try at connecting
	s.activate()
	if o := s.network.options; s.stream == nil && o.Gone != nil && o.Gone(o.Places[s.peer].Machine) {
		s.lose()
	}
}

func (s *session) send(f *wire.Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) >= maxQueue || s.queuedBytes > maxQueueBytes+s.network.options.MaxPayload {
		s.lose()
	}
	if !s.lost {
		s.queue, s.queuedBytes = append(s.queue, f.Hold()), s.queuedBytes+len(f.Payload)
		s.activate()
	}
}

// offer takes a stream that the peer opened. It replaces any earlier one.
func (s *session) offer(stream network.Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case stale := <-s.incoming:
		_ = stale.Reset()
	default:
	}
	s.incoming <- stream
	s.disconnect()
	s.activate()
}

func (s *session) knocked(stream network.Stream) {
	_ = stream.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.called = s.stream == nil
	s.activate()
}

// disconnect ends the current stream, if any. The caller holds the lock.
func (s *session) disconnect() {
	if stream := s.stream; stream != nil {
		s.stream = nil
		s.network.spawn(func() { _ = stream.Reset() }) // this can block on a connection that is stuck
		s.wake.Raise()
	}
}

// lose gives the peer up until it connects again. The caller holds the lock.
func (s *session) lose() {
	if s.lost {
		return
	}
	s.disconnect()
	s.release(len(s.queue))
	s.lost, s.token, s.acknowledged = true, newToken(), 0
	s.Put(transport.Event{Kind: transport.Lost, From: s.peer})
}

func (s *session) release(frames int) {
	for _, f := range s.queue[:frames] {
		s.queuedBytes -= len(f.Payload)
		f.Release()
	}
	s.queue = append(s.queue[:0], s.queue[frames:]...)
	if s.acknowledged += frames; len(s.queue) == 0 {
		s.changed.Raise()
	}
}

// acknowledge takes the peer's count of frames received. The caller holds the lock.
func (s *session) acknowledge(count int) error {
	if count < s.acknowledged || count > s.acknowledged+len(s.queue) {
		return errors.New("the peer acknowledged frames that were not sent")
	}
	s.release(count - s.acknowledged)
	return nil
}

func (s *session) tick() {
	if s.blocked.Load() {
		s.silence.Store(0)
	}
	silence := s.silence.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.beatDue = true; s.stream != nil {
		s.wake.Raise()
	}
	if silence >= redialTicks && s.stream != nil {
		s.disconnect()
		s.network.spawn(func() { s.hangUp(s.peer) })
	}
	if !s.network.watching.Load() && s.stream == nil {
		s.silence.Store(0)
	} else if silence > ticksPerTimeout && s.needed() {
		s.lose()
	}
}

// trouble says why the session is not connected, to end a sentence.
func (s *session) trouble() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastError == nil {
		return ""
	}
	return ": " + Explain(s.lastError)
}
