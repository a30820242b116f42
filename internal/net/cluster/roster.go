package cluster

import (
	"fmt"
	"slices"
	"time"
)

// roster knows which other machines are live. It does no I/O, and counts ticks in place of reading
// the clock, so a process that was itself suspended does not wake to find all the others dead.
//
// A machine is live while this one hears it and it hears this one, directly or through a third. After the
// timeout without that it is silent, and may be dead or only out of reach. It is gone once its process is
// known to have ended: its port refuses connections, a new process answers there, or it said that it left.
type roster struct {
	*agreement
	timeout  time.Duration
	name     func(machine int) string
	contacts []contact
	returns  int      // how often a machine has come back, or restarted
	notices  []string // for the user, who has not been told yet
}

// contact is what is known of another machine besides its status.
type contact struct {
	quiet     time.Duration // since anything came from it
	apart     time.Duration // since it was last known to hear this machine too
	unreached time.Duration // since it last answered a question

	bytes   int64 // the mesh's count at the last tick
	deaf    bool  // its last status says that it does not hear this machine
	refused bool  // its port was found closed, and it has not been heard since
	late    bool  // it was left out, and has joined since
	catchUp int   // the round at which it is no longer behind; 0 until it is back
}

func newRoster(a *agreement, timeout time.Duration, name func(int) string) *roster {
	return &roster{agreement: a, timeout: timeout, name: name, contacts: make([]contact, len(a.machines))}
}

func (r *roster) tell(format string, args ...any) {
	r.notices = append(r.notices, fmt.Sprintf(format, args...))
}

// others lists the other machines that match, apart from those that only relay.
func (r *roster) others(match func(machine int) bool) (machines []int) {
	for m := range r.machines {
		if m != r.self && !slices.Contains(r.relays, m) && match(m) {
			machines = append(machines, m)
		}
	}
	return machines
}

func (r *roster) silent(m int) bool { return !r.live[m] }

// suspect reports whether a machine is silent, or half way there.
func (r *roster) suspect(m int) bool { return !r.live[m] || r.contacts[m].apart > r.timeout/2 }

func (r *roster) gone(m int) bool { return slices.Contains(r.own().Gone, m) }

// direct reports whether a machine is live and answers by itself, and not only through a third.
func (r *roster) direct(m int) bool { return r.live[m] && r.contacts[m].unreached <= r.timeout }

// markGone records that a machine's process has ended.
func (r *roster) markGone(m int) {
	r.own().Gone = with(r.own().Gone, m)
	r.drop(m)
}

// onlyRelays records that a machine has no nodes, and will never send a status.
func (r *roster) onlyRelays(m int) {
	r.relays = append(r.relays, m)
	r.markGone(m)
}

// exclude records that the run goes on without a machine, until that joins it.
func (r *roster) exclude(m int) {
	r.own().Without = with(r.own().Without, m)
	r.markGone(m)
}

// leaveBehind lets a machine's nodes skip to this one's round when they are back.
func (r *roster) leaveBehind(m int) {
	r.own().Behind = with(r.own().Behind, m)
	r.contacts[m].catchUp = 0
}

func (r *roster) leftBehind(m int) bool { return slices.Contains(r.own().Behind, m) }

// behind reports whether a live machine says that it went on without this one.
func (r *roster) behind() bool {
	says := func(m int) bool { return r.live[m] && slices.Contains(r.machines[m].Behind, r.self) }
	return len(r.others(says)) > 0
}

// ownStatus returns this machine's next status.
func (r *roster) ownStatus() status {
	r.own().Sequence++
	r.own().Unheard = r.others(func(m int) bool { return r.contacts[m].quiet > r.timeout/2 })
	return *r.own()
}

// tick takes the time that has passed, and the count of each machine's bytes.
func (r *roster) tick(passed time.Duration, bytes []int64) {
	for m := range r.contacts {
		if m == r.self {
			continue
		}
		c := &r.contacts[m]
		c.quiet += passed
		c.apart += passed
		if slices.Contains(r.own().Unreached, m) {
			c.unreached += passed
		}
		// On a slow link a status may be late, so any bytes keep a machine live. They do not bring one back.
		if bytes[m] != c.bytes {
			c.bytes = bytes[m]
			c.quiet = 0
			if !c.deaf {
				c.apart = 0
			}
		}
		r.judge(m)
	}
}

