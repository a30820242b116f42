package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/net/transport"
)

const (
	// firstReminder is when the user is first told whom we wait for. The gaps then double.
	firstReminder = 2 * time.Second
	// linger is how long a machine that will not start stays, so that the others find out why.
	linger = 1500 * time.Millisecond
)

// Hello is how a machine presents itself.
type Hello struct {
	Settings map[string]string `json:"settings"` // all that machines must agree on
	Kernel   kernel.Path       `json:"kernel"`
	// Finished is set if its folder shows that the run has ended already.
	Finished bool `json:"finished,omitempty"`
	Holdings
}

// Start is where this machine's nodes begin.
type Start struct {
	Round int
	// Rejoin is set if other machines are running already, and Alone if they have all finished and left.
	Rejoin, Alone bool
}

// MismatchError reports that the machines cannot be part of one run, or cannot resume it.
type MismatchError struct{ error }

// ErrFinished is returned by Meet if another machine says that the run has ended already.
var ErrFinished = errors.New("the run has finished already")

var errEarlierRun = errors.New("it is still finishing an earlier run")

// Meet waits for the other machines, checks that they mean the same run, and picks the round to start from.
// The mesh may be nil for a run on one machine.
func (c *Cluster) Meet(ctx context.Context, mesh transport.Mesh, own Hello) (Start, error) {
	c.open(mesh, own)
	var start Start
	err := c.await(ctx, func() (missing []string, err error) {
		start, missing, err = c.tryToStart()
		return missing, err
	})
	if _, mismatch := errors.AsType[MismatchError](err); mismatch && c.mesh != nil {
		sleep(ctx, linger)
	}
	if err == nil {
		c.update(func(v *majority) {
			c.warnOfKernels()
			if !start.Rejoin {
				c.leaveOutAbsent()
				v.own().Phase = linking
				v.own().Start = start.Round
			}
		})
	}
	return start, err
}

// tryToStart returns where this machine starts, or whom it waits for. The caller holds the lock.
func (c *Cluster) tryToStart() (start Start, missing []string, err error) {
	if c.mismatch != nil {
		return start, nil, c.mismatch
	}
	if joinable := c.joinable(); len(joinable) > 0 {
		start, err = c.pickRejoin(joinable)
		return start, nil, err
	}
	missing = c.absentees(func(p *peer) bool { return p.hello != nil && !p.answer.ending() })
	missing = append(c.absentRelays(), missing...)
	if c.Quorum == 0 {
		if len(missing) == 0 {
			start, err = c.pickStart()
		}
		return start, missing, err
	}
	start, decided, err := c.decideByQuorum(len(missing) == 0)
	switch {
	case decided:
		return start, nil, err
	case len(missing) == 0:
		missing = []string{c.name(c.gatherer()) + ": it has yet to meet the others"}
	}
	return start, missing, nil
}

// Ready tells the others that this machine's links are up, and waits until theirs are too.
// Nothing can go wrong at the start after that, so it is the moment to change the folder.
func (c *Cluster) Ready(ctx context.Context, start Start) error {
	if start.Rejoin || start.Alone {
		return nil
	}
	c.update(func(v *majority) { v.own().Phase = ready })
	return c.await(ctx, func() ([]string, error) {
		for m, p := range c.peers {
			switch {
			case c.hasFailedAlready(m):
				return nil, nil
			case p.trouble != nil || c.view.excluded(m):
			case p.answer.Phase >= running: // so it has seen all of them ready
				return nil, nil
			case p.answer.Phase > meeting && p.answer.Start != start.Round:
				return nil, fmt.Errorf("%s would start after round %d and this one after %d, as a folder changed "+
					"while they met; start all machines again", c.name(m), p.answer.Start, start.Round)
			}
		}
		return c.absentees(func(p *peer) bool { return p.answer.Phase == ready }), nil
	})
}

// hasFailedAlready reports whether a machine that this one has met has begun, and failed at once. It may have left
// before it could be asked again, so its own question is all that shows it. The caller holds the lock.
func (c *Cluster) hasFailedAlready(m int) bool {
	p := c.peers[m]
	return c.needed(m) && p.asked.Left && p.asked.Process == p.answer.Process
}

