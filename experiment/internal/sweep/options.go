package sweep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// Options describes a sweep, and how to do its runs.
type Options struct {
	// Study may be nil. Where the fields that follow it say something, they win.
	Study    *study.Study
	Set      []string // each as key=value
	Vary     []string // each as key=a,b
	Seeds    study.Seeds
	Target   *float64 // an accuracy, in percent
	Keep     string
	Baseline string

	// Part is which of Parts this process does, from 1. Both are 0 if it does all runs.
	Part, Parts int
	// Out is the sweep's folder. It is "" for a sweep that is only checked.
	Out string

	// Check refuses a config that cannot be run in dir, and says whether a broken run of it can be resumed.
	Check func(ctx context.Context, config *configs.Config, dir string) (resumable bool, err error)
	// CheckFinished refuses the finished run in dir if its data has changed since.
	CheckFinished func(ctx context.Context, config *configs.Config, dir string) error
	// HasOwnLearner reports whether a config trains a model of the user's, in Go or in Python.
	HasOwnLearner func(config *configs.Config) bool
	// Run runs a config to its end.
	Run func(ctx context.Context, config *configs.Config, dir string, resume bool) error
	// Interrupted is what the errors of Check and Run, and those of the sweep, match after a stop.
	Interrupted error

	// Starting is called before each run. It and Notice may be nil.
	Starting func(number, total int, name string)
	Notice   func(message string)
}

func (o Options) notice(format string, args ...any) {
	if o.Notice != nil {
		o.Notice(fmt.Sprintf(format, args...))
	}
}

// check refuses the values that suit no study.
func (o Options) check() error {
	switch {
	case o.Target != nil && !study.ValidTarget(*o.Target):
		return fmt.Errorf("--target is an accuracy in percent, above 1 and at most 100, not %v", *o.Target)
	case o.Keep != "" && !slices.Contains(study.Keeps, o.Keep):
		return fmt.Errorf("--keep: %w", suggest.Unknown("choice", o.Keep, study.Keeps))
	case (o.Part != 0 || o.Parts != 0) && (o.Part < 1 || o.Part > o.Parts):
		return fmt.Errorf("--part %d/%d: the parts are numbered from 1 to their number, as in 1/4 to 4/4", o.Part, o.Parts)
	case o.choosesSeeds():
		return o.Seeds.Check("--seeds")
	}
	return nil
}

func (o Options) choosesSeeds() bool {
	return o.Study == nil || o.Seeds.Count != 0 || len(o.Seeds.List) > 0
}

// merged returns the study as the other options change it.
func (o Options) merged() (*study.Study, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	s := cmp.Or(o.Study, new(study.Study)).Clone()
	s.Target = cmp.Or(o.Target, s.Target)
	s.Keep = cmp.Or(o.Keep, s.Keep)
	if o.choosesSeeds() {
		s.Seeds = o.Seeds
	}
	if o.Baseline != "" {
		view := *cmp.Or(s.View, new(plan.View))
		view.Baseline = o.Baseline
		s.View = &view
	}
	for _, assignment := range o.Set {
		if s.Fix(assignment) {
			o.notice("--set %s takes the place of what the study's settings and grids say of that key", assignment)
		}
	}
	var varied []string
	for _, vary := range o.Vary {
		key, values, err := parseVary(vary)
		if err != nil {
			return nil, fmt.Errorf("--vary %s: %w", vary, err)
		}
		if slices.Contains(varied, strings.ToLower(key)) {
			return nil, fmt.Errorf("--vary names %s twice; list all its values in one", key)
		}
		varied = append(varied, strings.ToLower(key))
		if s.Vary(key, values) {
			o.notice("--vary %s takes the place of what the study's settings and grids say of that key", key)
		}
	}
	return s, nil
}
