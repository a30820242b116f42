package cluster

import (
	"context"
	"time"
)

const (
	// leastGrace keeps a short timeout from hurrying a stop that is only waiting for the disk.
	leastGrace = 5 * time.Second
	// mostRoundsToDrain is the most that a node still has to do, once a stop has taken longer than the grace.
	mostRoundsToDrain = 8
)

// drain is the time that a stop has taken.
//
// An exact stop needs every node to reach the agreed round, and that takes as long as its work does.
// But whatever has gone wrong, a stop must end. So it is hurried once nothing on any machine has
// computed or moved for the grace. The nodes then end the round with what they have, and save.
type drain struct {
	age, idle time.Duration
	activity  int64 // of all machines, at the last tick
	// pressing is set by a stop on this machine that is not for the time being up. That one alone is never
	// hurried: it only lowers the number of rounds, and the last must be as whole as any.
	pressing bool
}

// Stop drains the run: every machine goes on to one round, saves it, and ends.
func (c *Cluster) Stop(why Stop) {
	c.update(func(v *majority) {
		c.drain.pressing = c.drain.pressing || !why.TimeUp
		v.stop(why)
	})
}

// Stopped returns why the run is being drained, or nil.
func (c *Cluster) Stopped() *Stop { return read(c, func(v *majority) *Stop { return v.own().Stop }) }

// Hurry returns a context that ends when this machine's nodes are to wait for nobody any more.
func (c *Cluster) Hurry() context.Context { return c.hurry }

func (c *Cluster) grace() time.Duration { return max(2*c.Timeout, leastGrace) }

// watchDrain is called at every tick, with the lock held.
func (c *Cluster) watchDrain(passed time.Duration) {
	v := c.view
	stopping := v.own().Stop != nil && (!v.own().Stop.TimeUp || c.drain.pressing)
	// Workers end at the coordinator's word. If that cannot come, and no restart is to be waited for, they end without.
	if c.Led && c.Machine > 0 {
		leader := &v.machines[0]
		endedUnheard := leader.done() && !leader.Left && !v.direct(0)
		if endedUnheard || (stopping && v.silent(0)) {
			c.startHurry()
		}
	}
	if !stopping {
		return
	}
	var activity int64
	for _, s := range v.machines {
		activity += s.Activity
	}
	c.drain.age += passed
	c.drain.idle += passed
	if activity != c.drain.activity {
		c.drain.activity = activity
		c.drain.idle = 0
	}
	if c.drain.idle >= c.grace() {
		c.startHurry()
	}
}

// stopsShort reports whether a node is to stop before the agreed round. The caller holds the lock.
func (c *Cluster) stopsShort(round int) bool {
	farToGo := c.view.own().StopAt-round > mostRoundsToDrain
	return c.hurry.Err() != nil || c.drain.age >= c.grace() && farToGo
}
