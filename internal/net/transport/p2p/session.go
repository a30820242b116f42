package p2p

import (
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

const (
	// These bound what is kept for a peer. One that lets more pile up counts as lost.
	maxQueue      = 8192
	maxQueueBytes = 512 << 20 // besides the largest frame that there can be
)

// session is the state that a node keeps about one peer. It outlives connections.
// While it is active a goroutine runs it; otherwise it is only these few numbers.
type session struct {
	*endpoint
	peer     int
	machine  int // the peer's
	wake     transport.Signal
	incoming chan pipe
	meter    meter
	blocked  atomic.Bool // the reader waits for our own node, so silence means nothing
	// decoder keeps a frame that a connection broke off. Only run uses it, or the reader while run waits.
	decoder wire.Decoder

	mu sync.Mutex
	// A token names a numbering of frames. It is new after a restart, and after frames are dropped.
	token, peerToken uint64
	queue            []*wire.Frame // not yet acknowledged
	queuedBytes      int
	acknowledged     int // frames that have left the queue
	received         int
	inReceipt        int  // the last count of frames received that went into a receipt
	stream           pipe // nil while not connected
	lastError        error
	silence          silence

	running  bool // a goroutine runs the session
	wanted   bool // the node has named the peer in Use
	called   bool // one try at connecting is owed, even if the link is not needed by then
	lost     bool // the node has been told so, and the peer has not connected since
	beatDue  bool // a heartbeat is to be written
	peerIdle bool // the peer's last heartbeat said that it has no use for the link
}

func newSession(e *endpoint, peer int) *session {
	s := &session{
		endpoint: e, peer: peer, machine: e.network.options.Places[peer].Machine, token: newToken(),
		wake: transport.NewSignal(), incoming: make(chan pipe, 1),
	}
	s.meter.machine = e.network.machines[s.machine]
	s.meter.moved = &e.network.moved
	s.meter.paused.Store(true)
	return s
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
	s.silence.reset()
	s.setActive(s, true)
	s.network.spawn(s.run)
}

// want records whether the node has named the peer in Use.
func (s *session) want(wanted bool) {
	gone := wanted && s.network.judge(s.machine) == transport.Gone
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wanted == wanted {
		return
	}
	s.wanted = wanted
	s.beatDue = true
	if !wanted {
		s.wake.Raise()
		return
	}
	s.called = s.stream == nil // so that even a short need gets one try at connecting
	s.activate()
	if gone && s.stream == nil {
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
		s.queue = append(s.queue, f.Hold())
		s.queuedBytes += len(f.Payload)
		s.activate()
	}
}

// offer takes a stream that the peer opened. It replaces any earlier one.
func (s *session) offer(stream pipe) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case stale := <-s.incoming:
		s.abandon(stale)
	default:
	}
	s.incoming <- stream
	s.disconnect()
	s.activate()
}

// knocked takes the peer's request that this end open the stream.
func (s *session) knocked() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.called = s.stream == nil
	s.activate()
}

// disconnect ends the current stream, if any. The caller holds the lock.
func (s *session) disconnect() {
	if s.stream == nil {
		return
	}
	s.abandon(s.stream)
	s.stream = nil
	s.meter.paused.Store(true)
	s.wake.Raise()
}

// abandon ends a stream without waiting, so it may be called with the lock held.
func (s *session) abandon(stream pipe) { s.network.spawn(stream.abort) }

// lose gives the peer up until it connects again. The caller holds the lock.
func (s *session) lose() {
	if s.lost {
		return
	}
	s.disconnect()
	s.release(len(s.queue))
	s.lost = true
	s.token = newToken()
	s.acknowledged = 0
	s.Put(transport.Event{Kind: transport.Lost, From: s.peer})
}

// release takes so many frames off the head of the queue.
func (s *session) release(frames int) {
	for _, f := range s.queue[:frames] {
		s.queuedBytes -= len(f.Payload)
		f.Release()
	}
	s.queue = append(s.queue[:0], s.queue[frames:]...)
	s.acknowledged += frames
	if len(s.queue) == 0 {
		s.changed.Raise()
	}
}

// acknowledge takes the peer's count of frames received. An old count does no harm:
// the link and the mesh overtake each other. The caller holds the lock.
func (s *session) acknowledge(count int) error {
	if count > s.acknowledged+len(s.queue) {
		return errNotSent
	}
	if count > s.acknowledged {
		s.release(count - s.acknowledged)
	}
	return nil
}

var errNotSent = errors.New("the peer acknowledged what was not sent")

// tick sends a heartbeat, and acts on the peer's silence.
func (s *session) tick(verdict transport.Verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.blocked.Load() || s.stream != nil && s.network.carrier.watchesPipes() {
		s.silence.reset()
	}
	var frames int64
	if s.machine != s.network.options.Machine { // within a machine there is no slow link to crowd
		frames = s.meter.machine.frames()
	}
	s.silence.tick(s.meter.read.Load(), frames)
	if s.stream != nil {
		s.beatDue = true
		s.wake.Raise()
		if s.silence.stalled() {
			s.disconnect()
		}
	}
	switch {
	case verdict == transport.Gone && s.stream == nil && s.needed():
		s.lose()
	case verdict == transport.Awaited, !s.network.watching.Load() && s.stream == nil:
		s.silence.peer = 0
	case s.silence.timedOut() && s.needed():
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
	return ": " + explain(s.lastError).Error()
}
