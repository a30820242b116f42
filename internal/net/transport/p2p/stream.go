package p2p

import (
	"bufio"
	"context"
	"errors"
	"sync"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// serve carries frames both ways until the stream ends. It fails only if the handshake does.
// The reader always runs: two peers that both wrote before they read would fill the window and wait for ever.
func (s *session) serve(ctx context.Context, stream pipe) error {
	w, err := s.shakeHands(stream)
	if err != nil {
		stream.abort()
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		s.read(ctx, stream)
		s.drop(stream)
	})
	idle := s.write(ctx, w)
	cancel()
	s.drop(stream)
	stream.abort() // before the next dial, which would be given the same connection
	if idle {
		s.network.carrier.hangUp(s.id, s.peer)
	}
	reader.Wait()
	return nil
}

// drop disconnects, unless the stream has been replaced already.
func (s *session) drop(stream pipe) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stream == stream {
		s.disconnect()
	}
}

// writer is how far the current stream has got.
type writer struct {
	stream   pipe
	written  int // frames, counted like the session's acknowledged
	reported int // the last count of frames received that the peer was told
	wasIdle  bool

	cut   *wire.Frame // the frame that the last stream broke off, held; or nil
	cutAt int         // how much of its payload the peer has
}

// finishCut sends the rest of a payload, which the peer expects before anything else.
func (w *writer) finishCut() error {
	if w.cut == nil {
		return nil
	}
	defer w.cut.Release()
	_, err := w.stream.Write(w.cut.Payload[w.cutAt:])
	return err
}

// write reports whether it ended because nobody needs the link.
func (s *session) write(ctx context.Context, w *writer) (idle bool) {
	if w.finishCut() != nil {
		return false
	}
	out := bufio.NewWriterSize(w.stream, 1024)
	for {
		f, open, idle := s.next(w)
		if !open {
			return idle
		}
		if f != nil {
			err := wire.Write(out, f)
			f.Release()
			if err != nil {
				return false
			}
			continue
		}
		if out.Flush() != nil {
			return false
		}
		select {
		case <-s.wake:
		case <-ctx.Done():
			return false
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
		s.beatDue = false
		w.reported = s.received
		w.wasIdle = idle
		return wire.New(beat, 0), true, idle
	}
	w.written = max(w.written, s.acknowledged)
	if unsent := s.queue[w.written-s.acknowledged:]; len(unsent) > 0 {
		w.written++
		return unsent[0].Hold(), true, idle
	}
	limit := s.network.options.IdleLinks
	surplus := idle && s.peerIdle && limit > 0 && s.activeCount() > limit
	return nil, !surplus, idle
}

func (s *session) read(ctx context.Context, stream pipe) {
	in := bufio.NewReaderSize(stream, 1024)
	for {
		s.blocked.Store(true)
		err := s.WaitForRoom(ctx, 64+8*s.activeCount())
		s.blocked.Store(false)
		if err != nil {
			return
		}
		f, err := s.network.copies.read(&s.decoder, in, s.peer, s.network.options.MaxPayload)
		garbled := errors.Is(err, wire.ErrGarbled)
		if err != nil && !garbled && !errors.Is(err, wire.ErrOversized) {
			return // the rest of a frame that was cut off comes on the next stream
		}
		if !s.take(f, err) || garbled {
			return
		}
	}
}

// take handles a frame, or the reason that one was rejected. It reports whether to read on.
// The stream may have been given up by now, but the next one's handshake waits for its reader.
func (s *session) take(f *wire.Frame, rejected error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f != nil {
		defer f.Release()
	}
	switch {
	case s.lost:
		return false
	case rejected != nil:
		s.received++ // or it would be sent again
		s.Put(transport.Event{Kind: transport.Rejected, From: s.peer, Err: rejected})
	case f.Kind == wire.Beat || f.Kind == wire.IdleBeat:
		s.peerIdle = f.Kind == wire.IdleBeat
		if s.acknowledge(f.Round) != nil {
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
