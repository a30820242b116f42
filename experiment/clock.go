package experiment

import (
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport/virtual"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// clock is a run's virtual clock. It has a folder of checkpoints as a node has, and counts as one more among
// those who must have saved a round. Its Node lives on the real clock, and so knows how long the run really took.
type clock struct {
	*role.Node
	world *virtual.World

	origin   runlog.Origin
	snapshot *virtual.Snapshot // to resume from, if there is one that fits the nodes' checkpoints
}

// newClock returns nil for a run on the real clock.
func (r *run) newClock() *clock {
	if r.config.Network.Clock != "virtual" {
		return nil
	}
	c := &clock{Node: &role.Node{Machine: r.shared, ID: -1, Log: runlog.NewNode(r.Out, "")}}
	c.Log.Dir = runlog.ClockDir(r.Out)
	o := virtual.Options{Unaligned: r.outline.Unaligned, Keep: c.keep}
	for id := range r.places {
		o.Lines = append(o.Lines, r.line(id))
	}
	c.world = virtual.New(o)
	return c
}

// savers returns all who take checkpoints.
func (r *run) savers() (all []*role.Node) {
	for _, m := range r.members {
		all = append(all, m.Node)
	}
	if r.clock != nil {
		all = append(all, r.clock.Node)
	}
	return all
}

func (c *clock) link(members []*member) {
	for _, m := range members {
		m.Virtual = c.world.Link(m.ID)
		m.Link = m.Virtual
	}
}

func (c *clock) keep(s *virtual.Snapshot) error {
	c.Totals.Rounds = s.Key
	return c.Checkpoint(s)
}

// find loads the snapshot that goes with the round which the run resumes from, or for unaligned nodes, the newest.
func (c *clock) find(round int, members []*member) (err error) {
	if c.Unaligned && round > 0 {
		round = newestCheckpoint(c.Log)
	}
	s := new(virtual.Snapshot)
	if c.origin, err = c.Log.Load(round, s); err != nil {
		return err
	}
	if round == 0 || !c.origin.Exact || len(s.Marks) != len(members) {
		return nil
	}
	lacks := func(m *member) bool { return s.Round(m.ID) > 0 && !slices.Contains(m.Log.Checkpoints(), s.Round(m.ID)) }
	if !slices.ContainsFunc(members, lacks) {
		c.snapshot = s
	}
	return nil
}

// resume sets the world to where the nodes are, once they are loaded.
func (c *clock) resume(members []*member) error {
	if c.snapshot != nil {
		for _, m := range members {
			m.Continuous = true
		}
		if err := c.world.Resume(c.snapshot); err != nil {
			return textfile.Blame(c.Log.Dir, err)
		}
		return nil
	}
	var times []time.Duration
	for _, m := range members {
		times = append(times, time.Duration(m.origin.Totals.Seconds*float64(time.Second)))
	}
	c.world.ResumeLoosely(c.origin.Totals.Rounds, times)
	if slices.Max(times) > 0 {
		c.Notify("clock", "the virtual clock has no checkpoint that fits the nodes', "+
			"so the messages that were on their way are lost, and the result may differ from an unbroken run's")
	}
	return nil
}
