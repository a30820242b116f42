// Package cluster keeps the machines of a run in step, below the modes that the nodes
// follow: it holds the start barrier, judges which machines are alive, agrees on the rounds to
// checkpoint or stop at, shares progress, and gathers the results. A single machine is a
// cluster with nobody to ask.
//
// There is one kind of exchange. Every machine keeps sending each other one its status, and gets
// that one's in return. All decisions follow from the latest statuses, so nothing depends on
// any one message, or on a connection that lasts. The types agreement, roster and majority make
// those decisions and do no I/O. Cluster feeds them, and holds the lock that guards them.
package cluster

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

// Options describes this machine's part.
type Options struct {
	Machine int
	// Names says how messages call each machine. It is empty for a run on one.
	Names []string
	// Quorum is how many machines the run may start with, or 0 if it needs all.
	Quorum int
	// Roster is a fingerprint of the sites, if machines have keys of their own. None is then believed about another.
	Roster string
	// Relays lists the sites that only relay. Through lists those with an address, if this one has none.
	Relays, Through []int
	// Without lists the machines that are gone for good.
	Without []int
	// Fresh is set if this machine neither resumes nor may come late. A run that has ended is then not its own.
	Fresh bool
	// Led is set if the run has a coordinator. That is on machine 0.
	Led bool
	// OnlyCoordinates is set if that is this machine's only node. It then makes no quorum with relays alone.
	OnlyCoordinates bool
	// Pooled is the outcome of the pooling, if the run has one, for the machines that lack it.
	Pooled []byte

	Timeout, StartTimeout time.Duration
	// Patience is how long this machine waits in a minority. If it is 0, it does not.
	Patience time.Duration
	// RelayPatience is how long a site of workers keeps its links while it reaches no relay to its coordinator.
	RelayPatience time.Duration
	// SaveEvery is the rounds between checkpoints. If it is 0, there is one every SaveInterval.
	SaveEvery    int
	SaveInterval time.Duration

	// Progress returns this machine's, and Activity a count that rises while its nodes compute.
	Progress func() Progress
	Activity func() int64
	// Differences says how another machine's settings differ from this one's, if they do.
	Differences func(theirs map[string]string) string
	// Notify tells the user something. Abort ends the run at once.
	Notify func(message string)
	Abort  func(error)
}

// Progress is how far some nodes have got.
type Progress struct {
	Round     int   `json:"round"` // the fewest rounds done; −1 if none of the nodes counts rounds
	BytesSent int64 `json:"bytes_sent"`
	// MostRounds and Seconds are those of the nodes that are furthest.
	MostRounds int     `json:"most_rounds,omitempty"`
	Seconds    float64 `json:"seconds,omitempty"`
	// Scores has the nodes' latest metrics, by name. Only Gather changes it, and only in its own result.
	Scores map[string]Mean `json:"scores,omitempty"`
}

// Mean is the sum of some values, and their number.
type Mean struct {
	Sum   float64 `json:"sum"`
	Count int     `json:"count"`
}

// Gather returns the progress of several sets of nodes together.
func Gather(parts ...Progress) Progress {
	whole := Progress{Round: -1, Scores: map[string]Mean{}}
	for _, part := range parts {
		if whole.Round < 0 || part.Round >= 0 && part.Round < whole.Round {
			whole.Round = part.Round
		}
		whole.BytesSent += part.BytesSent
		whole.MostRounds = max(whole.MostRounds, part.MostRounds)
		whole.Seconds = max(whole.Seconds, part.Seconds)
		for name, mean := range part.Scores {
			sofar := whole.Scores[name]
			whole.Scores[name] = Mean{Sum: sofar.Sum + mean.Sum, Count: sofar.Count + mean.Count}
		}
	}
	return whole
}

