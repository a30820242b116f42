// Package sweep runs a grid of configs over paired seeds, and compares the results.
package sweep

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// Options describes a sweep, and how to do its runs.
type Options struct {
	Vary   []string // each as key=a,b
	Seeds  int      // counted up from the config's seed
	Target *float64 // an accuracy, in percent
	Out    string

	// Check refuses a config that cannot be run in dir, and says whether a broken run of it can be resumed.
	Check func(ctx context.Context, config *configs.Config, dir string) (resumable bool, err error)
	// CheckFinished refuses the finished run in dir if its data has changed since.
	CheckFinished func(ctx context.Context, config *configs.Config, dir string) error
	// Run runs a config to its end.
	Run func(ctx context.Context, config *configs.Config, dir string, resume bool) error
	// Interrupted is what the errors of Check and Run, and those of the sweep, match after a stop.
	Interrupted error

	// Starting is called before each run. It and Notice may be nil.
	Starting func(number, total int, name string)
	Notice   func(message string)
}

// Sweep is a grid that has passed every check, and holds its folder until Close.
type Sweep struct {
	options Options
	plan    plan.Plan
	jobs    []*job
	// resumable has an entry for each cell that has been checked, which is each that has work left.
	resumable map[int]bool
	// compared has the cells of which one finished run has had its data checked.
	compared map[int]bool
	folder   *runlog.Folder
}

// New checks every cell, and the runs that the folder already has. A refused grid leaves no trace.
func New(ctx context.Context, base *configs.Config, o Options) (*Sweep, error) {
	p, jobs, err := expand(base, o)
	if err != nil {
		return nil, err
	}
	if err := checkFolder(o.Out); err != nil {
		return nil, err
	}
	s := &Sweep{options: o, plan: p, jobs: jobs, resumable: map[int]bool{}, compared: map[int]bool{}}
	s.settleRules()
	byConfig := map[string]*job{}
	for i, j := range jobs {
		if ctx.Err() != nil {
			return nil, o.Interrupted
		}
		resolved, err := s.check(ctx, j)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", j.name, err)
		}
		firstSeed := i < len(p.Cells) // the later seeds would only say the same again
		if same := byConfig[resolved]; same != nil && firstSeed {
			s.notice("%s is the same run as %s: the values are equal, or the mode or strategy does not use the key",
				j.name, same.name)
		}
		byConfig[resolved] = j
	}
	s.folder, err = runlog.Claim(o.Out, 0)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// check returns a job's config in full. Of each cell, the first job that is still to be done stands for the rest,
// and so does the first that is finished.
func (s *Sweep) check(ctx context.Context, j *job) (resolved string, err error) {
	resolved, err = s.inspect(j)
	if err != nil {
		return "", err
	}
	if j.finished && !s.compared[j.cell] {
		s.compared[j.cell] = true
		err = s.options.CheckFinished(ctx, j.config, s.dir(j))
	}
	if _, checked := s.resumable[j.cell]; !checked && !j.finished {
		s.resumable[j.cell], err = s.options.Check(ctx, j.config, s.dir(j))
	}
	return resolved, err
}

// Ignored lists the keys that the user has set, and that no run of the sweep uses.
func (s *Sweep) Ignored() []string {
	common := s.jobs[0].config.Ignored()
	for _, j := range s.jobs[1:len(s.plan.Cells)] { // the first seed has every cell
		ignored := j.config.Ignored()
		common = slices.DeleteFunc(common, func(key string) bool { return !slices.Contains(ignored, key) })
	}
	return common
}

// Close lets other sweeps use the folder.
func (s *Sweep) Close() { s.folder.Release() }

func (s *Sweep) dir(j *job) string { return filepath.Join(s.options.Out, filepath.FromSlash(j.folder)) }

func (s *Sweep) notice(format string, args ...any) {
	if s.options.Notice != nil {
		s.options.Notice(fmt.Sprintf(format, args...))
	}
}

// Run does the runs that are not finished, and saves the table and the report. It returns the
// rows even if runs failed, or if ctx ended; then the error matches Options.Interrupted.
func (s *Sweep) Run(ctx context.Context) ([]report.Row, error) {
	out := s.options.Out
	if err := s.plan.Write(out); err != nil {
		return nil, err
	}
	failure := s.runAll(ctx)
	page, err := report.Load(out)
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	tableErr := saveCSV(filepath.Join(out, plan.ResultsFile), s.plan.Keys, page.Rows)
	pageErr := page.Save(filepath.Join(out, runlog.ReportFile))
	return page.Rows, errors.Join(failure, tableErr, pageErr)
}

// maxListedFailures bounds the error of a sweep in which many runs fail.
const maxListedFailures = 10

func (s *Sweep) runAll(ctx context.Context) error {
	var failures []string
	total := len(s.jobs)
	for i, j := range s.jobs {
		if j.finished {
			s.notice("run %d/%d: %s is already finished", i+1, total, j.name)
			continue
		}
		err := s.runOne(ctx, i+1, j)
		if errors.Is(err, s.options.Interrupted) {
			return fmt.Errorf("%w at run %d of %d; repeat the command to go on", s.options.Interrupted, i+1, total)
		}
		if err != nil {
			s.notice("%s failed: %v", j.name, err)
			// The errors are not wrapped: that one run was refused does not make the sweep a refusal.
			failures = append(failures, fmt.Sprintf("%s: %v", j.name, err))
		}
	}
	if failures == nil {
		return nil
	}
	listed := failures[:min(maxListedFailures, len(failures))]
	return fmt.Errorf("%d of %d runs failed:\n  %s", len(failures), total, strings.Join(listed, "\n  "))
}

func (s *Sweep) runOne(ctx context.Context, number int, j *job) error {
	if ctx.Err() != nil {
		return s.options.Interrupted
	}
	if s.options.Starting != nil {
		s.options.Starting(number, len(s.jobs), j.name)
	}
	if err := s.prepare(j); err != nil {
		return err
	}
	dir := s.dir(j)
	resume := exists(dir)
	if resume {
		s.notice("resuming %s", dir)
	}
	return s.options.Run(ctx, j.config, dir, resume)
}
