package parallel

import "time"

// A core that is idle to this process may be busy with another. The system then suspends helpers in the middle of their
// pieces, and waiting for them makes a team slower than its caller alone. So a team that stalls rests its helpers.

const (
	// minStall is less than a scheduler's time slice, and more than pieces of one size differ by.
	minStall = time.Millisecond
	// A stall that comes within stallShare times its own length of the last rest has cost more than a tenth of the time.
	stallShare = 10
	// maxRest is how long it may take a team to find that the cores are free again.
	maxRest = time.Second
)

// rest is the latest time in which a team's caller worked alone.
type rest struct {
	length time.Duration
	end    time.Time
	over   bool // saves reading the clock

	unhelped time.Duration // in the latest tasks, of which no helper took a piece
}

func (r *rest) lasts() bool {
	r.over = r.over || !time.Now().Before(r.end)
	return !r.over
}

// note takes how long the caller worked on a task and then waited, and whether a helper took any piece.
// Helpers that do not turn up are a stall too: they then get their turns at the caller's expense, on its core.
func (r *rest) note(worked, waited time.Duration, helped bool) {
	r.unhelped += worked
	if helped {
		r.unhelped = 0
	}
	switch {
	case waited >= worked+minStall:
		r.begin(waited)
	case r.unhelped >= minStall:
		r.begin(r.unhelped)
		r.unhelped = 0
	}
}

// begin starts a rest. A single stall costs one of its own length. While stalls keep coming, each doubles the rest.
func (r *rest) begin(stall time.Duration) {
	now := time.Now()
	if now.Sub(r.end) > stallShare*stall {
		r.length = 0
	}
	r.length = min(max(stall, 2*r.length), maxRest)
	r.end = now.Add(r.length)
	r.over = false
}
