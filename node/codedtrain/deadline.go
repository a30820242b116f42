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
	Sent    [recent]time.Duration `json:"sent"`    // the run's age, by serial number, in a ring
	Samples []time.Duration       `json:"samples"` // a ring too, once it is full
	Count   int                   `json:"count"`   // of all replies so far
}

// start records that a job has gone out.
func (r *replyTimes) start(serial int, now time.Duration) { r.Sent[serial%recent] = now }

// finish records a reply to a job, unless that is too old to be remembered.
func (r *replyTimes) finish(serial, newest int, now time.Duration) {
	if serial > newest || newest-serial >= recent {
		return
	}
	if len(r.Samples) < recent {
		r.Samples = append(r.Samples, 0)
	}
	r.Samples[r.Count%recent] = now - r.Sent[serial%recent]
	r.Count++
}

// deadline returns when a job that went out at a time may be left: after fixed, or else twice the median reply
// time. It is zero, for never, until something is known.
func (r *replyTimes) deadline(sent time.Time, fixed time.Duration) time.Time {
	if fixed != 0 {
		return sent.Add(fixed)
	}
	if len(r.Samples) == 0 {
		return time.Time{}
	}
	sorted := slices.Sorted(slices.Values(r.Samples))
	median := sorted[(len(sorted)-1)/2]
	return sent.Add(2 * median)
}
