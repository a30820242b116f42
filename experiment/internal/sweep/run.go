package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/internal/analysis/report"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// Result is the state of the whole sweep, when this process has done its share.
type Result struct {
	// Rows is nil if the process has done one part, and left the tables to a later one.
	Rows []report.Row
	// Table is the settings as aligned lines, for people to read. It is empty if Rows is nil.
	Table string
	Keys  []string
	// Left counts the runs that have not ended.
	Left int
}

// Run does this process's runs that are not settled, and saves the tables and figures. It returns a
// result even if runs failed, or if ctx ended; then the error matches Options.Interrupted.
func (s *Sweep) Run(ctx context.Context) (result *Result, err error) {
	failure := s.runAll(ctx)
	err = s.inGate(func() error {
		result, err = s.conclude()
		return err
	})
	return result, errors.Join(failure, err)
}

// survey looks at all runs, whoever did them, and counts them by outcome.
func (s *Sweep) survey() map[outcome]int {
	count := map[outcome]int{}
	for _, j := range s.jobs {
		_ = s.readOutcome(j) // one that cannot be read is left, and the report names it
		count[j.outcome]++
	}
	return count
}

// conclude tunes, and makes the tables. Of several parts, the last to get here finds no run left, and does that.
func (s *Sweep) conclude() (*Result, error) {
	count := s.survey()
	p, tuningErr := s.tunedPlan()
	if err := s.write(p); err != nil {
		return nil, err
	}
	result := &Result{Keys: s.keys, Left: count[pending]}
	if s.options.Parts > 0 && result.Left > 0 {
		return result, tuningErr
	}
	if count[diverged] > 0 {
		s.options.notice("%d of %d runs diverged", count[diverged], len(s.jobs))
	}
	if result.Left == 0 {
		s.announceChoices(p)
	}
	published, err := report.Publish(s.options.Out)
	if published == nil {
		return nil, errors.Join(tuningErr, err)
	}
	for _, warning := range published.Warnings {
		s.options.notice("%s", warning)
	}
	result.Rows = published.Rows
	result.Table = published.Table
	return result, errors.Join(tuningErr, err)
}

// write puts a plan into the folder, unless that has it already.
func (s *Sweep) write(p *plan.Plan) error {
	alone := s.options.Parts == 0
	if alone && reflect.DeepEqual(p, s.written) {
		return nil
	}
	if err := p.Write(s.options.Out); err != nil {
		return err
	}
	s.written = p
	return nil
}

// maxListedFailures bounds the error of a sweep in which many runs fail.
const maxListedFailures = 10

func (s *Sweep) runAll(ctx context.Context) error {
	o := s.options
	var failures []string
	total := len(s.jobs)
	for i, j := range s.jobs {
		if o.Parts > 0 && i%o.Parts != o.Part-1 {
			continue
		}
		err := s.settle(ctx, i+1, j)
		if errors.Is(err, o.Interrupted) {
			return fmt.Errorf("%w at run %d of %d; repeat the command to go on", o.Interrupted, i+1, total)
		}
		if err != nil {
			o.notice("%s failed: %v", j.name(), err)
			// The errors are not wrapped: that one run was refused does not make the sweep a refusal.
			failures = append(failures, fmt.Sprintf("%s: %v", j.name(), err))
		}
		p, err := s.tunedPlan()
		if err != nil {
			break // the other runs would lack the score too; conclude gives the error
		}
		if o.Parts == 0 { // a part does not know what the others have done meanwhile
			_ = s.write(p) // for a report of the sweep under way; conclude tries again
		}
	}
	if failures == nil {
		return nil
	}
	listed := failures[:min(maxListedFailures, len(failures))]
	return fmt.Errorf("%d of %d runs failed:\n  %s", len(failures), total, strings.Join(listed, "\n  "))
}

// settle does what is left to do of one job.
func (s *Sweep) settle(ctx context.Context, number int, j *job) error {
	say := func(text string) { s.options.notice("run %d/%d: %s %s", number, len(s.jobs), j.name(), text) }
	release, free := s.lockRun(j)
	defer release()
	if !free {
		say("is left to the process that is at work on it")
		return nil
	}
	if !j.outcome.settled() {
		if err := s.readOutcome(j); err != nil { // another process may have done it by now
			return err
		}
	}
	switch j.outcome {
	case finished:
		say("is already finished")
	case diverged:
		say("has diverged already")
	default:
		if err := s.runOne(ctx, number, j); err != nil {
			return err
		}
	}
	if s.study.Keep == study.KeepLogs {
		return keepOnlyLogs(s.dir(j))
	}
	return nil
}

// runOne returns nil if the run finished or diverged.
func (s *Sweep) runOne(ctx context.Context, number int, j *job) error {
	o := s.options
	if ctx.Err() != nil {
		return o.Interrupted
	}
	if o.Starting != nil {
		o.Starting(number, len(s.jobs), j.name())
	}
	if err := s.prepare(j); err != nil {
		return err
	}
	dir := s.dir(j)
	resume := exists(dir)
	if resume {
		o.notice("resuming %s", dir)
	}
	err := o.Run(ctx, j.config, dir, resume)
	unread := s.readOutcome(j)
	if err != nil && j.outcome == diverged {
		o.notice("%s: %s", j.name(), j.summary.Error)
		return nil
	}
	return cmp.Or(err, unread)
}