// judge takes a machine to be silent after the timeout, and a silent one to be gone on this or another's evidence.
func (r *roster) judge(m int) {
	if r.live[m] && r.contacts[m].apart > r.timeout {
		r.drop(m)
		if !r.machines[m].done() {
			r.tell("%s has been silent for %v", r.name(m), r.timeout)
		}
	}
	knowsGone := func(other int) bool { return r.live[other] && slices.Contains(r.machines[other].Gone, m) }
	if r.silent(m) && !r.gone(m) && (r.contacts[m].refused || len(r.others(knowsGone)) > 0) {
		r.markGone(m)
	}
}

// answered records that a machine has answered a question.
func (r *roster) answered(m int) {
	r.own().Unreached = without(r.own().Unreached, m)
	r.contacts[m].unreached = 0
}

// unanswered records that a question to a machine has failed.
func (r *roster) unanswered(m int, refused bool) {
	r.own().Unreached = with(r.own().Unreached, m)
	if !refused {
		return
	}
	r.contacts[m].refused = true
	// Any other gets the timeout, as a firewall or a proxy may refuse for a moment too.
	if r.machines[m].done() {
		r.markGone(m)
	}
}

// meets takes word from a process that has just started on a machine, and is not yet part of the run.
// Only an answer proves that it holds the machine's port, and so that the earlier process has ended.
func (r *roster) meets(m int, isAnswer bool) {
	r.contacts[m].quiet = 0
	r.leaveBehind(m)
	if isAnswer && !r.gone(m) {
		r.returns++
		r.markGone(m)
	}
}

// hear takes the status of a machine that is running.
func (r *roster) hear(m int, s status) {
	if !r.isNews(m, s) {
		return
	}
	if earlier := r.machines[m].Process; earlier != 0 && earlier != s.Process {
		r.leaveBehind(m)
	}
	c := &r.contacts[m]
	c.quiet = 0
	c.refused = false
	c.deaf = slices.Contains(s.Unheard, r.self)
	switch {
	case s.Left:
		if r.live[m] && s.Fatal == "" {
			r.tell("%s has failed and left", r.name(m))
		}
		r.markGone(m)
	case c.deaf:
		c.apart = max(c.apart, r.timeout/2)
	default:
		c.apart = 0
		r.revive(m)
		r.checkCaughtUp(m, s.Progress.Round)
	}
	r.take(m, s)
}

// hearOf takes a status that a third machine has passed on.
func (r *roster) hearOf(m int, news relayed) {
	c := &r.contacts[m]
	// The third may not know yet of a death or a restart that this machine has seen for itself.
	fresh := c.quiet > r.timeout/2
	if news.Status.Process == r.machines[m].Process {
		fresh = !r.gone(m)
	}
	if !fresh {
		return
	}
	// The silence counts from when the third heard it, or last words would put off the timeout.
	quiet := min(c.quiet, news.Age)
	apart := min(c.apart, news.Age)
	r.hear(m, news.Status)
	c.quiet = max(c.quiet, quiet)
	c.apart = max(c.apart, apart)
}

// revive makes a machine live again, even one that was gone or left out.
func (r *roster) revive(m int) {
	if r.live[m] {
		return
	}
	r.live[m] = true
	r.returns++
	if r.excluded(m) {
		r.contacts[m].late = true
		r.tell("%s has joined", r.name(m))
	} else {
		r.tell("%s is back", r.name(m))
	}
	r.own().Gone = without(r.own().Gone, m)
	r.own().Without = without(r.own().Without, m)
}

// checkCaughtUp ends a machine's leave to skip, once it has reached the round that this one was in at its return.
func (r *roster) checkCaughtUp(m, round int) {
	c := &r.contacts[m]
	if c.catchUp == 0 {
		c.catchUp = max(1, r.own().Progress.Round)
	}
	if round >= c.catchUp {
		r.own().Behind = without(r.own().Behind, m)
	}
}

// inherit takes over what a running machine knows of the others, so that one that rejoins need not time them out.
func (r *roster) inherit(s status) {
	for _, m := range r.others(func(m int) bool { return r.machines[m].Sequence == 0 }) {
		switch {
		case slices.Contains(s.Without, m):
			r.exclude(m)
		case slices.Contains(s.Gone, m):
			r.markGone(m)
		case slices.Contains(s.Unheard, m):
			r.drop(m)
		}
	}
}

// relayFor returns the statuses that a machine has asked for.
func (r *roster) relayFor(asker status) map[int]relayed {
	wanted := r.others(func(m int) bool {
		return slices.Contains(asker.Unreached, m) && !r.suspect(m) && r.machines[m].Sequence > 0
	})
	news := map[int]relayed{}
	for _, m := range wanted {
		news[m] = relayed{r.machines[m], r.contacts[m].quiet}
	}
	return news
}
