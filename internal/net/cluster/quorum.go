package cluster

import (
	"fmt"
	"slices"
	"time"
)

// With a quorum, a run may start although some machines are absent. They join later, as a restarted machine does.
//
// Machines may differ on who is there, so only the lowest of those that have met decides. It leaves the rest out as
// if the user had said so, and the others follow its status. Should two decide at once, the one that the other has
// left out finds the run under way, and is taken in like one that was silent for a while.

// quorumGrace is how long the rest are still waited for once there is a quorum. Machines that are started
// together then begin together, and the run is not degraded for the sake of a moment.
func (c *Cluster) quorumGrace() time.Duration { return min(c.Timeout/2, 3*time.Second) }

// quorate reports whether enough machines have been there for the grace, given the others with nodes that are.
// The caller holds the lock.
func (c *Cluster) quorate(others []int) bool {
	present := 1 + len(others)
	for _, m := range c.Relays {
		if c.peers[m].trouble == nil {
			present++
		}
	}
	nobodyTrains := c.OnlyCoordinates && len(others) == 0
	if c.Quorum == 0 || present < c.Quorum || nobodyTrains {
		c.quorateSince = time.Time{}
		return false
	}
	if c.quorateSince.IsZero() {
		c.quorateSince = time.Now()
	}
	return time.Since(c.quorateSince) >= c.quorumGrace()
}

// hasMet reports whether a machine has shown its settings and is staying. The caller holds the lock.
func (c *Cluster) hasMet(m int) bool {
	p := c.peers[m]
	return p.trouble == nil && p.hello != nil && !p.answer.ending()
}

// decideByQuorum says whether this machine can leave the barrier and where it starts, and sets the absent machines.
// The caller holds the lock.
func (c *Cluster) decideByQuorum(allThere bool) (start Start, decided bool, err error) {
	met := c.view.others(func(m int) bool { return c.needed(m) && c.hasMet(m) })
	anotherHasDecided := false
	for _, m := range met {
		theirs := c.peers[m].answer
		if theirs.Phase == meeting {
			continue
		}
		anotherHasDecided = true
		if !slices.Contains(theirs.Without, c.Machine) {
			c.absent = c.view.others(func(m int) bool { return slices.Contains(theirs.Without, m) })
			start, err = c.followPick(theirs.Start)
			return start, true, err
		}
	}
	lowest := len(met) == 0 || c.Machine < met[0]
	mayLead := lowest && !anotherHasDecided && (!c.Led || c.Machine == 0)
	if enough := c.quorate(met) || allThere; !enough || !mayLead {
		return Start{}, false, nil
	}
	c.absent = c.view.others(func(m int) bool { return !slices.Contains(met, m) })
	start, err = c.pickStart()
	return start, true, err
}

// leaveOutAbsent puts the decision into this machine's status. The caller holds the lock.
func (c *Cluster) leaveOutAbsent() {
	for _, m := range c.absent {
		if c.needed(m) {
			c.view.exclude(m)
			c.view.tell("starting without %s, which can join later (cluster.quorum)", c.name(m))
		}
	}
}

// quorumHint follows the list of those that are missing when the time is up.
func (c *Cluster) quorumHint() string {
	if c.Quorum == 0 {
		return ""
	}
	return fmt.Sprintf("; a run starts once %d are there (cluster.quorum), "+
		"and one that has ended cannot be joined", c.Quorum)
}
