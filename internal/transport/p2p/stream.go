package p2p

import (
	"bufio"
	"context"
	"errors"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/starling-learn/starling/internal/transport"
	"github.com/starling-learn/starling/internal/wire"
)

// serve carries frames both ways until the stream ends. The reader always runs: two peers
// that both wrote before they read would fill the window and wait for ever.
func (s *session) serve(ctx context.Context, stream network.Stream) {
	ctx, cancel := context.WithCancel(ctx)
	readerDone := make(chan struct{})
	go func() {
		defer close(readerDone)
		defer s.drop(stream)
		s.read(ctx, stream)
	}()
	idle := s.write(ctx, stream)
	cancel()
	s.drop(stream)
	_ = stream.Reset()
	if idle && !s.network.betweenLeaders(s.id, s.peer) {
		s.hangUp(s.peer)
	}
	<-readerDone
}

// drop disconnects, unless the stream has been replaced already.
func (s *session) drop(stream network.Stream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream == stream {
		s.disconnect()
	}
}

// writer is how far the current stream has got.
type writer struct {
	stream   network.Stream
	written  int // frames, counted like the session's acknowledged
	reported int // the last count of frames received that the peer was told
	wasIdle  bool
}

// write reports whether it ended because nobody needs the link.
func (s *session) write(ctx context.Context, stream network.Stream) (idle bool) {
	w, out := writer{stream: stream}, bufio.NewWriterSize(stream, 1024)
	for {
		f, open, idle := s.next(&w)
		switch {
		case !open:
			return idle
		case f != nil:
			err := wire.Write(out, f)
			if f.Release(); err != nil {
				return false
			}
		case out.Flush() != nil:
			return false
		default:
			select {
			case <-s.wake:
			case <-ctx.Done():
				return false
			}
		}
	}
}

// next returns the frame to write now, held, if there is one.
func (s *session) next(w *writer) (f *wire.Frame, open, idle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream != w.stream {
		return nil, false, false
	}
	idle = !s.needed()
	if s.beatDue || s.received != w.reported || idle != w.wasIdle {
		beat := wire.Header{Kind: wire.Beat, Round: s.received}
		if idle {
			beat.Kind = wire.IdleBeat
		}
		s.beatDue, w.reported, w.wasIdle = false, s.received, idle
		return wire.New(beat, 0), true, idle
	}
	if w.written = max(w.written, s.acknowledged); w.written < s.acknowledged+len(s.queue) {
		w.written++
		return s.queue[w.written-1-s.acknowledged].Hold(), true, idle
	}
	limit := s.network.options.IdleLinks
	return nil, !idle || !s.peerIdle || limit == 0 || s.activeCount() <= limit, idle
}

func (s *session) read(ctx context.Context, stream network.Stream) {
	in := bufio.NewReaderSize(stream, 1024)
	for {
		s.blocked.Store(true)
		full := s.WaitForRoom(ctx, 64+8*s.activeCount())
		if s.blocked.Store(false); full != nil {
			return
		}
		f, err := s.network.copies.read(in, s.peer, s.network.options.MaxPayload)
		garbled := errors.Is(err, wire.ErrGarbled)
		if err != nil && !garbled && !errors.Is(err, wire.ErrOversized) {
			return // a frame that was cut off is sent again on the next stream
		}
		if !s.take(stream, f, err) || garbled {
			return
		}
	}
}

// take handles a frame, or the reason that one was rejected. It reports whether to read on.
func (s *session) take(stream network.Stream, f *wire.Frame, rejected error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f != nil {
		defer f.Release()
	}
	switch {
	case s.stream != stream:
		return false
	case rejected != nil:
		s.received++ // or it would be sent again
		s.Put(transport.Event{Kind: transport.Rejected, From: s.peer, Err: rejected})
	case f.Kind == wire.Beat || f.Kind == wire.IdleBeat:
		if s.peerIdle = f.Kind == wire.IdleBeat; s.acknowledge(f.Round) != nil {
			return false
		}
		if s.needed() {
			return true // the writer has nothing new to do
		}
	default:
		s.received++
		s.network.moved.Add(1)
		s.Put(transport.Event{From: s.peer, Frame: f.Hold()})
	}
	s.wake.Raise()
	return true
}
