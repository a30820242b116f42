//go:build unix

package main

import (
	"bufio"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/starling-learn/starling/internal/runlog"
)

// untilStopped never ends by itself, and takes no checkpoint before it is stopped.
const untilStopped = `nodes = 2
rounds = 100000000
model.name = "linear"
train.steps = 1
eval.every = 0
log.checkpoint_every = 100000000
network.latency = "5ms"
`

// progressLine is in every line of progress of untilStopped.
const progressLine = "/100000000"

// expectSavedStop checks that the run left a summary, and checkpoints of the round that it names.
func (s *site) expectSavedStop() {
	s.Helper()
	summary := s.summary()
	if summary.Status != runlog.Interrupted || summary.Rounds == 0 {
		s.Fatalf("summary %+v", summary)
	}
	for _, n := range summary.Nodes {
		if saved := s.saved(n.ID); saved != summary.Rounds {
			s.Errorf("node %d saved round %d, and the run stopped after %d", n.ID, saved, summary.Rounds)
		}
	}
}

// awaitTraining waits until a round has been logged.
func (s *site) awaitTraining(p *process) {
	s.Helper()
	s.await(p, func() bool { return len(lines[runlog.Metrics](s, "out", 0, runlog.MetricsFile)) > 0 })
}

func makeFIFO(t *testing.T, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// openFIFO waits until the process has opened the other end.
func openFIFO(p *process, path string, flag int) *os.File {
	p.t.Helper()
	opened := make(chan *os.File, 1)
	go func() {
		f, _ := os.OpenFile(path, flag, 0) // a nil file fails the test at its first use
		opened <- f
	}()
	select {
	case f := <-opened:
		p.t.Cleanup(func() { _ = f.Close() })
		return f
	case <-p.exited:
		p.t.Fatalf("it ended without opening %s:\n%s", path, p.stderr)
		return nil
	}
}

func redirected(redirection string) []string {
	return []string{"sh", "-c", `exec "$0" "$@" ` + redirection}
}

// startIntoPipe starts a run whose stdout and stderr are one pipe, and reads up to its first progress.
func (s *site) startIntoPipe() (p *process, reader *os.File) {
	path := makeFIFO(s.T, s.dir, "pipe")
	s.wrapper = func(int) []string { return redirected(">pipe 2>&1") }
	p = s.start(0)
	reader = openFIFO(p, path, os.O_RDONLY)
	for scanner := bufio.NewScanner(reader); !strings.Contains(scanner.Text(), progressLine); {
		if !scanner.Scan() {
			s.Fatal("the pipe ended without any progress")
		}
	}
	s.awaitTraining(p)
	return p, reader
}

func TestEveryStopSignalSaves(t *testing.T) {
	t.Parallel()
	// If the tests run under nohup, this keeps their processes from inheriting it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	for _, name := range []string{"SIGTERM", "SIGHUP", "SIGUSR1"} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, untilStopped, 1)
			p := s.start(0)
			s.awaitTraining(p)
			p.signal(unix.SignalNum(name))
			p.expect(130, "interrupted by "+name, "--resume")
			s.expectSavedStop()
		})
	}
}

func TestARunUnderNohupOutlivesAHangup(t *testing.T) {
	s := newSite(t, untilStopped, 1)
	s.wrapper = func(int) []string { return []string{"nohup"} }
	p := s.start(0)
	s.awaitTraining(p)
	p.signal(syscall.SIGHUP)
	p.signal(syscall.SIGUSR1)
	p.expect(130, "interrupted by SIGUSR1") // the first signal that counts is the one named
}

func TestTwoInterruptsAtOnceStillSave(t *testing.T) {
	s := newSite(t, untilStopped, 1)
	p := s.start(0)
	s.awaitTraining(p)
	// A stopped process gets them together. They differ because the kernel would merge two of a kind.
	for _, sig := range []os.Signal{syscall.SIGSTOP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGCONT} {
		p.signal(sig)
	}
	p.expect(130)
	s.expectSavedStop()
}

func TestCtrlCOnAPipelineSaves(t *testing.T) {
	s := newSite(t, untilStopped, 1)
	p, tee := s.startIntoPipe()
	p.signal(syscall.SIGSTOP) // so that the reader is gone before the run can say anything
	_ = tee.Close()
	p.signal(os.Interrupt)
	p.signal(syscall.SIGCONT)
	p.expect(130)
	s.expectSavedStop()
}

func TestAClosedPipeStopsAndSaves(t *testing.T) {
	s := newSite(t, untilStopped, 1)
	p, head := s.startIntoPipe()
	_ = head.Close()
	p.expect(1)
	s.expectSavedStop()
}

func TestAReaderThatStallsDoesNotHoldUpAStop(t *testing.T) {
	s := newSite(t, untilStopped, 1)
	p, _ := s.startIntoPipe()
	filler, err := unix.Open(filepath.Join(s.dir, "pipe"), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	for err == nil {
		_, err = unix.Write(filler, []byte{0})
	}
	_ = unix.Close(filler)
	p.signal(syscall.SIGTERM)
	p.expect(130)
	s.expectSavedStop()
}

func TestLoadingEndsAtTheFirstSignal(t *testing.T) {
	t.Parallel()
	// Each command is left reading a pipe that never gives anything.
	for _, args := range []string{
		"run slow",
		"run --set graph.file=slow",
		"check --set graph.file=slow",
		"sweep quickstart --seeds 2 --out grid --set graph.file=slow",
		"graph info slow",
		"import slow",
	} {
		t.Run(args, func(t *testing.T) {
			dir := t.TempDir()
			path := makeFIFO(t, dir, "slow")
			p := starling(t, dir, strings.Fields(args)...)
			openFIFO(p, path, os.O_WRONLY)
			p.signal(syscall.SIGTERM)
			p.expect(130, "starling: interrupted")
			if entries, _ := os.ReadDir(dir); len(entries) != 1 {
				t.Errorf("the folder holds %v", entries)
			}
		})
	}
}

func TestAResultThatCannotBeWrittenIsStatus1(t *testing.T) {
	s := newSite(t, tiny, 1)
	for _, args := range []string{
		"run run.toml --out out", "check run.toml", "eval out/nodes/0/model.safetensors --json",
		"init topk", "graph gen", "--version", "--help",
	} {
		p := launch(t, s.dir, redirected("1</dev/null"), strings.Fields(args)...) // open only for reading
		p.expect(1)
		if said := strings.Count(p.stderr.String(), "the result could not be written"); said != 1 {
			t.Errorf("%s said so %d times:\n%s", args, said, p.stderr)
		}
	}
	if status := s.summary().Status; status != runlog.Complete {
		t.Errorf("the run is %s", status)
	}
	tooSmall := []string{"sh", "-c", `ulimit -f 0 && exec "$0" "$@"`}
	launch(t, s.dir, tooSmall, "graph", "gen", "--out", "g.edges").expect(1, "file too large")
}
