package main

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learningtest"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("STARLING_TEST_AS_COMMAND") != "" {
		main()
	}
	os.Exit(m.Run())
}

func run(t *testing.T, out string, more ...string) *runlog.Summary {
	t.Helper()
	command := exec.CommandContext(t.Context(), os.Args[0], append([]string{"run", "curve.toml", "--out", out}, more...)...)
	command.Env = append(os.Environ(), "STARLING_TEST_AS_COMMAND=1")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	s, err := runlog.ReadSummary(out)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestConformance(t *testing.T) {
	c, err := configs.Load("curve.toml")
	if err != nil {
		t.Fatal(err)
	}
	learningtest.Run(t, func(id int) node.Learner {
		learner, _ := newCurve(node.Setup{Node: id, Nodes: 2, Config: c})
		return learner
	})
}

func TestItLearnsTheWholeCurveResumesExactlyAndIsInTheReport(t *testing.T) {
	for _, mode := range []string{"mode=gossip", "mode=fedavg"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			whole, pieces := t.TempDir(), t.TempDir()
			want := run(t, whole, "--set", mode)
			// A node that learnt only its own stretch would be off by over 1.
			if worst, measured := want.Metrics["worst_error"]; !measured || worst > 0.3 {
				t.Errorf("the metrics are %v", want.Metrics)
			}

			run(t, pieces, "--set", mode, "--set", "rounds=80")
			got := run(t, pieces, "--set", mode, "--resume")
			if hashOf(got) != hashOf(want) || got.BytesSent != want.BytesSent {
				t.Errorf("resumed, it has %s after %d bytes; want %s after %d", hashOf(got), got.BytesSent, hashOf(want), want.BytesSent)
			}

			page, err := os.ReadFile(filepath.Join(whole, runlog.ReportFile))
			if err != nil || !strings.Contains(string(page), "worst_error") {
				t.Errorf("the report lacks the metric; error %v", err)
			}
		})
	}
}

// The stored run has four rounds of two nodes, in format 1. Its checkpoints hold the learner's state and metrics.
func TestAStoredRunResumes(t *testing.T) {
	out, short := t.TempDir(), []string{"--set", "nodes=2", "--set", "rounds=8", "--set", "sharing.strategy=full"}
	if err := os.CopyFS(out, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	got, want := run(t, out, append(short, "--resume")...), run(t, t.TempDir(), short...)
	// The example's own arithmetic rounds differently on some processors.
	if math.Abs(got.Metrics["worst_error"]-want.Metrics["worst_error"]) > 1e-5 || got.Status != runlog.Complete {
		t.Errorf("resumed, it has %v; want %v", got.Metrics, want.Metrics)
	}
	evaluations := 0 // the stored run has one at its own last round
	err := runlog.EachLine(filepath.Join(runlog.NodeDir(out, 0), runlog.MetricsFile), func(m runlog.Metrics) {
		if m.Loss != nil {
			evaluations++
		}
	})
	if err != nil || evaluations != 2 {
		t.Errorf("the log has %d evaluations, so the run began again; error %v", evaluations, err)
	}
}

func hashOf(s *runlog.Summary) string {
	if s.Coordinator != nil {
		return s.Coordinator.ModelSHA256
	}
	return s.Nodes[3].ModelSHA256
}

func TestItIsAsShortAsTheDocsSay(t *testing.T) {
	program, err := os.ReadFile("main.go")
	if lines := bytes.Count(program, []byte("\n")); err != nil || lines >= 100 {
		t.Errorf("it has %d lines; error %v", lines, err)
	}
}
