package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/transport/p2p"
)

const (
	askInterval = 50 * time.Millisecond
	// firstReminder is when the user is first told whom we wait for. The gaps then double.
	firstReminder = 2 * time.Second
	// courtesy is how long a machine that refuses to start stays, so that the others find out too.
	courtesy = 1500 * time.Millisecond
)

type phase int

const (
	meeting phase = iota
	ready         // its links are up, and its folder is in place
	running
	finished
)

// Hello is how a machine presents itself. Later versions must keep the field "version".
type Hello struct {
	Version  int               `json:"version"`
	Phase    phase             `json:"phase"`
	Settings map[string]string `json:"settings"` // all that machines must agree on
	Kernel   kernel.Path       `json:"kernel"`
	Holdings
}

// Holdings is what a machine has of an earlier run.
type Holdings struct {
	// Checkpoints are the rounds that all its nodes could resume from. Saved is set if any node has any.
	Checkpoints []int `json:"checkpoints"`
	Saved       bool  `json:"saved"`
	// Lacks names a node's folder that is missing, or a checkpoint that is damaged, if there is one.
	Lacks string `json:"lacks"`
}

// Start is where this machine's nodes begin.
type Start struct {
	Round int
	// Rejoin is set if other machines are running already.
	Rejoin bool
}

// MismatchError reports that two machines cannot be part of one run.
type MismatchError struct{ error }

func (c *Cluster) name(machine int) string {
	if len(c.Addresses) == 0 {
		return "this machine"
	}
	return fmt.Sprintf("machine %d (%s)", machine, c.Addresses[machine])
}

func (c *Cluster) setPhase(p phase) { c.update(func(*agreement) { c.hello.Phase = p }) }

// Meet waits for the other machines, checks that they mean the same run, and picks the round to start from.
func (c *Cluster) Meet(ctx context.Context, own Hello) (Start, error) {
	c.update(func(*agreement) { c.hello = own })
	if err := c.serve(); err != nil {
		return Start{}, err
	}
	hellos, err := c.gather(ctx, func(h Hello) (present, enough bool) { return h.Phase != finished, h.Phase == running })
	var start Start
	if err == nil {
		start, err = c.pickStart(own, hellos)
	}
	if _, mismatch := errors.AsType[MismatchError](err); mismatch && len(c.others()) > 0 {
		pause(ctx, courtesy)
	}
	c.update(func(a *agreement) {
		if a.frontier = start.Round; !start.Rejoin {
			a.own().Anchor = start.Round
		}
	})
	return start, err
}

func (c *Cluster) pickStart(own Hello, hellos map[int]Hello) (Start, error) {
	lists, newest := [][]int{own.Checkpoints}, NewestCommon([][]int{own.Checkpoints})
	for _, m := range slices.Sorted(maps.Keys(hellos)) {
		if h := hellos[m]; !kernel.SameBits(h.Kernel, own.Kernel) {
			c.Notify(fmt.Sprintf("%s uses the %s kernels and this one %s, so the result will differ in rounding from a run on one machine; "+
				"STARLING_KERNEL=portable on all makes them agree", c.name(m), h.Kernel, own.Kernel))
		}
	}
	saved := own.Saved
	for _, h := range hellos {
		if h.Phase != running {
			lists, saved = append(lists, h.Checkpoints), saved || h.Saved
		} else if c.HasCoordinator && own.Lacks != "" && newest == 0 {
			return Start{}, c.wouldStartOver(c.Machine, own)
		} else {
			return Start{newest, true}, nil
		}
	}
	// A kill before the first common checkpoint leaves nothing to go back to. Missing files are another matter.
	start := Start{Round: NewestCommon(lists)}
	hellos[c.Machine] = own
	for _, m := range slices.Sorted(maps.Keys(hellos)) {
		if start.Round == 0 && saved && hellos[m].Lacks != "" {
			return Start{}, c.wouldStartOver(m, hellos[m])
		}
	}
	return start, nil
}

func (c *Cluster) wouldStartOver(machine int, h Hello) error {
	return MismatchError{fmt.Errorf("%s lacks %s, and starting over would discard the run; "+
		"give it --resume and the folder with its nodes' files, or choose a new --out on all machines", c.name(machine), h.Lacks)}
}

