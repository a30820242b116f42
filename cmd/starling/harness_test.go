package main

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/starling-learn/starling/cli"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/runlog"
)

// TestMain lets the test binary stand in for starling, so that tests run real processes without a build.
func TestMain(m *testing.M) {
	if os.Getenv("STARLING_TEST_AS_COMMAND") != "" {
		if len(os.Args) > 1 && os.Args[1] == asUsersProgram {
			os.Args = slices.Delete(os.Args, 1, 2)
			cli.Main(usersProgram())
		}
		main()
	}
	// Most of these tests wait for timeouts, so more of them fit than there are cores. A given -parallel still wins.
	_ = flag.Set("test.parallel", fmt.Sprint(2*runtime.GOMAXPROCS(0)))
	os.Exit(m.Run())
}

// output collects what a process writes, and lets a test wait for it.
type output struct {
	mu      sync.Mutex
	text    bytes.Buffer
	changed transport.Signal
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	defer o.changed.Raise()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is a running starling. It is killed when the test ends.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr *output
	exited         chan struct{}
}

// launch runs starling in a folder. The wrapper, if any, is a command that goes in front, such as env or ip netns exec.
func launch(t testing.TB, dir string, wrapper []string, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	line := append(append(append([]string{}, wrapper...), self), args...)
	p := &process{
		Cmd: exec.Command(line[0], line[1:]...), t: t, exited: make(chan struct{}),
		stdout: &output{changed: transport.NewSignal()}, stderr: &output{changed: transport.NewSignal()},
	}
	p.Dir = dir
	p.Stdout = p.stdout
	p.Stderr = p.stderr
	p.Env = append(os.Environ(), "STARLING_TEST_AS_COMMAND=1", "STARLING_CACHE="+filepath.Join(dir, "cache"))
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	t.Cleanup(p.kill)
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	<-p.exited
}

// awaitText waits until stderr holds a text.
func (p *process) awaitText(text string) {
	p.t.Helper()
	for !strings.Contains(p.stderr.String(), text) {
		select {
		case <-p.stderr.changed:
		case <-p.exited:
			if !strings.Contains(p.stderr.String(), text) {
				p.t.Fatalf("it ended without saying %q:\n%s", text, p.stderr)
			}
		}
	}
}

// expect waits for the exit status, checks that stderr holds the texts, and returns stdout.
func (p *process) expect(status int, texts ...string) string {
	p.t.Helper()
	<-p.exited
	if got := p.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%v: status %d, want %d:\n%s%s", p.Args[1:], got, status, p.stdout, p.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(p.stderr.String(), text) {
			p.t.Errorf("%v: stderr lacks %q:\n%s", p.Args[1:], text, p.stderr)
		}
	}
	return p.stdout.String()
}

// starling starts a command in a folder.
func starling(t testing.TB, dir string, args ...string) *process {
	t.Helper()
	return launch(t, dir, nil, args...)
}

// set returns the --set flags for assignments.
func set(assignments ...string) (args []string) {
	for _, a := range assignments {
		args = append(args, "--set", a)
	}
	return args
}

func writeFile(t testing.TB, dir, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func readSummary(t testing.TB, dir, run string) *runlog.Summary {
	t.Helper()
	s, err := runlog.ReadSummary(filepath.Join(dir, run))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// skipUnlessThorough is for a test that waits out several timeouts. `go test ./...` would take too long with all of them.
func skipUnlessThorough(t *testing.T) {
	t.Helper()
	if !thorough {
		t.Skip("it runs with -tags system")
	}
}
