// Package sweep runs the cells of a study over paired seeds, tunes them, and has the results compared.
package sweep

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// Sweep is a study that has passed every check.
type Sweep struct {
	options Options
	study   *study.Study // with the options' changes
	keys    []string
	cells   []*cell
	jobs    []*job
	// resumable has an entry for each cell that has been checked, which is each that has work left.
	resumable map[*cell]bool
	// compared has the cells of which one finished run has had its data checked.
	compared map[*cell]bool
	hold     *flock.Flock
	// written is the plan that this process last put into the folder.
	written *plan.Plan
}

// New checks every cell, and the runs that the folder already has. It writes nothing.
func New(ctx context.Context, base *configs.Config, o Options) (*Sweep, error) {
	merged, err := o.merged()
	if err != nil {
		return nil, err
	}
	s := &Sweep{options: o, study: merged, resumable: map[*cell]bool{}, compared: map[*cell]bool{}}
	stock := readStock(o.Out)
	if err := s.expand(base, stock.storedRules()); err != nil {
		return nil, err
	}
	if o.Out != "" {
		if err := checkFolder(o.Out); err != nil {
			return nil, err
		}
	}
	stock.place(s.jobs)
	if err := report.CheckView(s.plan()); err != nil {
		if o.Baseline != "" { // the fault may be the flag's
			return nil, err
		}
		return nil, s.study.Blame(err, "report")
	}
	for _, j := range s.jobs {
		if ctx.Err() != nil {
			return nil, o.Interrupted
		}
		if err := s.check(ctx, j); err != nil {
			return nil, fmt.Errorf("%s: %w", j.name(), err)
		}
	}
	if _, err := s.tunedPlan(); err != nil {
		return nil, err
	}
	for _, c := range s.cells {
		run := c.runs[0] // the later seeds would only say the same again
		if first := run.job.equals[0]; first != run {
			o.notice("%s is the same run as %s, and is done once: "+
				"the values are equal, or the mode or strategy does not use the key", run.name(), first.name())
		}
	}
	return s, nil
}

// check finds a job's outcome. Of each cell, the first job that is still to be done stands for the rest,
// and so does the first that is settled.
func (s *Sweep) check(ctx context.Context, j *job) (err error) {
	if s.options.Out != "" {
		if err := s.inspect(j); err != nil {
			return err
		}
	}
	hasEnded := j.outcome.settled() || j.outcome == short
	if hasEnded && !s.compared[j.cell] {
		s.compared[j.cell] = true
		if err := s.options.CheckFinished(ctx, j.config, s.dir(j)); err != nil {
			return err
		}
	}
	if _, checked := s.resumable[j.cell]; !checked && !j.outcome.settled() {
		if s.resumable[j.cell], err = s.options.Check(ctx, j.config, s.dir(j)); err != nil {
			return err
		}
	}
	if s.options.Out != "" && !hasEnded && s.resumable[j.cell] {
		return s.compareUnfinished(j)
	}
	return nil
}

// Claim holds the folder until Close, and writes the plan.
func (s *Sweep) Claim() error { return s.inGate(s.claim) }

// plan returns the plan as it is before any tuning.
func (s *Sweep) plan() *plan.Plan {
	p := &plan.Plan{Keys: s.keys, Target: s.study.Target, View: s.study.View}
	for _, c := range s.cells {
		planned := plan.Cell{Setting: c.Setting, Values: []string{}, Tuned: c.Tuned, Trial: len(c.Tuned) > 0}
		for _, key := range s.keys {
			planned.Values = append(planned.Values, c.text(key))
		}
		for _, run := range c.runs {
			planned.Runs = append(planned.Runs, run.job.folder)
		}
		p.Cells = append(p.Cells, planned)
	}
	return p
}

func (s *Sweep) dir(j *job) string { return filepath.Join(s.options.Out, filepath.FromSlash(j.folder)) }
