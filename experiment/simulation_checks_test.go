package experiment

import (
	"errors"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
)

// checkStart fails a resume of the whole cluster that goes back further than it must.
func (c *simulatedCluster) checkStart(p *simulatedProcess) {
	c.mu.Lock()
	floor := c.stored.floor
	if !p.rejoined && p.round == 0 {
		clear(c.stored.robbed) // nobody has a checkpoint now
	}
	c.mu.Unlock()
	if c.aligned() && !p.rejoined && p.round < floor && p.killed.Err() == nil {
		c.fail("lost round", "machine %d resumes after round %d, and every node had round %d", p.machine, p.round, floor)
	}
}

// checkKept fails a process that has removed a checkpoint at or before its start, and has no newer one.
func (c *simulatedCluster) checkKept(p *simulatedProcess) {
	c.mu.Lock()
	start := p.round
	if !p.running || !c.aligned() {
		start = simulatedRounds // it has not started, or each node goes on from its newest
	}
	c.mu.Unlock()
	for name, now := range c.checkpointsOn(p.machine) {
		needed := slices.DeleteFunc(slices.Clone(p.found[name]), func(round int) bool { return round > start })
		if len(needed) > 0 && (len(now) == 0 || slices.Max(now) < slices.Max(needed)) {
			c.fail("lost checkpoint", "node %s had %v, started after round %d, and now has %v",
				name, p.found[name], start, now)
		}
	}
}

// checkLogs fails a log that has a round twice, or rounds out of order.
func (c *simulatedCluster) checkLogs(machine int) {
	for _, name := range c.nodesOf(machine) {
		r, err := readResult(c.nodeDir(machine, name))
		if err != nil {
			c.fail("log", "%v", err)
		}
		if !slices.IsSorted(r.rounds) || len(slices.Compact(slices.Clone(r.rounds))) < len(r.rounds) {
			c.fail("log", "node %s has logged the rounds %v", name, r.rounds)
		}
	}
}

// checkRefusal allows one refusal only, that of a run whose model is gone, and it must leave the files alone.
func (c *simulatedCluster) checkRefusal(p *simulatedProcess, err error, before []string) {
	if !errors.Is(err, ErrRefused) {
		return
	}
	if !c.modelIsGone() {
		c.fail("refusal", "machine %d: %v", p.machine, err)
	}
	if after := c.filesOn(p.machine); !slices.Equal(before, after) {
		c.fail("refusal", "machine %d had the files %v, was refused, and has %v", p.machine, before, after)
	}
}

// modelIsGone reports whether the coordinator has lost every checkpoint.
func (c *simulatedCluster) modelIsGone() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored.robbed[runlog.Coordinator] && len(checkpointsIn(c.nodeDir(0, runlog.Coordinator))) == 0
}

// unfinished lists the machines that are still part of the run, and have not finished.
func (c *simulatedCluster) unfinished() []int {
	return slices.DeleteFunc(flat.Indices(c.machines()), func(machine int) bool {
		return c.finished(machine) || slices.Contains(c.retired, machine)
	})
}

// checkResults looks at what is left when nothing more will be resumed.
func (c *simulatedCluster) checkResults() {
	c.checkCompletion()
	for machine := range c.machines() {
		for _, name := range c.nodesOf(machine) {
			got, _ := readResult(c.nodeDir(machine, name)) // checkLogs has read it
			if c.finished(machine) && !c.failed() {
				c.checkNode(machine, name, got, c.unbroken[name])
			}
		}
	}
}

// checkCompletion fails a run that resuming does not bring to its end. A machine that was
// away may come back to a run that has ended without it. It need only give up.
func (c *simulatedCluster) checkCompletion() {
	unfinished := c.unfinished()
	switch {
	case len(unfinished) == 0, c.modelIsGone():
	case c.kind != exactFaults && c.endedOnce:
	default:
		c.fail("completion", "machines %v have not finished, however often they are resumed", unfinished)
	}
}

func (c *simulatedCluster) checkNode(machine int, name string, got, want nodeResult) {
	if want.model == "" && got.model != "" { // a client keeps the final model for its machine
		want.model = c.unbroken[runlog.Coordinator].model
	}
	switch sameRounds := slices.Equal(got.rounds, want.rounds); {
	case c.kind == exactFaults && !sameRounds:
		c.fail("same bits", "node %s has logged the rounds %v, and in an unbroken run %v", name, got.rounds, want.rounds)
	case c.kind == exactFaults && c.aligned() && (got.model != want.model || !slices.Equal(got.losses, want.losses)):
		c.fail("same bits", "node %s has the model %q and the losses %.4f, and in an unbroken run %q and %.4f",
			name, got.model, got.losses, want.model, want.losses)
	case c.kind == minorityFaults && !slices.Contains(c.minority, machine) && !sameRounds:
		c.fail("majority", "node %s has logged the rounds %v, and in an unbroken run %v", name, got.rounds, want.rounds)
	case c.processes[machine].running && want.model != "" && got.model == "":
		c.fail("completion", "machine %d has finished, and node %s has no model", machine, name)
	}
}

// checkEnd takes the result of a process that was not killed.
func (c *simulatedCluster) checkEnd(p *simulatedProcess, summary *Summary, err error) {
	c.mu.Lock()
	tooLate := c.endedOnce && slices.Contains(c.minority, p.machine)
	c.mu.Unlock()
	holdsModel := p.machine == 0 || !c.federated()
	switch {
	// Clients that have missed the coordinator's last word may end early, if they say so.
	case err == nil && summary.Rounds < simulatedRounds && (holdsModel || summary.Status != runlog.Degraded):
		c.fail("completion", "machine %d ends without an error after round %d", p.machine, summary.Rounds)
	case err != nil && c.kind == minorityFaults && !tooLate:
		c.fail("majority", "machine %d gives up, though nobody was away for as long as the patience: %v", p.machine, err)
	case err == nil && holdsModel:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.endedOnce = true
	}
}
