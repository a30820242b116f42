package experiment

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/net/wire"
)

// simulatedProcess is one life of the program on a machine. The cluster's lock guards what changes.
type simulatedProcess struct {
	machine    int
	stop, kill context.CancelFunc
	killed     context.Context
	// found is the checkpoints that its nodes had when it started, by node.
	found map[string][]int

	round           int // that its notices say it starts after
	rejoined        bool
	running         bool // it is past the barrier
	frozen, stopped bool
	stopTimer       *time.Timer

	ended bool
	err   error
}

func (p *simulatedProcess) alive() bool { return p != nil && !p.ended }

// folder returns a machine's run folder.
func (c *simulatedCluster) folder(machine int) string {
	if c.sharedFolder {
		return c.dir
	}
	return filepath.Join(c.dir, fmt.Sprint(machine))
}

// start runs the program on a machine that is down. Every start but its first is with --resume.
func (c *simulatedCluster) start(machine int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.processes[machine].alive() || slices.Contains(c.retired, machine) {
		return
	}
	if c.allEnded() {
		c.stored.floor = c.newestCommonRound()
	}
	o := Options{Out: c.folder(machine), Machine: machine, Resume: c.processes[machine] != nil || c.alwaysResume}
	if o.Resume {
		o.Without = slices.Clone(c.retired)
	}
	p := &simulatedProcess{machine: machine, found: c.checkpointsOn(machine)}
	c.processes[machine] = p
	var stopped context.Context
	stopped, p.stop = context.WithCancel(context.Background())
	p.killed, p.kill = context.WithCancel(context.Background())
	go pprof.Do(c.ctx, pprof.Labels("machine", fmt.Sprint(machine)), func(context.Context) { c.run(stopped, p, o) })
}

func (c *simulatedCluster) run(ctx context.Context, p *simulatedProcess, o Options) {
	o.Notice = func(message string) { c.hear(p, message) }
	before := c.filesOn(p.machine)
	plan, err := awaitPlan(context.Background(), c.config, o, nil)
	var summary *Summary
	if err == nil {
		plan.simulation = &simulation{killed: p.killed, listen: func(o p2p.Options) (transport.Network, error) {
			network, err := c.world.Listen(o)
			return watchedNetwork{network, c, p}, err
		}}
		summary, err = plan.run(ctx)
	} else {
		c.fail("plan", "machine %d: %v", p.machine, err)
	}

	switch {
	case p.killed.Err() != nil:
		err = p.killed.Err()
		c.note("%d is dead, with checkpoints %v", p.machine, c.checkpointsOn(p.machine))
	case summary == nil:
		c.note("%d ends: %v", p.machine, err)
	default:
		c.note("%d ends %s after round %d, with checkpoints %v: %v",
			p.machine, summary.Status, summary.Rounds, c.checkpointsOn(p.machine), err)
	}
	if p.killed.Err() == nil {
		c.checkEnd(p, summary, err)
	}
	c.checkRefusal(p, err, before)
	c.checkKept(p)
	c.checkLogs(p.machine)

	c.mu.Lock()
	defer c.mu.Unlock()
	p.ended = true
	p.err = err
	c.timeStop(p)
	c.changed.Raise()
}

// hear takes a process's notice.
func (c *simulatedCluster) hear(p *simulatedProcess, message string) {
	if p.killed.Err() == nil {
		c.note("%d: %s", p.machine, message)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = fmt.Sscanf(message, "resuming after round %d", &p.round) // most notices say something else
	if _, err := fmt.Sscanf(message, "rejoining the machines that are running, from round %d", &p.round); err == nil {
		p.rejoined = true
	}
	p.rejoined = p.rejoined || message == "joining the run, which is under way"
}

// kill ends the processes of some machines at one instant, and waits until they have let go of their folders.
func (c *simulatedCluster) kill(machines ...int) {
	// The freeze keeps a process from saying or hearing anything between the two steps of its death.
	for _, machine := range machines {
		c.world.Freeze(machine)
	}
	for _, machine := range machines {
		c.change(machine, func(p *simulatedProcess) { p.kill() })
	}
	for _, machine := range machines {
		c.world.Kill(machine)
	}
	dead := c.await(stopLimit, func() bool {
		return !slices.ContainsFunc(machines, func(machine int) bool { return c.processes[machine].alive() })
	})
	if !dead {
		c.fail("hang", "a killed process does not return\n%s", stacksOf(c.seed))
	}
}

func (c *simulatedCluster) stop(machine int) {
	c.change(machine, func(p *simulatedProcess) {
		p.stopped = true
		c.timeStop(p)
	})
}

func (c *simulatedCluster) freeze(machine int) {
	c.world.Freeze(machine)
	c.change(machine, func(p *simulatedProcess) {
		p.frozen = true
		c.timeStop(p)
	})
}

func (c *simulatedCluster) thaw(machine int) {
	c.world.Thaw(machine)
	c.change(machine, func(p *simulatedProcess) {
		p.frozen = false
		c.timeStop(p)
	})
}

// timeStop delivers a stop, and keeps a timer on it for as long as the process can act on it. It needs the lock.
func (c *simulatedCluster) timeStop(p *simulatedProcess) {
	switch due := p.stopped && !p.frozen && !p.ended; {
	case due && p.stopTimer == nil:
		p.stop()
		p.stopTimer = time.AfterFunc(stopLimit, func() {
			c.fail("stop", "machine %d still runs %v after its stop\n%s", p.machine, stopLimit, stacksOf(c.seed))
		})
	case !due && p.stopTimer != nil:
		p.stopTimer.Stop()
		p.stopTimer = nil
	}
}

// change calls a function with the lock held, if the machine has a live process.
func (c *simulatedCluster) change(machine int, do func(*simulatedProcess)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.processes[machine]; p.alive() {
		do(p)
	}
}

func (c *simulatedCluster) running(machine int) (running bool) {
	c.change(machine, func(p *simulatedProcess) { running = p.running })
	return running
}

// finished reports whether a machine's latest process went through the last round, and ended well.
func (c *simulatedCluster) finished(machine int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.processes[machine]
	return p != nil && p.ended && p.err == nil
}

// watchedNetwork tells the cluster how far a process has got.
type watchedNetwork struct {
	transport.Network
	cluster *simulatedCluster
	process *simulatedProcess
}

// Watch is called as the nodes begin. A process that has named no round by then starts from the beginning.
func (n watchedNetwork) Watch() {
	n.cluster.change(n.process.machine, func(p *simulatedProcess) { p.running = true })
	n.cluster.checkStart(n.process)
	n.cluster.checkKept(n.process)
	n.Network.Watch()
}

func (n watchedNetwork) Link(id int) transport.Link { return pacedLink{n.Network.Link(id), n} }

// pacedLink makes training take simulated time. Else a node that waits for nobody would end its run in an instant.
type pacedLink struct {
	transport.Link
	network watchedNetwork
}

// Use is what a gossip peer calls before each round's training.
func (l pacedLink) Use(peers []int) {
	l.Link.Use(peers)
	if l.network.cluster.running(l.network.process.machine) {
		l.train()
	}
}

func (l pacedLink) Send(to int, f *wire.Frame) {
	if f.Kind == wire.Result {
		l.train()
	}
	if f.Kind.Counted() {
		l.network.cluster.sent(f.Round)
	}
	l.Link.Send(to, f)
}

func (l pacedLink) train() {
	select {
	case <-time.After(simulatedTraining):
	case <-l.network.process.killed.Done():
	}
}
