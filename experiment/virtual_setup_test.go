package experiment

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// seeker is a learner that costs nothing: each round takes it a tenth of the way to a point of its own.
type seeker struct {
	id     int
	size   int
	before func() error // is called before each round
}

func (s seeker) goal(i int) float32 { return float32((s.id*7+i*3)%11) - 3 }

func (s seeker) Tensors() []node.Tensor { return []node.Tensor{{Name: "x", Shape: []int{s.size}}} }
func (s seeker) Initial() []float32     { return make([]float32, s.size) }
func (seeker) Samples() int             { return 1 }
func (seeker) Rate(int) float64         { return 0.1 }
func (seeker) Reset()                   {}
func (seeker) Save(io.Writer) error     { return nil }
func (seeker) Restore(io.Reader) error  { return nil }

func (s seeker) Train(_ context.Context, _ int, x []float32) ([]node.Metric, error) {
	for i := range x {
		x[i] += float32(0.1 * (s.goal(i) - x[i]))
	}
	return []node.Metric{{Name: "loss", Value: float64(x[0])}}, s.before()
}

func (seeker) Evaluate(_ context.Context, x []float32) ([]node.Metric, error) {
	return []node.Metric{{Name: "loss", Value: float64(x[0])}}, nil
}

const onVirtualClock = "network.clock=virtual model.name=seeker graph.kind=ring "

var errCrashed = errors.New("crashed")

// runSeekers runs or resumes a config. At the given call of Train, counted over all nodes from 1,
// the run either crashes, which saves nothing more, or is interrupted. A call of 0 stands for never.
func runSeekers(t *testing.T, assignments, out string, call int, crashes bool) (*Summary, error) {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var calls atomic.Int64
	before := func() error {
		switch {
		case calls.Add(1) != int64(call):
		case crashes:
			return errCrashed
		default:
			interrupt()
		}
		return nil
	}
	factory := func(s node.Setup) (node.Learner, error) { return seeker{s.Node, 400, before}, nil }
	o := Options{Out: out, Resume: true, Learners: map[string]node.Factory{"seeker": factory}}
	return Run(ctx, small(t, assignments), o)
}

func finishSeekers(t *testing.T, assignments, out string) *Summary {
	t.Helper()
	s, err := runSeekers(t, assignments, out, 0, false)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// history is all that must repeat on the virtual clock: every model, and every line of every log with its time.
func history(t *testing.T, out string, s *Summary) string {
	t.Helper()
	text := fmt.Sprintln(s.Status, s.Rounds, s.Seconds, s.BytesSent, s.TimeUp)
	for _, n := range s.Nodes {
		log, err := os.ReadFile(filepath.Join(runlog.NodeDir(out, n.ID), runlog.MetricsFile))
		if err != nil {
			t.Fatal(err)
		}
		text += fmt.Sprintln(n.ID, n.ModelSHA256, n.Missed, n.Rejected, n.Adopted) + string(log)
	}
	return text
}

func logOf(t *testing.T, out string, id int) (lines []runlog.Metrics) {
	t.Helper()
	path := filepath.Join(runlog.NodeDir(out, id), runlog.MetricsFile)
	if err := runlog.EachLine(path, func(m runlog.Metrics) { lines = append(lines, m) }); err != nil {
		t.Fatal(err)
	}
	return lines
}

// expectStoredResumes compares a stored run of seekers, which crashed at a call of Train, with an unbroken one.
func expectStoredResumes(t *testing.T, stored, config string, crashedAt int, describe func(*testing.T, string, *Summary) string) {
	t.Helper()
	if _, err := os.Stat(stored); err != nil && flag.Lookup("add-stored").Value.String() == "true" {
		_, _ = runSeekers(t, config, stored, crashedAt, true)
	}
	out, unbroken := quickDir(t), quickDir(t)
	if err := os.CopyFS(out, os.DirFS(stored)); err != nil {
		t.Fatal(err)
	}
	// From the beginning, the run would reach the call that crashes.
	resumed, err := runSeekers(t, config, out, 15, true)
	if err != nil {
		t.Fatal(err)
	}
	got, want := describe(t, out, resumed), describe(t, unbroken, finishSeekers(t, config, unbroken))
	if got != want {
		t.Error(firstDifferentLine(got, want))
	}
}
