package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/experiment/internal/sweep"
	"github.com/starling-learn/starling/internal/analysis/report"
)

// Study is the settings, grids and seeds of a study's file, which docs/studies.md describes.
type Study struct{ read *study.Study }

// LoadStudy reads a study, from a file or by the name of a built-in one, and returns its base config too.
// Give both to Sweep. It also reads all that configs.Load does, and the study is then nil.
func LoadStudy(nameOrPath string) (*configs.Config, *Study, error) {
	config, read, err := study.Load(nameOrPath)
	if read == nil {
		return config, nil, err
	}
	return config, &Study{read}, err
}

// Grid says which runs a sweep has: every combination of the varied keys, each with the same seeds.
type Grid struct {
	// Study, if set, brings its settings, grids and seeds. Where another field says something, that wins.
	Study *Study
	// Set has assignments such as "rounds=10" that hold in every run, whatever the Study says. Vary wins over them.
	Set []string
	// Vary has a key and its values in each entry, as in "graph.kind=ring,full".
	// Commas inside brackets, braces or quotes do not split.
	Vary []string
	// Seeds is how many each setting runs with, counting up from the config's.
	// It must be at least 1, unless there is a SeedList or a Study.
	Seeds int
	// SeedList, if it is not empty, takes the place of Seeds.
	SeedList []int64
	// Target, if set, is an accuracy in percent. The rows then say what it took to reach it.
	Target *float64
	// Keep is "logs" to remove each run's models and checkpoints once it has ended, or else "all" or "".
	Keep string
	// Baseline names the setting that the others are compared with, seed by seed. The default is the first.
	Baseline string
	// Parts, if it is not 0, deals the runs among so many calls, which may share the folder at the same time.
	// Part says which of them this is, from 1.
	Part, Parts int
	// Starting, if set, is called before each run that is not finished already. Numbers count from 1.
	Starting func(number, total int, name string)
}

// SweepResult compares a sweep's settings.
type SweepResult struct {
	// Rows has one for each cell, apart from those that lost in tuning. The last key in Grid.Vary changes fastest.
	Rows []SweepRow
	// Table is the rows as aligned lines, for people to read. Its layout may change.
	Table string
	// Keys are those that are varied, in the order of a row's Values.
	Keys []string
	// Left counts the runs that have not ended. While there are any, a part of a sweep gives no Rows and no Table.
	Left int
}

// SweepRow sums up the finished runs of one setting, as a line of results.csv does.
type SweepRow struct {
	// Values has one for each of the result's Keys. It is "" where a study's setting does not vary the key.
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
	// These three cover only the runs that reached Grid.Target. Without the barrier, the rounds are the nodes' mean.
	RoundsToTarget, BytesToTarget, SecondsToTarget Estimate
	// Simulated is set if the seconds are on the virtual clock.
	Simulated bool
}

// Estimate is the mean of a value over the N runs that have it; if N is 0, it says nothing.
// If N is above 1, Mean ± Margin is its 95% interval, by Student's t.
type Estimate struct {
	N            int
	Mean, Margin float64
}

// Sweep does the runs of a grid one at a time on this machine, and compares them. It writes
// their folders, and the tables and figures, into o.Out, as docs/studies.md describes.
//
// Every setting is checked before the first run, and an error from that matches ErrRefused. Calling Sweep
// again goes on: finished runs are skipped, and broken ones resumed. So o.Resume is not used, and nor are
// o.Machine and o.Without. A run that diverges is a result, and no error. One that fails otherwise does not stop
// the others. When ctx ends, the current run is saved, and the error matches ErrInterrupted.
// In both cases the result covers the runs that have finished.
// It is nil only if the sweep never started, or if its folder could not be written or read.
func Sweep(ctx context.Context, config *configs.Config, grid Grid, o Options) (*SweepResult, error) {
	if o.Out == "" {
		return nil, refused(errors.New("a sweep needs its folder named in Options.Out"))
	}
	s, err := newSweep(ctx, config, grid, o)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := s.Claim(); err != nil {
		return nil, refused(err)
	}
	done, err := s.Run(ctx)
	if done == nil {
		return nil, err
	}
	result := &SweepResult{Keys: done.Keys, Left: done.Left, Table: done.Table}
	for _, row := range done.Rows {
		result.Rows = append(result.Rows, newSweepRow(row))
	}
	return result, err
}

// CheckSweep checks every cell as Sweep does, and describes the runs for people to read. It looks at no folder.
func CheckSweep(ctx context.Context, config *configs.Config, grid Grid, o Options) (string, error) {
	var notes [][2]string
	o.Out = ""
	o.Notice = func(message string) { notes = append(notes, [2]string{"note", message}) }
	s, err := newSweep(ctx, config, grid, o)
	if err != nil {
		return "", err
	}
	return formatLines(append(s.Describe(), notes...)), nil
}

// newSweep checks a sweep, and speaks of the keys that it ignores.
func newSweep(ctx context.Context, config *configs.Config, grid Grid, o Options) (*sweep.Sweep, error) {
	s, err := sweep.New(ctx, config, sweepOptions(grid, o))
	if errors.Is(err, ErrInterrupted) {
		return nil, fmt.Errorf("%w before the sweep started", ErrInterrupted)
	}
	if err != nil || o.Notice == nil {
		return s, refused(err)
	}
	for _, idle := range s.Ignored() {
		for _, note := range ignoredNotes(idle.Config, idle.Keys) {
			if idle.Setting != "" {
				note = idle.Setting + ": " + note
			}
			o.Notice(note)
		}
	}
	return s, nil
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
		Study: cmp.Or(grid.Study, new(Study)).read, Set: grid.Set, Vary: grid.Vary,
		Seeds: study.Seeds{Count: grid.Seeds, List: grid.SeedList}, Target: grid.Target,
		Keep: grid.Keep, Baseline: grid.Baseline, Part: grid.Part, Parts: grid.Parts, Out: o.Out,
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
		HasOwnLearner: func(config *configs.Config) bool {
			return config.Python.Learner != "" || o.Learners[config.Model.Name] != nil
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
		SecondsToTarget: Estimate(r.SecondsToTarget), Simulated: r.Clock == "virtual",
	}
}
