package role

import (
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// Straggler decides from the seed at which turns a worker's reply is late.
type Straggler struct {
	Chance float64 // the share of turns, in the long run
	Burst  float64 // the mean length of a late spell; 1 makes turns independent
	Delay  time.Duration

	next int // the chain has been followed up to this turn
	late bool
}

// at reports whether a worker is late at a turn.
//
// With bursts, the turns form a Markov chain. A late spell ends with probability 1/Burst, so Burst is its mean
// length. One begins with the probability that balances this when the share of late turns is Chance.
func (s *Straggler) at(seed int64, worker, turn int) bool {
	draw := func(turn int) float64 { return rng.New(seed, "straggle", worker, turn).Float64() }
	if s.Chance == 0 || s.Burst <= 1 {
		return s.Chance > 0 && draw(turn) < s.Chance
	}
	if turn+1 < s.next { // the worker has gone back, so the chain starts again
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

// lateReplies are the results that a straggler holds back.
type lateReplies []lateReply

// lateReply is one of them. Its channel is closed once it has been sent.
type lateReply struct {
	timer *time.Timer
	frame *wire.Frame
	sent  chan struct{}
}

// send sends and releases a frame after a delay.
func (l *lateReplies) send(link transport.Link, to int, f *wire.Frame, delay time.Duration) {
	*l = slices.DeleteFunc(*l, lateReply.isSent)
	sent := make(chan struct{})
	timer := time.AfterFunc(delay, func() {
		link.Send(to, f)
		f.Release()
		close(sent)
	})
	*l = append(*l, lateReply{timer, f, sent})
}

func (r lateReply) isSent() bool {
	select {
	case <-r.sent:
		return true
	default:
		return false
	}
}

// cancel drops the replies that are still held back. Nothing is sent after it has returned.
func (l *lateReplies) cancel() {
	for _, r := range *l {
		if r.timer.Stop() {
			r.frame.Release()
		} else {
			<-r.sent
		}
	}
	*l = nil
}
