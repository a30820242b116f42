// Package experiment turns a config into this machine's running nodes. It is the library's front door.
package experiment

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/monitor"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/sharing"
)

var (
	// ErrRefused matches the errors that are found before any training: a bad config, bad
	// data, a folder or port that is in use, or machines that disagree.
	ErrRefused = errors.New("the run was refused")
	// ErrInterrupted matches the error of a run that was stopped, here or on another machine, and can be resumed.
	ErrInterrupted = errors.New("interrupted")
)

// Options is what a run needs besides its config.
type Options struct {
	// Out is the run folder.
	Out string
	// Machine is this one's index in cluster.machines. A site of cluster.sites is found by its key, and leaves this 0.
	Machine int
	// Resume goes on from the checkpoints in Out, or from the beginning if there are none.
	Resume bool
	// Without lists machines that are gone for good, by index, so that the rest go on without them. It needs Resume.
	Without []int
	// Metrics is a host:port on which Run serves Prometheus metrics and a health route, or "" for none.
	Metrics string
	// Strategies adds sharing strategies, by the name in lower case that sharing.strategy selects them with.
	Strategies map[string]sharing.Factory
	// Definitions adds sharing strategies that also state their keys, sizes and needs, or that wrap a built-in one.
	Definitions []sharing.Definition
	// Learners adds models, by the name in lower case that model.name selects them with.
	// One with the name of a built-in model takes its place.
	Learners map[string]node.Factory

	// Progress is called a few times a second, and once at the end. Notice gets warnings and
	// news of faults. They are called one at a time, and may be nil.
	Progress func(Progress)
	Notice   func(message string)

	ofSweep bool // the sweep speaks of the ignored keys, since another of its runs may use them
}

// Progress is the state of the whole run, on all machines.
type Progress struct {
	// Round is how many of the Rounds every node has done. Unit is "rounds", or "queries" if they count those.
	Round, Rounds int
	Unit          string
	BytesSent     int64
	// Accuracy is the mean of the latest evaluations, in percent, or nil before the first.
	Accuracy *float64
	// MostRounds is what the fastest node has done. With the barrier it is Round.
	MostRounds int
	// Elapsed is the run's time at the end of the latest round, and Duration the config's limit on that, or 0.
	Elapsed, Duration time.Duration
	// Simulated is set if those two are on the virtual clock.
	Simulated bool

	metrics *map[string]float64 // a pointer, so that two values of Progress can be compared
}

// Metrics returns the mean of the nodes' latest values of each metric, by name.
func (p Progress) Metrics() map[string]float64 {
	if p.metrics == nil {
		return nil
	}
	return *p.metrics
}

// Summary is the content of summary.json, which docs/run-folder.md describes field by field.
type Summary = runlog.Summary

// Run runs this machine's nodes to the end, and writes the run folder.
//
// When ctx ends, all machines go on to an agreed round, save it and stop, and the error is
// ErrInterrupted. The summary is nil only if the run never started. If ctx ends while the data is
// being loaded, Run returns at once, and the loading, which writes nothing, ends in the background.
//
// A site that has no nodes only relays. It writes no folder, and its summary has no scores.
func Run(ctx context.Context, config *configs.Config, o Options) (*Summary, error) {
	d, err := awaitDraft(ctx, config, o, nil)
	if err != nil {
		return nil, err
	}
	if d.monitor, err = monitor.Listen(o.Metrics); err != nil {
		return nil, refused(err)
	}
	defer d.monitor.Close()
	d.monitor.Follow(d.startingSnapshot)
	if d.onlyRelays() {
		return d.relay(ctx)
	}
	if err := d.checkOptions(); err != nil { // before any file is moved, or any totals leave
		return nil, refused(err)
	}
	p, err := d.complete(ctx)
	if err != nil {
		return nil, err
	}
	defer p.task.close()
	return p.run(ctx)
}

func awaitDraft(ctx context.Context, config *configs.Config, o Options, server *mode.Server) (*draft, error) {
	config = config.Clone() // the caller may change its own once Run has returned
	return await(ctx, func() (*draft, error) { return newDraft(config, o, server) }, nil)
}

// awaitPlan makes the plan, unless ctx ends first. The caller closes the plan's task.
func awaitPlan(ctx context.Context, config *configs.Config, o Options, server *mode.Server) (*plan, error) {
	d, err := awaitDraft(ctx, config, o, server)
	if err != nil {
		return nil, err
	}
	return d.complete(ctx)
}

// complete is the rest of awaitPlan.
func (d *draft) complete(ctx context.Context) (*plan, error) {
	if err := d.arrangeFolder(); err != nil {
		return nil, refused(err)
	}
	if _, err := await(ctx, func() (struct{}, error) { return struct{}{}, d.readData() }, nil); err != nil {
		return nil, err
	}
	if d.sites.unsettled() {
		if err := d.exchangeTotals(ctx); err != nil {
			return nil, err
		}
	}
	return await(ctx, func() (*plan, error) { return d.plan(ctx) }, func(p *plan) { p.task.close() })
}

// await takes a step of planning until ctx ends. The step cannot watch a context, because it may be inside a read
// from a pipe or a stalled mount. It holds no folder and no port, so it is safe to leave behind. A result that
// comes too late is given to discard, unless that is nil.
func await[T any](ctx context.Context, step func() (T, error), discard func(T)) (none T, err error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome)
	go func() {
		value, err := step()
		select {
		case done <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case result := <-done:
		if result.err == nil || ctx.Err() == nil {
			return result.value, refused(result.err)
		}
	case <-ctx.Done():
	}
	return none, fmt.Errorf("%w before the run started", ErrInterrupted)
}

// Check validates a config, its data, graph and partition, and describes the run for people to read.
// It uses no network.
func Check(config *configs.Config, o Options) (string, error) {
	d, err := newDraft(config, o, nil)
	if err == nil && d.onlyRelays() {
		return d.describeRelay(), nil
	}
	if err == nil {
		err = d.readData()
	}
	if err == nil && d.sites.unsettled() {
		if len(d.sites.files) == 0 {
			return d.describeWithoutFiles() + formatLines(d.describeRoutes()), nil
		}
		err = d.foresee()
	}
	if err != nil {
		return "", refused(err)
	}
	p, err := d.plan(context.Background())
	if err != nil {
		return "", refused(err)
	}
	defer p.task.close()
	return p.describe(), nil
}

type refusal struct{ error }

func (r refusal) Unwrap() error      { return r.error }
func (refusal) Is(target error) bool { return target == ErrRefused }

func refused(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}