// Cluster is this machine's view of the run. Call Meet, Ready, Begin, Finish, Farewell and Close
// in that order. The other methods may be called by any goroutine at any time.
type Cluster struct {
	Options
	ctx        context.Context
	cancel     context.CancelFunc
	workers    sync.WaitGroup
	hurry      context.Context // ends when nodes are to wait no longer
	startHurry context.CancelFunc

	// Meet sets these, before anything else runs.
	mesh  transport.Mesh
	hello Hello

	mu       sync.Mutex
	view     *majority
	changed  chan struct{} // closed, and replaced, whenever anything here changes
	peers    []*peer       // by machine
	mismatch error
	drain    drain
	pace     pace
	report   []byte      // this machine's, once its nodes are done
	savers   map[int]int // by round, how many of this machine's nodes have its checkpoint
	nodes    int

	quorateSince time.Time // zero while too few machines are at the barrier
	absent       []int     // the machines that a quorum has not waited for
}

// New prepares a cluster for a machine with this many nodes.
func New(o Options, nodes int) *Cluster {
	c := &Cluster{Options: o, changed: make(chan struct{}), savers: map[int]int{}, nodes: nodes}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.hurry, c.startHurry = context.WithCancel(context.Background())
	machines := max(1, len(o.Names))
	known := newRoster(newAgreement(o.Machine, machines, 0), o.Timeout, c.name)
	c.view = &majority{roster: known, patience: o.Patience, outage: outage{patience: o.RelayPatience}}
	c.view.own().Process = rand.Uint64() | 1
	for _, m := range o.Relays {
		c.view.onlyRelays(m)
	}
	for _, m := range c.view.others(func(m int) bool { return slices.Contains(o.Without, m) }) {
		c.view.exclude(m)
	}
	for range machines {
		c.peers = append(c.peers, newPeer())
	}
	return c
}

// Close stops all background work.
func (c *Cluster) Close() {
	c.cancel()
	c.workers.Wait()
}

func (c *Cluster) name(machine int) string {
	if len(c.Names) == 0 {
		return "this machine"
	}
	return c.Names[machine]
}

func anyMachine(int) bool { return true }

// update changes the state, and then wakes whoever waits on it and passes on what is new.
func (c *Cluster) update(change func(v *majority)) {
	c.mu.Lock()
	before := *c.view.own()
	returns := c.view.returns
	change(c.view)
	if !before.sameNews(c.view.own()) || c.view.returns > returns {
		for _, p := range c.peers {
			p.news.Raise()
		}
	}
	close(c.changed)
	c.changed = make(chan struct{})
	notices := c.view.notices
	c.view.notices = nil
	c.mu.Unlock()

	for _, notice := range notices {
		c.Notify(notice)
	}
}

