package codedtrain

import (
	"slices"
	"time"
)

// recent is how many of the latest jobs and replies the pace goes by.
const recent = 64

// pace measures how long replies take, late ones too.
type pace struct {
	sent    [recent]time.Time // by serial
	replies []time.Duration
	count   int
}

func (p *pace) issue(serial int) { p.sent[serial%recent] = time.Now() }

func (p *pace) reply(serial, newest int) {
	if serial > newest || newest-serial >= recent {
		return
	}
	if len(p.replies) < recent {
		p.replies = append(p.replies, 0)
	}
	p.replies[p.count%recent] = time.Since(p.sent[serial%recent])
	p.count++
}

// deadline returns when a job may be left: after fixed, or else twice the median reply
// time. It is zero, for never, until something is known.
func (p *pace) deadline(serial int, fixed time.Duration) time.Time {
	if fixed == 0 && len(p.replies) == 0 {
		return time.Time{}
	}
	if fixed == 0 {
		fixed = 2 * slices.Sorted(slices.Values(p.replies))[(len(p.replies)-1)/2]
	}
	return p.sent[serial%recent].Add(fixed)
}
