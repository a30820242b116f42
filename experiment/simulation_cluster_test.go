package experiment

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/simnet"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

const (
	// hangLimit is how long machines may take to end once the faults have. It leaves room for a
	// whole run after each of the waits that the config allows.
	hangLimit = 10 * time.Minute
	// stopLimit is how long a process may take to end after a stop, not counting a freeze. It is
	// well short of the patience, which a stop must not wait out.
	stopLimit = 5 * simulatedTimeout
	// roundLimit is how long a step waits for its round. The cluster may be waiting for a later step.
	roundLimit = time.Minute
)

// simulatedCluster plays one schedule. It is the user, the launcher and the bad luck.
type simulatedCluster struct {
	schedule
	config   *configs.Config
	dir      string
	unbroken map[string]nodeResult

	ctx     context.Context
	world   *simnet.World
	changed transport.Signal // a process has ended, or the awaited round has come

	mu           sync.Mutex
	begun        time.Time
	processes    []*simulatedProcess // each machine's latest, or nil
	retired      []int
	awaitedRound int  // 0 once it has come
	endedOnce    bool // a machine that holds a model has finished
	stored       storedRounds
	history      []string
	failures     []string
}

func (c *simulatedCluster) play(ctx context.Context) {
	c.ctx = ctx
	c.world = simnet.New(simnet.Options{Seed: c.seed, Latency: simulatedLatency, Transfer: simulatedTransfer})
	c.changed = transport.NewSignal()
	c.begun = time.Now()
	c.processes = make([]*simulatedProcess, c.machines())
	c.stored.robbed = map[string]bool{}
	defer c.killAll()

	for _, s := range c.steps {
		c.awaitRound(s.round)
		time.Sleep(s.delay)
		c.do(s)
		if c.failed() {
			return
		}
	}
	c.settle()
	if !c.failed() {
		c.checkResults()
	}
}

// killAll leaves the bubble empty, unless a process has left a goroutine behind.
func (c *simulatedCluster) killAll() {
	c.kill(flat.Indices(c.machines())...)
	time.Sleep(simulatedTimeout) // for the network's own timers
}

// settle ends the faults, and resumes what has not finished, as a user would.
func (c *simulatedCluster) settle() {
	all := flat.Indices(c.machines())
	c.do(step{action: doHeal, machines: all, others: all})
	c.do(step{action: doThaw, machines: all})
	c.resume(c.unfinished())
	// That may have met machines that were about to stop or give up, or none at all. Now those that
	// have finished take part too, as only they can say so.
	c.resume(all)
}

func (c *simulatedCluster) resume(machines []int) {
	if c.failed() || len(c.unfinished()) == 0 {
		return
	}
	c.do(step{action: doStart, machines: machines})
	if !c.await(hangLimit, c.allEnded) {
		c.fail("hang", "machines still run %v after the last fault\n%s", hangLimit, stacksOf(c.seed))
	}
}

func (c *simulatedCluster) do(s step) {
	synctest.Wait()
	c.note("== %s", s.what())
	switch s.action {
	case doKill:
		c.kill(s.machines...)
	case doStopRun:
		c.stopRun(s.machines)
	default:
		for _, machine := range s.machines {
			c.doTo(machine, s)
		}
	}
}

func (c *simulatedCluster) doTo(machine int, s step) {
	switch s.action {
	case doStart:
		c.start(machine)
	case doStop:
		c.stop(machine)
	case doFreeze:
		c.freeze(machine)
	case doThaw:
		c.thaw(machine)
	case doDamage, doLoseCheckpoints, doEmpty:
		c.kill(machine)
		c.rob(machine, s.action)
	case doRetire:
		c.kill(machine)
		c.retire(machine)
	}
	for _, other := range s.others {
		if s.action == doCut || s.action == doCutOut {
			c.world.Cut(machine, other)
		}
		if s.action == doCut || s.action == doCutIn {
			c.world.Cut(other, machine)
		}
		if s.action == doHeal {
			c.world.Heal(machine, other)
			c.world.Heal(other, machine)
		}
	}
}

// stopRun stops some machines, and waits for all to end. Before all run, a stop need not spread, so all get it.
func (c *simulatedCluster) stopRun(machines []int) {
	all := flat.Indices(c.machines())
	if slices.ContainsFunc(all, func(machine int) bool { return !c.running(machine) }) {
		machines = all
	}
	for _, machine := range machines {
		c.stop(machine)
	}
	ended := c.await(stopLimit, c.allEnded)
	if !ended && c.kind == exactFaults {
		c.fail("stop", "the run goes on %v after a stop\n%s", stopLimit, stacksOf(c.seed))
	}
}

// retire gives a machine up, unless fewer than two would be left.
func (c *simulatedCluster) retire(machine int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.retired, machine) && len(c.retired) < c.machines()-2 {
		c.retired = append(c.retired, machine)
	}
}

// await reports whether a condition came true in time. It checks it with the lock held.
func (c *simulatedCluster) await(limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	return nil == c.changed.Until(ctx, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return done()
	})
}

func (c *simulatedCluster) awaitRound(round int) {
	c.mu.Lock()
	c.awaitedRound = round
	c.mu.Unlock()
	c.await(roundLimit, func() bool { return c.awaitedRound == 0 || c.allEnded() })
}

// sent takes the round of a frame that some node sends.
func (c *simulatedCluster) sent(round int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaitedRound > 0 && round >= c.awaitedRound {
		c.awaitedRound = 0
		c.changed.Raise()
	}
}

// allEnded needs the lock.
func (c *simulatedCluster) allEnded() bool {
	return !slices.ContainsFunc(c.processes, (*simulatedProcess).alive)
}

// note adds a line to the history.
func (c *simulatedCluster) note(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history = append(c.history, fmt.Sprintf("%9.3f  ", time.Since(c.begun).Seconds())+fmt.Sprintf(format, args...))
}

// fail records that a check has failed.
func (c *simulatedCluster) fail(check, format string, args ...any) {
	c.note("!! %s", check)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = append(c.failures, fmt.Sprintf("seed %d fails the check %q: ", c.seed, check)+fmt.Sprintf(format, args...))
}

func (c *simulatedCluster) failed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.failures) > 0
}

// transcript returns the failures, the schedule and all that happened, with simulated seconds.
func (c *simulatedCluster) transcript() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	lines := slices.Concat([]string{""}, c.failures, []string{"", fmt.Sprintf("%s: %v", c.kind, c.setup)})
	for _, s := range c.steps {
		lines = append(lines, "    "+s.String())
	}
	return strings.Join(slices.Concat(lines, []string{""}, c.history), "\n")
}
