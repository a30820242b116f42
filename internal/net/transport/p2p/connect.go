package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

const (
	firstPause = 5 * time.Millisecond
	lastPause  = time.Second
)

// run connects and serves for as long as either end needs the link.
func (s *session) run() {
	ctx := s.network.ctx
	select {
	case <-s.started:
	case <-ctx.Done():
	}
	for pause := firstPause; ctx.Err() == nil && s.keepRunning(); {
		stream, err := s.connect(ctx, pause)
		if err == nil {
			err = s.serve(ctx, stream)
		}
		if err == nil {
			pause = firstPause
			continue
		}
		s.failed(ctx, err, pause)
		pause = min(2*pause, lastPause, s.network.options.tick())
	}
}

// keepRunning reports whether run is to go on. It decides under the lock, so activate never misses an ending run.
func (s *session) keepRunning() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = s.needed() || s.called || len(s.incoming) > 0
	s.called = false
	if !s.running {
		s.setActive(s, false)
	}
	if s.lost {
		s.decoder.Reset() // the rest may never come
	}
	return s.running
}

var errNotCalled = errors.New("it has not dialled")

// connect opens a stream, or waits a while for the peer to.
func (s *session) connect(ctx context.Context, pause time.Duration) (pipe, error) {
	if s.id < s.peer {
		return s.network.carrier.openLink(ctx, s.id, s.peer)
	}
	wait := s.network.options.Timeout / 2
	if s.network.options.IdleLinks > 0 && len(s.incoming) == 0 {
		if err := s.network.carrier.knock(ctx, s.id, s.peer); err != nil {
			return nil, err
		}
		wait = min(wait, 20*pause)
	}
	select {
	case stream := <-s.incoming:
		return stream, nil
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return nil, errNotCalled
}

// failed notes why a try at connecting has failed, and pauses, unless the try was itself a wait.
func (s *session) failed(ctx context.Context, err error, pause time.Duration) {
	s.mu.Lock()
	s.lastError = err
	s.mu.Unlock()
	if errors.Is(err, errNotCalled) {
		return
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}

// greeting is what each end sends first on a stream.
type greeting struct {
	Token     uint64 // of the frames that I send
	PeerToken uint64 // of the frames that I last received,
	Received  uint64 // how many of those,
	Partial   uint64 // and how many bytes of the next one's payload
}

// swapGreetings writes while it reads, since a pipe in memory holds no bytes that are not being read.
func swapGreetings(stream pipe, mine greeting, timeout time.Duration) (theirs greeting, err error) {
	_ = stream.SetDeadline(time.Now().Add(timeout))
	written := make(chan error, 1)
	go func() { written <- binary.Write(stream, binary.LittleEndian, mine) }()
	err = binary.Read(stream, binary.LittleEndian, &theirs)
	if err == nil {
		err = <-written
	}
	_ = stream.SetDeadline(time.Time{})
	return theirs, err
}

// shakeHands agrees where each direction's frames go on from. It returns the stream's writer.
func (s *session) shakeHands(stream pipe) (*writer, error) {
	s.mu.Lock()
	mine := greeting{s.token, s.peerToken, uint64(s.received), uint64(s.decoder.Partial())}
	s.mu.Unlock()
	theirs, err := swapGreetings(stream, mine, s.network.options.dialTimeout())
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token != mine.Token || len(s.incoming) > 0 {
		return nil, errors.New("the stream was overtaken")
	}
	w := &writer{stream: stream}
	if err := s.resume(w, theirs); err != nil {
		s.lose()
		return nil, err
	}
	if s.lost || theirs.Token != s.peerToken {
		s.Put(transport.Event{Kind: transport.Joined, From: s.peer})
	}
	if theirs.Token != s.peerToken {
		s.peerToken = theirs.Token
		s.received = 0
		s.inReceipt = 0
		s.decoder.Reset()
	}
	s.adopt(stream)
	return w, nil
}

// resume sets a writer to go on from what the peer has. The caller holds the lock.
func (s *session) resume(w *writer, theirs greeting) error {
	if theirs.PeerToken != s.token {
		s.acknowledged = 0 // the peer counts from the head of the queue
		return nil
	}
	if int(theirs.Received) < s.acknowledged {
		return errors.New("the peer has forgotten frames that it acknowledged")
	}
	if err := s.acknowledge(int(theirs.Received)); err != nil || theirs.Partial == 0 {
		return err
	}
	if len(s.queue) == 0 || theirs.Partial >= uint64(len(s.queue[0].Payload)) {
		return errNotSent
	}
	w.cut = s.queue[0].Hold()
	w.cutAt = int(theirs.Partial)
	w.written = s.acknowledged + 1
	return nil
}

// adopt makes a stream the current one. The caller holds the lock.
func (s *session) adopt(stream pipe) {
	s.stream = stream
	s.lastError = nil
	s.lost = false
	s.called = false
	s.peerIdle = false
	s.beatDue = true
	s.meter.paused.Store(false)
	s.silence.reset()
	s.changed.Raise()
}
