package experiment

import (
	"context"
	"errors"
	"fmt"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/sweep"
	"github.com/starling-learn/starling/internal/analysis/report"
)

// Grid says which runs a sweep has: every combination of the varied keys, each with the same seeds.
type Grid struct {
	// Vary has a key and its values in each entry, as in "graph.kind=ring,full".
	// Commas inside brackets, braces or quotes do not split.
	Vary []string
	// Seeds is how many each setting runs with, counting up from the config's. It must be at least 1.
	Seeds int
	// Target, if set, is an accuracy in percent. The rows then say what it took to reach it.
	Target *float64
	// Starting, if set, is called before each run that is not finished already. Numbers count from 1.
	Starting func(number, total int, name string)
}

// SweepResult compares a sweep's settings.
type SweepResult struct {
	// Rows has one for each setting. The last key in Grid.Vary changes fastest.
	Rows []SweepRow
	// Table is the rows as aligned lines, for people to read. Its layout may change.
	Table string
}

// SweepRow sums up the finished runs of one setting, as a line of results.csv does.
type SweepRow struct {
	// Values has one for each key in Grid.Vary.
	Values []string
	// Runs counts the finished runs, which are the complete and the degraded ones.
	Runs int
	// Edges and SpectralGap are measured only for gossip on a fixed graph.
	Edges, SpectralGap Estimate
	// Accuracy, in percent, and Loss are the final ones on the test set.
	Accuracy, Loss Estimate
	// Metrics has the final value of each of a learner's own metrics, by name.
	Metrics map[string]Estimate
	// Bytes are those that all nodes sent.
	Bytes, Seconds Estimate
	// RoundsToTarget and BytesToTarget cover only the runs that reached Grid.Target.
	RoundsToTarget, BytesToTarget Estimate
}

// Estimate is the mean of a value over the N runs that have it; if N is 0, it says nothing.
// If N is above 1, Mean ± Margin is its 95% interval, by Student's t.
type Estimate struct {
	N            int
	Mean, Margin float64
}

// Sweep does the runs of a grid one at a time on this machine, and compares them. It writes
// their folders, results.csv and report.html into o.Out, as docs/analysis.md describes.
//
// Every setting is checked before the first run, and an error from that matches ErrRefused. Calling Sweep
// again goes on: finished runs are skipped, and broken ones resumed. So o.Resume is not used, and nor are
// o.Machine and o.Without. A run that fails does not stop the others. When ctx ends, the current run is
// saved, and the error matches ErrInterrupted. In both cases the result covers the runs that have finished.
// It is nil only if the sweep never started, or if its folder could not be written or read.
func Sweep(ctx context.Context, config *configs.Config, grid Grid, o Options) (*SweepResult, error) {
	if o.Out == "" {
		return nil, refused(errors.New("a sweep needs its folder named in Options.Out"))
	}
	s, err := sweep.New(ctx, config, sweepOptions(grid, o))
	if errors.Is(err, ErrInterrupted) {
		return nil, fmt.Errorf("%w before the sweep started", ErrInterrupted)
	}
	if err != nil {
		return nil, refused(err)
	}
	defer s.Close()
	for _, note := range ignoredNotes(config, s.Ignored()) {
		if o.Notice != nil {
			o.Notice(note)
		}
	}
	rows, err := s.Run(ctx)
	if rows == nil {
		return nil, err
	}
	result := &SweepResult{Table: sweep.Text(rows)}
	for _, row := range rows {
		result.Rows = append(result.Rows, newSweepRow(row))
	}
	return result, err
}

// sweepOptions hands package sweep the means to check and run a config, as it cannot import this package.
func sweepOptions(grid Grid, o Options) sweep.Options {
	forRun := func(dir string, resume bool) Options {
		run := o
		run.Out = dir
		run.Resume = resume
		run.Machine = 0
		run.Without = nil
		run.ofSweep = true
		return run
	}
	return sweep.Options{
		Vary: grid.Vary, Seeds: grid.Seeds, Target: grid.Target, Out: o.Out,
		Starting: grid.Starting, Notice: o.Notice, Interrupted: ErrInterrupted,
		Check: func(ctx context.Context, config *configs.Config, dir string) (resumable bool, err error) {
			p, err := awaitPlan(ctx, config, forRun(dir, false), nil)
			if err != nil {
				return false, err
			}
			p.task.close()
			return !p.outline.Measurement, nil
		},
		CheckFinished: func(ctx context.Context, config *configs.Config, dir string) error {
			return checkFinishedRows(ctx, config, forRun(dir, false))
		},
		Run: func(ctx context.Context, config *configs.Config, dir string, resume bool) error {
			_, err := Run(ctx, config, forRun(dir, resume))
			return err
		},
	}
}

func newSweepRow(r report.Row) SweepRow {
	metrics := map[string]Estimate{}
	for name, e := range r.Metrics {
		metrics[name] = Estimate(e)
	}
	return SweepRow{
		Values: r.Values, Runs: r.Finished,
		Edges: Estimate(r.Edges), SpectralGap: Estimate(r.Gap),
		Accuracy: Estimate(r.Accuracy), Loss: Estimate(r.Loss), Metrics: metrics,
		Bytes: Estimate(r.Bytes), Seconds: Estimate(r.Seconds),
		RoundsToTarget: Estimate(r.RoundsToTarget), BytesToTarget: Estimate(r.BytesToTarget),
	}
}