// Ready tells the others that this machine can start, and unless it rejoins, waits until they can too.
func (c *Cluster) Ready(ctx context.Context, start Start) error {
	if c.setPhase(ready); !start.Rejoin {
		if _, err := c.gather(ctx, func(h Hello) (present, enough bool) { return h.Phase >= ready, false }); err != nil {
			return err
		}
	}
	c.setPhase(running)
	c.workers.Go(c.saveRegularly)
	c.startStatus()
	return nil
}

// gathering is the state of one wait for all machines.
type gathering struct {
	sync.Mutex
	hellos  map[int]Hello
	missing map[int]string // why
}

var errEnough = errors.New("no need to wait for the rest")

// gather asks every machine for its Hello until judge finds it present, or one enough.
func (c *Cluster) gather(parent context.Context, judge func(Hello) (present, enough bool)) (map[int]Hello, error) {
	g := &gathering{hellos: map[int]Hello{}, missing: map[int]string{}}
	if len(c.others()) == 0 {
		return g.hellos, nil
	}
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	var askers sync.WaitGroup
	for _, m := range c.others() {
		g.missing[m] = "it does not answer"
	}
	for _, m := range c.others() {
		askers.Go(func() { c.keepAsking(ctx, end, g, m, judge) })
	}
	go func() {
		askers.Wait()
		end(errEnough)
	}()
	timeUp := time.AfterFunc(c.StartTimeout, func() {
		end(fmt.Errorf("after %v (cluster.start_timeout), still missing: %s", c.StartTimeout, c.describeMissing(g)))
	})
	defer timeUp.Stop()
	for gap := firstReminder; pause(ctx, gap); gap = min(2*gap, time.Minute) {
		c.Notify("waiting for " + c.describeMissing(g))
	}
	askers.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, errEnough) {
		return nil, cause
	}
	return g.hellos, nil
}

func (c *Cluster) keepAsking(ctx context.Context, end func(error), g *gathering, m int, judge func(Hello) (present, enough bool)) {
	for gap := askInterval / 10; ; gap = min(2*gap, 4*askInterval) {
		var h Hello
		why, err := "it is not ready", c.ask(ctx, m, helloProtocol, nil, &h)
		switch {
		case p2p.IsStranger(err):
			end(MismatchError{fmt.Errorf("%s answers with another identity: it has a different cluster secret, "+
				"or was given the wrong --machine, or another run uses that port", c.name(m))})
		case err != nil:
			why = p2p.Explain(err)
		case c.compare(m, h) != nil:
			end(MismatchError{c.compare(m, h)})
		default:
			if present, enough := judge(h); present {
				g.Lock()
				defer g.Unlock()
				g.hellos[m] = h
				if delete(g.missing, m); enough {
					end(errEnough)
				}
				return
			}
		}
		g.Lock()
		g.missing[m] = why
		g.Unlock()
		if !pause(ctx, gap) {
			return
		}
	}
}

func (c *Cluster) describeMissing(g *gathering) string {
	g.Lock()
	defer g.Unlock()
	var parts []string
	for _, m := range slices.Sorted(maps.Keys(g.missing)) {
		parts = append(parts, c.name(m)+": "+g.missing[m])
	}
	return strings.Join(parts, "; ")
}

func (c *Cluster) compare(m int, theirs Hello) error {
	if theirs.Version != c.hello.Version {
		return fmt.Errorf("%s speaks protocol version %d and this one %d; run the same Starling on all", c.name(m), theirs.Version, c.hello.Version)
	}
	if differences := Differences(c.hello.Settings, theirs.Settings, "there"); differences != "" {
		return fmt.Errorf("%s is set up for another run: %s", c.name(m), differences)
	}
	return nil
}

// Differences lists the keys whose values differ, as in "train.lr is 0.1 here and 0.2 there".
func Differences(ours, theirs map[string]string, there string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		// A key that only one side has follows from another that differs, or is newer than a stored run.
		if other, both := theirs[key]; both && other != ours[key] {
			parts = append(parts, fmt.Sprintf("%s is %.80s here and %.80s %s", key, ours[key], other, there))
		}
	}
	return strings.Join(parts, "; ")
}
