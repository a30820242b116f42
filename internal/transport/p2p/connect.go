package p2p

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/starling-learn/starling/internal/transport"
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
			if err = s.shakeHands(stream); err == nil {
				s.serve(ctx, stream)
				pause = firstPause
				continue
			}
			_ = stream.Reset()
		}
		s.failed(ctx, err, pause)
		pause = min(2*pause, lastPause, s.network.options.Timeout/ticksPerTimeout)
	}
}

func (s *session) keepRunning() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running = s.needed() || s.called || len(s.incoming) > 0; !s.running {
		s.setActive(s, false)
	}
	s.called = false
	return s.running
}

var errNotCalled = errors.New("it has not dialled")

// patience is how long one try at connecting may take. It leaves time for another before the timeout.
func (s *session) patience() time.Duration { return s.network.options.Timeout / 2 }

func (s *session) connect(ctx context.Context, pause time.Duration) (network.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, s.patience())
	defer cancel()
	if s.id < s.peer {
		return s.open(ctx, s.peer, linkProtocol)
	}
	var again <-chan time.Time
	if s.network.options.IdleLinks > 0 && len(s.incoming) == 0 {
		knock, err := s.open(ctx, s.peer, knockProtocol)
		if err != nil {
			return nil, err
		}
		_ = knock.Close()
		again = time.After(20 * pause)
	}
	select {
	case stream := <-s.incoming:
		return stream, nil
	case <-again:
	case <-ctx.Done():
	}
	return nil, errNotCalled
}

func (s *session) failed(ctx context.Context, err error, pause time.Duration) {
	s.mu.Lock()
	s.lastError = err
	s.mu.Unlock()
	if errors.Is(err, errNotCalled) {
		return
	}
	if timedOut(err) {
		s.hangUp(s.peer) // libp2p would keep opening streams on the dead connection
	}
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}

func timedOut(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout() || errors.Is(err, context.DeadlineExceeded)
}

// greeting is what each end sends first on a stream.
type greeting struct {
	Token     uint64 // of the frames that I send
	PeerToken uint64 // of the frames that I last received,
	Received  uint64 // and how many of those
}

// shakeHands agrees where each direction's frames go on from.
func (s *session) shakeHands(stream network.Stream) error {
	s.mu.Lock()
	mine, theirs := greeting{s.token, s.peerToken, uint64(s.received)}, greeting{}
	s.mu.Unlock()
	_ = stream.SetDeadline(time.Now().Add(s.patience()))
	if err := binary.Write(stream, binary.LittleEndian, mine); err != nil {
		return err
	}
	if err := binary.Read(stream, binary.LittleEndian, &theirs); err != nil {
		return err
	}
	_ = stream.SetDeadline(time.Time{})

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token != mine.Token || len(s.incoming) > 0 {
		return errors.New("the stream was overtaken")
	}
	if theirs.PeerToken != s.token {
		s.acknowledged = 0 // the peer counts from the head of the queue
	} else if err := s.acknowledge(int(theirs.Received)); err != nil {
		s.lose()
		return err
	}
	if s.lost || theirs.Token != s.peerToken {
		s.Put(transport.Event{Kind: transport.Joined, From: s.peer})
	}
	if theirs.Token != s.peerToken {
		s.peerToken, s.received = theirs.Token, 0
	}
	s.stream, s.lost, s.called, s.peerIdle, s.beatDue, s.lastError = stream, false, false, false, true, nil
	s.silence.reset()
	s.changed.Raise()
	return nil
}