// until waits for a condition, which it checks with the lock held.
func (c *Cluster) until(ctx context.Context, done func(v *majority) bool) error {
	for {
		c.mu.Lock()
		met := done(c.view)
		changed := c.changed
		c.mu.Unlock()
		if met {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// read returns something from the state.
func read[T any](c *Cluster, get func(v *majority) T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return get(c.view)
}

// Boundary is called by a node that has done this many rounds, before it starts the next.
// It says whether to save a checkpoint first, and whether to stop after that.
func (c *Cluster) Boundary(ctx context.Context, round int) (save, stop bool, err error) {
	err = c.until(ctx, func(v *majority) bool {
		if c.stopsShort(round) {
			stop = true
			return true
		}
		if v.waiting() {
			return false
		}
		var wait bool
		save, stop, wait = v.pass(round)
		return !wait
	})
	regular := c.SaveEvery > 0 && round%c.SaveEvery == 0
	return save || stop || regular, stop, err
}

// Saved records that one of this machine's nodes has gained, or with −1 dropped, some checkpoints.
func (c *Cluster) Saved(change int, rounds ...int) {
	c.update(func(v *majority) {
		for _, round := range rounds {
			c.savers[round] += change
		}
		maps.DeleteFunc(c.savers, func(_, nodes int) bool { return nodes == 0 })
		v.setSaved(heldBy(c.nodes, c.savers))
	})
}

// Keeps returns which checkpoints must not be removed yet.
func (c *Cluster) Keeps() func(round int) bool { return read(c, (*majority).keeps) }

// AwaitWorthKeeping waits until a resume must no longer start from the beginning: all machines
// have a checkpoint, or this one has, and goes on without another.
func (c *Cluster) AwaitWorthKeeping(ctx context.Context) error {
	return c.until(ctx, func(v *majority) bool {
		return v.own().Anchor > 0 || len(v.own().Saved) > 0 && len(v.others(v.silent)) > 0
	})
}

// Judge says what the links should make of a machine's silence.
func (c *Cluster) Judge(machine int) transport.Verdict {
	return read(c, func(v *majority) transport.Verdict { return v.verdict(machine) })
}

// Excluded reports whether the loss of a machine is no news, as the run goes on without it by the user's word or
// by a quorum. That also holds while one that has joined since is answering: a node that was training hears of
// the absence only afterwards.
func (c *Cluster) Excluded(machine int) bool {
	return read(c, func(v *majority) bool {
		answers := c.peers[machine].trouble == nil && !v.suspect(machine)
		return v.excluded(machine) || v.contacts[machine].late && answers
	})
}

// Behind reports whether the others went on without this machine, so that its nodes may skip to their round.
func (c *Cluster) Behind() bool { return read(c, (*majority).behind) }

// CutOff lists the machines that are known to have trained as a minority.
func (c *Cluster) CutOff() []int {
	return read(c, func(v *majority) (machines []int) {
		for m, s := range v.machines {
			if s.CutOff {
				machines = append(machines, m)
			}
		}
		return machines
	})
}

// Outlook is how the run stands, for those who watch it.
type Outlook struct {
	Running, Paused, Stopping bool
	// Answering says of each machine whether it has answered the last question. This one has.
	Answering []bool
}

// Outlook returns how the run stands now.
func (c *Cluster) Outlook() Outlook {
	return read(c, func(v *majority) Outlook {
		o := Outlook{Running: v.own().Phase >= running, Paused: v.paused && v.mayWait(), Stopping: v.own().Stop != nil}
		for m, p := range c.peers {
			o.Answering = append(o.Answering, m == c.Machine || p.trouble == nil)
		}
		return o
	})
}

// WholeProgress returns the progress of all machines, as far as it is known.
func (c *Cluster) WholeProgress() Progress {
	parts := []Progress{c.Progress()}
	return read(c, func(v *majority) Progress {
		for _, m := range v.others(anyMachine) {
			s := v.machines[m]
			if !v.live[m] || s.Sequence == 0 {
				s.Progress = Progress{Round: -1, BytesSent: s.Progress.BytesSent}
			}
			parts = append(parts, s.Progress)
		}
		return Gather(parts...)
	})
}

// sleep waits, and reports whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// tick is the usual gap between two questions to a machine. A shorter one would crowd a slow link.
func (c *Cluster) tick() time.Duration { return min(c.Timeout/8, time.Second) }

// keepTime lets time pass for the roster, the pace and a stop.
func (c *Cluster) keepTime() {
	bytes := make([]int64, len(c.peers))
	for sleep(c.ctx, c.tick()) {
		progress := c.Progress()
		activity := c.Activity()
		if c.mesh != nil {
			activity += c.mesh.Moved()
			for m := range bytes {
				bytes[m] = c.mesh.Heard(m)
			}
		}
		c.update(func(v *majority) {
			v.own().Progress = progress
			v.own().Activity = activity
			v.tick(c.tick(), bytes)
			v.review(c.tick())
			c.pace.follow(v.slowest())
			c.watchDrain(c.tick())
		})
	}
}

// saveRegularly lets the lowest live machine propose a checkpoint now and then.
func (c *Cluster) saveRegularly() {
	for c.SaveEvery == 0 && sleep(c.ctx, c.SaveInterval) {
		c.update(func(v *majority) {
			if slices.Index(v.live, true) == c.Machine {
				v.propose()
			}
		})
	}
}
