package cluster

import (
	"context"
	"time"
)

// farewellLimit bounds how long a machine that is in a hurry keeps trying to say that it leaves.
const farewellLimit = 3 * time.Second

// gatherer returns the machine that writes the whole run's summary. The caller holds the lock.
func (c *Cluster) gatherer() int {
	m := 0
	for c.view.excluded(m) {
		m++
	}
	return m
}

// Gathers reports whether this machine writes the whole run's summary: it is the lowest that is not left out.
func (c *Cluster) Gathers() bool {
	return read(c, func(*majority) bool { return c.gatherer() == c.Machine })
}

// NodesDone says that this machine's nodes have done their last round, so it need not wait for a majority.
func (c *Cluster) NodesDone() { c.update(func(v *majority) { v.patience = 0 }) }

// Finish hands in this machine's report, which is JSON, and waits until every other machine's nodes
// are done too, or it is silent. Until then the others may still need this one's acknowledgements.
//
// The gatherer also waits for the reports, and the others for the gatherer's Farewell. So whenever
// a machine's summary says that the run has finished, the whole run's summary has been written.
func (c *Cluster) Finish(ctx context.Context, report []byte) error {
	c.update(func(v *majority) {
		c.report = report
		v.own().Phase = finished
	})
	return c.until(ctx, func(v *majority) bool { return c.hurry.Err() != nil || len(v.others(c.awaitsEnd)) == 0 })
}

// awaitsEnd reports whether Finish must still wait for a machine. The caller holds the lock.
func (c *Cluster) awaitsEnd(m int) bool {
	v := c.view
	theirs := &v.machines[m]
	switch {
	case v.silent(m) || theirs.Phase == over:
		return false
	case !theirs.done() || m == c.gatherer():
		return true
	}
	return c.Machine == c.gatherer() && c.peers[m].report == nil && v.direct(m) // reports are not relayed
}

// Reports returns the reports that have come, by machine. An entry is nil where none has.
func (c *Cluster) Reports() [][]byte {
	return read(c, func(*majority) (reports [][]byte) {
		for _, p := range c.peers {
			reports = append(reports, p.report)
		}
		return reports
	})
}

// Fail takes the place of Finish on a machine that has failed. If fatal is not empty, it is why all must stop.
func (c *Cluster) Fail(fatal string) {
	c.update(func(v *majority) {
		v.own().Phase = over
		v.own().Left = true
		v.own().Fatal = fatal
	})
	c.startHurry()
}

// Farewell says that this machine has written its summary, and waits until the others have heard.
func (c *Cluster) Farewell() {
	c.update(func(v *majority) { v.own().Phase = over })
	limit := c.grace()
	if c.hurry.Err() != nil {
		limit = farewellLimit
	}
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	_ = c.until(ctx, func(v *majority) bool { // one that is not told finds out by the timeout
		unaware := func(m int) bool {
			leaving := v.machines[m].Phase == over || v.contacts[m].refused // so it waits for nobody
			return c.peers[m].told < over && v.direct(m) && !leaving
		}
		// A site may leave before its answer is out. Once the relays have left too, nothing shows that it has.
		return v.stranded || len(v.others(unaware)) == 0 && c.relaysKnow()
	})
}

// Unfinished lists the other machines that died or failed before their nodes were done.
func (c *Cluster) Unfinished() []int {
	return read(c, func(v *majority) []int {
		return v.others(func(m int) bool { return !v.machines[m].done() || v.machines[m].Left })
	})
}

// FewestRounds returns the fewest rounds that a node is known to have done, on the other machines that
// were there to the end. It is −1 if none of them counts rounds.
func (c *Cluster) FewestRounds() int {
	return read(c, func(v *majority) int {
		var parts []Progress
		for _, m := range v.others(func(m int) bool { return v.machines[m].Stop != nil }) {
			parts = append(parts, v.machines[m].Progress)
		}
		return Gather(parts...).Round
	})
}
