package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/configdiff"
	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// fake stands in for the runs. Each writes what a sweep reads of a real one, and learns nothing.
type fake struct {
	t   *testing.T
	out string
	// metrics gives a run's final ones, or nil if it diverges.
	metrics func(*configs.Config) map[string]float64

	mu      sync.Mutex
	ran     []string // each run's folder, after a + if it was resumed
	notices []string
}

func newFake(t *testing.T) *fake {
	t.Parallel()
	none := func(*configs.Config) map[string]float64 { return map[string]float64{} }
	return &fake{t: t, out: filepath.Join(t.TempDir(), "[out]"), metrics: none}
}

func (f *fake) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fake) run(_ context.Context, config *configs.Config, dir string, resume bool) error {
	name, _ := filepath.Rel(f.out, dir)
	if resume {
		name = "+" + name
	}
	f.mu.Lock()
	f.ran = append(f.ran, filepath.ToSlash(name))
	f.mu.Unlock()

	summary := runlog.Summary{Status: runlog.Complete, Rounds: config.Rounds, Metrics: f.metrics(config)}
	var failure error
	if summary.Metrics == nil {
		failure = errors.New("node 0 diverged in round 1: its model or loss is NaN or infinite")
		summary.Status = runlog.Failed
		summary.Error = failure.Error()
	}
	node := runlog.NodeDir(dir, 0)
	err := os.MkdirAll(node, 0o777)
	for _, file := range []string{"checkpoint-1.bin", runlog.ModelFile, runlog.MetricsFile} {
		err = errors.Join(err, os.WriteFile(filepath.Join(node, file), nil, 0o666))
	}
	resolved, _ := config.Resolved() // the sweep has checked it
	settings := runlog.Settings{Rounds: config.Rounds, Values: configdiff.Values(resolved, configdiff.Resume)}
	return errors.Join(failure, err,
		os.WriteFile(filepath.Join(dir, runlog.ConfigFile), []byte(resolved.TOML()), 0o666),
		writeJSON(dir, runlog.SettingsFile, settings),
		writeJSON(dir, runlog.SummaryFile, summary))
}

func writeJSON(dir, name string, v any) error { return (&runlog.Folder{Dir: dir}).WriteJSON(name, v) }

// open checks and claims a study, whose lines are parted by |.
func (f *fake) open(text string, o Options) (*Sweep, error) {
	path := filepath.Join(f.t.TempDir(), "s.toml")
	f.check(os.WriteFile(path, []byte(strings.ReplaceAll(text, "|", "\n")), 0o666))
	base, read, err := study.Load(path)
	f.check(err)
	o.Study = read
	o.Out = f.out
	o.Interrupted = context.Canceled
	o.Run = f.run
	o.HasOwnLearner = func(c *configs.Config) bool { return c.Python.Learner != "" }
	o.Check = func(context.Context, *configs.Config, string) (bool, error) { return true, nil }
	o.CheckFinished = func(context.Context, *configs.Config, string) error { return nil }
	o.Notice = func(message string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notices = append(f.notices, message)
	}
	s, err := New(f.t.Context(), base, o)
	if err != nil {
		return nil, err
	}
	f.t.Cleanup(s.Close)
	return s, s.Claim()
}

// sweep does a study's runs, and returns its plan. It makes no tables.
func (f *fake) sweep(text string, o Options) *plan.Plan {
	f.t.Helper()
	f.ran = nil
	s, err := f.open(text, o)
	f.check(err)
	defer s.Close()
	f.check(s.runAll(f.t.Context()))
	s.survey()
	p, err := s.tunedPlan()
	f.check(err)
	s.announceChoices(p)
	return p
}

func (f *fake) expectRuns(text string, want ...string) *plan.Plan {
	f.t.Helper()
	p := f.sweep(text, Options{})
	if !slices.Equal(f.ran, want) {
		f.t.Errorf("%s\nran  %q\nwant %q", text, f.ran, want)
	}
	return p
}

func (f *fake) expectRefusal(text string, o Options, want string) {
	f.t.Helper()
	s, err := f.open(text, o)
	if s != nil {
		s.Close()
	}
	if !strings.Contains(fmt.Sprint(err), want) {
		f.t.Errorf("%s: got %v, want %q", text, err, want)
	}
}

func (f *fake) expectNotice(want string) {
	f.t.Helper()
	if all := strings.Join(f.notices, "\n"); !strings.Contains(all, want) {
		f.t.Errorf("no notice has %q:\n%s", want, all)
	}
}