// Begin makes this machine part of the run. Its nodes may start then.
func (c *Cluster) Begin(start Start) {
	c.update(func(v *majority) {
		v.own().Phase = running
		v.frontier = start.Round
		c.pace = pace{slowest: start.Round, limit: start.Round + leastLead}
		switch {
		case start.Alone:
			for _, m := range v.others(anyMachine) {
				v.machines[m].Phase = over
				v.markGone(m)
			}
		case start.Rejoin:
			c.rejoin()
		default:
			v.own().Anchor = start.Round
			for _, m := range v.others(c.hasFailedAlready) {
				c.take(m, message{Status: c.peers[m].asked}, false)
			}
		}
	})
	c.workers.Go(c.keepTime)
	c.workers.Go(c.saveRegularly)
}

// rejoin takes the statuses that came at the barrier, which say who is away, and that this machine is behind.
func (c *Cluster) rejoin() {
	joinable := c.joinable()
	for _, m := range joinable {
		c.view.hear(m, c.peers[m].answer)
	}
	for _, m := range joinable {
		c.view.inherit(c.peers[m].answer)
	}
	c.view.review(0)
}

// await waits until check, which is called with the lock held, has an error or misses nobody.
func (c *Cluster) await(ctx context.Context, check func() (missing []string, err error)) error {
	errTimeUp := errors.New("the time is up")
	limited, cancel := context.WithTimeoutCause(ctx, cmp.Or(c.StartTimeout, firstReminder), errTimeUp)
	defer cancel()
	for gap := firstReminder; ; gap = min(2*gap, time.Minute) {
		var missing []string
		var failure error
		reminder, cancel := context.WithTimeout(limited, gap)
		err := c.until(reminder, func(*majority) bool {
			missing, failure = check()
			return failure != nil || len(missing) == 0
		})
		cancel()
		switch cause := context.Cause(limited); {
		case err == nil:
			return failure
		case errors.Is(cause, errTimeUp):
			return fmt.Errorf("after %v (cluster.start_timeout), still missing: %s%s",
				c.StartTimeout, strings.Join(missing, "; "), c.quorumHint()+c.withoutHint())
		case cause != nil:
			return cause
		}
		c.Notify("waiting for " + strings.Join(missing, "; "))
	}
}

func (c *Cluster) withoutHint() string {
	if len(c.hello.Checkpoints) == 0 {
		return ""
	}
	return "; to go on without machines that are gone for good, list them after --without"
}

// absentees names the machines that are needed and not present, with the reasons.
func (c *Cluster) absentees(present func(*peer) bool) (missing []string) {
	for _, m := range c.view.others(c.needed) {
		var why string
		switch p := c.peers[m]; {
		case p.trouble != nil:
			why = p.trouble.Error()
		case slices.Contains(p.answer.Without, c.Machine):
			why = "it is starting without this machine, which will join it then"
		case present(p):
			continue
		case p.answer.ending():
			why = "it is still stopping"
		default:
			why = "it is not ready"
		}
		missing = append(missing, c.name(m)+": "+why)
	}
	return missing
}

func (c *Cluster) needed(m int) bool { return !c.view.excluded(m) }

// joinable lists the machines that are running, and will go on doing so.
func (c *Cluster) joinable() []int {
	return c.view.others(func(m int) bool {
		p := c.peers[m]
		return p.hello != nil && p.answer.Phase >= running && p.answer.Phase < over && !p.answer.ending()
	})
}

// takeAtBarrier looks in a message for a reason not to start.
func (c *Cluster) takeAtBarrier(m int, from message) {
	theirs := from.Status
	if from.Hello == nil || theirs.ending() {
		return
	}
	differences := c.Differences(from.Hello.Settings)
	// A script that does one run after another may start here while the last one is still ending there.
	if theirs.done() && !from.Hello.Finished && (c.Fresh || differences != "") {
		c.peers[m].hello = nil
		c.peers[m].trouble = errEarlierRun
		return
	}
	if differences != "" {
		c.refuse(m, c.errOtherRun(m, differences))
		return
	}
	ours := c.view.own().Without
	switch {
	case theirs.Phase == over && c.needed(m):
		c.mismatch = cmp.Or(c.mismatch, ErrFinished)
	case c.Quorum > 0: // one machine decides for all
	case theirs.Phase < running && !slices.Contains(theirs.Without, c.Machine) && !slices.Equal(theirs.Without, ours):
		c.refuse(m, c.errOtherWithout(m, theirs.Without))
	}
}

func (c *Cluster) errOtherRun(m int, differences string) error {
	return fmt.Errorf("%s is set up for another run: %s", c.name(m), differences)
}

