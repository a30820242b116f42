// Package sweep runs a grid of configs over paired seeds, and compares the results.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/store/plan"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/sharing"
)

// Options describes a sweep.
type Options struct {
	Vary   []string // each as key=a,b
	Seeds  int      // counted up from the config's seed
	Target *float64 // an accuracy, in percent
	Out    string

	Strategies map[string]sharing.Factory
	Learners   map[string]node.Factory

	// Starting is called before each run. It and Notice must be set; Progress may be nil.
	Starting func(number, total int, name string)
	Notice   func(message string)
	Progress func(experiment.Progress)
}

// Sweep is a grid that has passed every check, and holds its folder until Close.
type Sweep struct {
	Options
	plan   plan.Plan
	jobs   []*job
	folder *runlog.Folder
}

// New checks every cell, and the runs that the folder already has. A refused grid leaves no trace.
func New(ctx context.Context, base *configs.Config, o Options) (s *Sweep, err error) {
	s = &Sweep{Options: o}
	if s.plan, s.jobs, err = expand(base, o); err != nil {
		return nil, err
	}
	if err := checkFolder(o.Out); err != nil {
		return nil, err
	}
	checked, twins := map[int]bool{}, map[string]*job{}
	for _, j := range s.jobs {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%w before the sweep started", experiment.ErrInterrupted)
		}
		resolved, err := s.inspect(j)
		if err == nil && !j.finished && !checked[j.cell] {
			checked[j.cell] = true
			_, err = experiment.Check(j.config, experiment.Options{Strategies: s.Strategies, Learners: s.Learners, Out: s.dir(j)})
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", j.name, err)
		}
		if twin := twins[resolved]; twin != nil && j == s.jobs[j.cell] {
			o.Notice(fmt.Sprintf("%s is the same run as %s: the values are equal, or the mode or strategy does not use the key", j.name, twin.name))
		}
		twins[resolved] = j
	}
	if s.folder, err = runlog.Claim(o.Out, 0); err != nil {
		return nil, err
	}
	return s, nil
}

// Close lets other sweeps use the folder.
func (s *Sweep) Close() { s.folder.Release() }

func (s *Sweep) dir(j *job) string { return filepath.Join(s.Out, filepath.FromSlash(j.folder)) }

// Run does the runs that are not finished, and saves the table and the report. It returns the
// rows even if runs failed, or if ctx ended; then the error matches experiment.ErrInterrupted.
func (s *Sweep) Run(ctx context.Context) ([]report.Row, error) {
	if err := s.plan.Write(s.Out); err != nil {
		return nil, err
	}
	failure := s.runAll(ctx)
	page, err := report.Load(s.Out)
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	return page.Rows, errors.Join(failure, s.saveCSV(page.Rows), page.Save(filepath.Join(s.Out, runlog.ReportFile)))
}

func (s *Sweep) runAll(ctx context.Context) error {
	var failures []string
	for i, j := range s.jobs {
		if j.finished {
			s.Notice(fmt.Sprintf("run %d/%d: %s is already finished", i+1, len(s.jobs), j.name))
			continue
		}
		err := experiment.ErrInterrupted
		if ctx.Err() == nil {
			s.Starting(i+1, len(s.jobs), j.name)
			err = s.runOne(ctx, j)
		}
		if errors.Is(err, experiment.ErrInterrupted) {
			return fmt.Errorf("%w at run %d of %d; repeat the command to go on", experiment.ErrInterrupted, i+1, len(s.jobs))
		} else if err != nil {
			s.Notice(fmt.Sprintf("%s failed: %v", j.name, err))
			failures = append(failures, fmt.Sprintf("%s: %v", j.name, err))
		}
	}
	if failures != nil {
		const shown = 10
		return fmt.Errorf("%d of %d runs failed:\n  %s", len(failures), len(s.jobs), strings.Join(failures[:min(shown, len(failures))], "\n  "))
	}
	return nil
}

func (s *Sweep) runOne(ctx context.Context, j *job) error {
	if err := s.prepare(j); err != nil {
		return err
	}
	o := experiment.Options{Strategies: s.Strategies, Learners: s.Learners, Out: s.dir(j), Resume: exists(s.dir(j)), Progress: s.Progress, Notice: s.Notice}
	if o.Resume {
		s.Notice("resuming " + o.Out)
	}
	_, err := experiment.Run(ctx, j.config, o)
	return err
}
