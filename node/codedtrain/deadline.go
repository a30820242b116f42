package codedtrain

import (
	"slices"
	"time"
)

// recent is how many of the latest jobs and replies are remembered.
const recent = 64

// replyTimes measures how long replies take. Late ones count too: if only those in time did, each
// deadline would cut off the slower replies, and the next deadline would be shorter still.
type replyTimes struct {
	sent    [recent]time.Time // by serial number, in a ring
	samples []time.Duration   // a ring too, once it is full
	count   int               // of all replies so far
}

// start records that a job has gone out.
func (r *replyTimes) start(serial int) { r.sent[serial%recent] = time.Now() }

// finish records a reply to a job, unless that is too old to be remembered.
func (r *replyTimes) finish(serial, newest int) {
	if serial > newest || newest-serial >= recent {
		return
	}
	if len(r.samples) < recent {
		r.samples = append(r.samples, 0)
	}
	r.samples[r.count%recent] = time.Since(r.sent[serial%recent])
	r.count++
}

// deadline returns when a job may be left: after fixed, or else twice the median reply
// time. It is zero, for never, until something is known.
func (r *replyTimes) deadline(serial int, fixed time.Duration) time.Time {
	sent := r.sent[serial%recent]
	if fixed != 0 {
		return sent.Add(fixed)
	}
	if len(r.samples) == 0 {
		return time.Time{}
	}
	sorted := slices.Sorted(slices.Values(r.samples))
	median := sorted[(len(sorted)-1)/2]
	return sent.Add(2 * median)
}