func (c *Cluster) errOtherWithout(m int, theirs []int) error {
	return fmt.Errorf("%s leaves out %s, and this one %s; give all the same --without",
		c.name(m), c.nameAll(theirs), c.nameAll(c.view.own().Without))
}

// nameAll words a list of machines, which may have come from another.
func (c *Cluster) nameAll(machines []int) string {
	var names []string
	for m, name := range c.Names {
		if slices.Contains(machines, m) {
			names = append(names, name)
		}
	}
	return cmp.Or(strings.Join(names, ", "), "nobody")
}

func (c *Cluster) refuse(m int, reason error) {
	if c.mismatch == nil && c.needed(m) {
		c.mismatch = MismatchError{reason}
	}
}

// pickStart picks the round when no machine is running yet. All pick from the same holdings, so they agree.
func (c *Cluster) pickStart() (Start, error) {
	var machines []Holdings
	lost := ""
	for m, p := range c.peers {
		hello := p.hello
		switch {
		case m == c.Machine:
			hello = &c.hello
		case !c.needed(m) || slices.Contains(c.absent, m):
			continue
		case p.answer.Phase > meeting: // it chose with this machine's former process
			return c.followPick(p.answer.Start)
		}
		machines = append(machines, hello.Holdings)
		if lost == "" && hello.Lost != "" {
			lost = c.name(m) + " lacks " + hello.Lost
		}
	}
	round, ok := pickRound(machines, c.Led)
	switch {
	case ok:
		return Start{Round: round}, nil
	case c.Led:
		return Start{}, c.errNoCoordinator()
	}
	return Start{}, MismatchError{fmt.Errorf("%s, no node has a checkpoint to take its place, and starting over "+
		"would discard the run; put the files back, or choose a new --out on all machines", lost)}
}

// followPick takes the round that another machine has picked. That may have gone by a folder that this
// machine no longer has. Other nodes can take a model then, but a coordinator would train from the initial one.
func (c *Cluster) followPick(round int) (Start, error) {
	coordinates := c.Led && c.Machine == 0
	if coordinates && round > 0 && !slices.Contains(c.hello.Coordinator, round) {
		return Start{}, c.errNoCoordinator()
	}
	return Start{Round: round}, nil
}

// pickRejoin picks the round from which this machine joins those that are running.
func (c *Cluster) pickRejoin(running []int) (Start, error) {
	coordinates := c.Led && c.Machine == 0
	start := Start{Round: c.hello.rejoinRound(coordinates), Rejoin: true}
	othersSaved := slices.ContainsFunc(running, func(m int) bool { return len(c.peers[m].answer.Saved) > 0 })
	if coordinates && start.Round == 0 && (othersSaved || c.hello.Lost != "") {
		return Start{}, c.errNoCoordinator()
	}
	return start, nil
}

func (c *Cluster) errNoCoordinator() error {
	remedy := "give it --resume and the folder with its nodes' files"
	if c.Roster != "" {
		remedy = "keep the site that has one first in cluster.sites and give it --resume"
	}
	return MismatchError{fmt.Errorf("%s lacks an undamaged checkpoint of the coordinator, which alone has the model, "+
		"and starting over would discard the run; %s, or choose a new --out on all machines", c.name(0), remedy)}
}

func (c *Cluster) warnOfKernels() {
	for m, p := range c.peers {
		if p.hello != nil && !kernel.SameBits(p.hello.Kernel, c.hello.Kernel) {
			c.view.tell("%s uses the %s kernels and this one %s, so the result will differ in rounding from a run on "+
				"one machine; STARLING_KERNEL=portable on all makes them agree", c.name(m), p.hello.Kernel, c.hello.Kernel)
		}
	}
}

// AnnounceFinished takes the place of Meet on a machine whose folder shows that the run has ended already.
// It stays a moment to tell the others, whose own folders may not show it.
func (c *Cluster) AnnounceFinished(ctx context.Context, mesh transport.Mesh, own Hello) {
	own.Finished = true
	c.update(func(v *majority) { v.own().Phase = over })
	c.open(mesh, own)
	ctx, cancel := context.WithTimeout(ctx, farewellLimit)
	defer cancel()
	_ = c.until(ctx, func(v *majority) bool { // those that come later cannot be told
		unaware := func(m int) bool { return c.needed(m) && c.peers[m].told < over && c.peers[m].asked.Phase < over }
		unawareRelay := func(m int) bool { return c.awaitsRelay(m) && c.peers[m].told < over }
		return len(v.others(unaware)) == 0 && !slices.ContainsFunc(c.Relays, unawareRelay)
	})
}
