// Package cluster keeps the machines of a run in step, below the patterns that the nodes
// follow: it holds the start barrier, agrees on the rounds to checkpoint or stop at, shares
// progress, and gathers the results. A single machine is a cluster with nobody to ask.
//
// What must arrive goes over streams and is acknowledged. Gossipsub carries only each
// machine's latest status, which is repeated.
package cluster

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/transport"
	"github.com/starling-learn/starling/internal/transport/p2p"
)

// Options describes this machine's part.
type Options struct {
	Machine int
	// Addresses has an entry per machine. It is empty, and Network may be nil, for a run on one.
	Addresses []string
	Network   *p2p.Network
	// HasCoordinator is set if the run's model lives on this machine alone, so it cannot rejoin without its files.
	HasCoordinator bool

	Timeout, StartTimeout time.Duration
	// SaveEvery is the rounds between checkpoints. If it is 0, there is one every SaveInterval.
	SaveEvery    int
	SaveInterval time.Duration

	// Progress returns this machine's. Notify tells the user something. Abort ends the run at once.
	Progress func() Progress
	Notify   func(message string)
	Abort    func(error)
}

// Progress is how far some nodes have got.
type Progress struct {
	Round       int     `json:"round"` // the fewest rounds done; −1 if none of the nodes counts rounds
	BytesSent   int64   `json:"bytes_sent"`
	AccuracySum float64 `json:"accuracy_sum"`
	Evaluated   int     `json:"evaluated"`
}

// Add returns the progress of two sets of nodes together.
func (p Progress) Add(q Progress) Progress {
	if p.Round < 0 || q.Round >= 0 && q.Round < p.Round {
		p.Round = q.Round
	}
	return Progress{p.Round, p.BytesSent + q.BytesSent, p.AccuracySum + q.AccuracySum, p.Evaluated + q.Evaluated}
}

// Cluster is this machine's view of the run. Call Meet, Ready, Finish and Close in that
// order. The other methods may be called by any goroutine between Meet and Close.
type Cluster struct {
	Options
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
	news    transport.Signal // this machine's status has changed
	topic   topic

	mu        sync.Mutex
	agreement *agreement
	changed   chan struct{} // closed, and replaced, whenever anything here changes
	hello     Hello
	silence   []time.Duration
	reports   [][]byte
	savers    map[int]int // by round, how many of this machine's nodes have its checkpoint
	nodes     int
}

// New prepares a cluster for a machine with this many nodes.
func New(o Options, nodes int) *Cluster {
	machines := max(1, len(o.Addresses))
	c := &Cluster{
		Options: o, news: transport.NewSignal(), agreement: newAgreement(o.Machine, machines, 0), changed: make(chan struct{}),
		silence: make([]time.Duration, machines), reports: make([][]byte, machines), savers: map[int]int{}, nodes: nodes,
	}
	c.agreement.own().Process = rand.Uint64()
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close stops all background work.
func (c *Cluster) Close() {
	c.cancel()
	c.workers.Wait()
}

// others lists the other machines.
func (c *Cluster) others() (machines []int) {
	for m := range c.Addresses {
		if m != c.Machine {
			machines = append(machines, m)
		}
	}
	return machines
}

// update changes the state, and wakes whoever waits on it.
func (c *Cluster) update(change func(a *agreement)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	own := c.agreement.own()
	before := *own
	change(c.agreement)
	if own.Epoch != before.Epoch || own.StopAt != before.StopAt || own.Anchor != before.Anchor || !slices.Equal(own.Saved, before.Saved) {
		c.news.Raise()
	}
	close(c.changed)
	c.changed = make(chan struct{})
}

// until waits for a condition, which it checks with the lock held.
func (c *Cluster) until(ctx context.Context, done func(a *agreement) bool) error {
	for {
		c.mu.Lock()
		finished, changed := done(c.agreement), c.changed
		c.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Boundary is called by a node that has done this many rounds, before it starts the next.
// It says whether to save a checkpoint first, and whether to stop after that.
func (c *Cluster) Boundary(ctx context.Context, round int) (save, stop bool, err error) {
	err = c.until(ctx, func(a *agreement) bool {
		var wait bool
		save, stop, wait = a.pass(round)
		return !wait
	})
	return save || c.SaveEvery > 0 && round%c.SaveEvery == 0, stop, err
}

// Stop drains the run: every machine goes on to one round, saves it, and ends.
func (c *Cluster) Stop(why Stop) { c.update(func(a *agreement) { a.stop(why) }) }

// Stopped returns why the run is being drained, or nil.
func (c *Cluster) Stopped() *Stop {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.agreement.own().Stop
}

// Saved records that one of this machine's nodes has gained, or with −1 dropped, some checkpoints.
func (c *Cluster) Saved(change int, rounds ...int) {
	c.update(func(a *agreement) {
		for _, round := range rounds {
			if c.savers[round] += change; c.savers[round] == 0 {
				delete(c.savers, round)
			}
		}
		var complete []int
		for round, nodes := range c.savers {
			if nodes == c.nodes {
				complete = append(complete, round)
			}
		}
		slices.Sort(complete)
		a.setSaved(complete)
	})
}

// Keeps returns which checkpoints must not be removed yet.
func (c *Cluster) Keeps() func(round int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.agreement.keeps()
}

// Gone reports whether a machine has been silent for the timeout, or has left.
func (c *Cluster) Gone(machine int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.agreement.live[machine]
}

// WholeProgress returns the progress of all machines, as far as it is known.
func (c *Cluster) WholeProgress() Progress {
	whole := c.Progress()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.others() {
		s := c.agreement.machines[m]
		if !c.agreement.live[m] || s.Sequence == 0 {
			s.Progress = Progress{Round: -1, BytesSent: s.Progress.BytesSent}
		}
		whole = whole.Add(s.Progress)
	}
	return whole
}

// pause waits, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// saveRegularly lets the lowest live machine propose a checkpoint now and then.
func (c *Cluster) saveRegularly() {
	for c.SaveEvery == 0 && pause(c.ctx, c.SaveInterval) {
		c.update(func(a *agreement) {
			if slices.Index(a.live, true) == c.Machine {
				a.propose()
			}
		})
	}
}
