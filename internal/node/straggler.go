package node

import (
	"time"

	"github.com/starling-learn/starling/internal/rng"
)

// Straggler decides from the seed at which turns a worker's reply is late.
type Straggler struct {
	Chance float64 // the share of turns, in the long run
	Burst  float64 // the mean length of a late spell; 1 makes turns independent
	Delay  time.Duration

	next int // the chain has been followed up to this turn
	late bool
}

func (s *Straggler) at(seed int64, worker, turn int) bool {
	draw := func(turn int) float64 { return rng.New(seed, "straggle", worker, turn).Float64() }
	if s.Chance == 0 || s.Burst <= 1 {
		return s.Chance > 0 && draw(turn) < s.Chance
	}
	if turn+1 < s.next {
		s.next = 0
	}
	for ; s.next <= turn; s.next++ {
		switch u := draw(s.next); {
		case s.next == 0:
			s.late = u < s.Chance
		case s.late:
			s.late = u >= 1/s.Burst
		default:
			s.late = u < s.Chance/(1-s.Chance)/s.Burst
		}
	}
	return s.late
}
