package p2p

import "time"

const (
	ticksPerTimeout = 8
	// redialTicks of silence show that a new connection is worth a try, in case only the old one is dead.
	redialTicks = 5
	// starvedTicks take their place while other connections to the machine carry frames.
	starvedTicks = 4 * ticksPerTimeout
)

func (o Options) tick() time.Duration { return o.Timeout / ticksPerTimeout }

// silence measures how long nothing has come from a peer. It counts ticks and does not read the clock,
// so a process that was itself suspended does not wake to find all its peers dead.
//
// When many TCP connections share a slow link, some lose packet after packet and back off for minutes while
// the rest fill it. So a tick in which frames moved to or from the peer's machine is not held against the peer.
type silence struct {
	bytes, frames rise
	crowded       bool // frames moved in the last tick

	connection int // ticks since the last byte, or since the connection was made
	peer       int // ticks since the last byte, apart from the crowded ones
}

// tick takes the count of the peer's bytes, and its machine's count of frames' moves.
func (s *silence) tick(bytes, frames int64) {
	s.crowded = s.frames.since(frames)
	if s.bytes.since(bytes) {
		s.reset()
	}
	s.connection++
	if !s.crowded {
		s.peer++
	}
}

func (s *silence) reset() {
	s.connection = 0
	s.peer = 0
}

// stalled reports whether to replace the connection. One that starved is replaced as soon as the link is free.
func (s *silence) stalled() bool {
	if s.crowded {
		return s.connection >= starvedTicks
	}
	return s.connection >= redialTicks
}

// timedOut reports whether the peer has been silent for the timeout.
func (s *silence) timedOut() bool { return s.peer > ticksPerTimeout }
