package experiment_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var pinWith = flag.String("pin-with", "",
	"the absolute path of a released starling, whose runs give the pins that testdata lacks")

// pinnedRules comes before the assignments of a pinned run, since most pins are from before the later rules.
// A run that is pinned from a build which has those must state its own.
const pinnedRules = "data.rules=1 "

// results are the aspects that the seed decides, whatever the timing.
var results = []aspect{model, saved, traffic, scores, logs}

// pinFile holds what a release gave for some runs. A line is a run's name, a tab, and aspect=text for each aspect.
//
// No pin is ever made again: a difference is a change in behaviour.
type pinFile struct {
	path string
	pins map[string]string
}

// openPins must be called before the test leaves the package's folder.
func openPins(t *testing.T) *pinFile {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", "pins.txt"))
	check(t, err)
	f := &pinFile{path: path, pins: map[string]string{}}
	for line := range strings.Lines(read(t, path)) {
		name, pin, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		f.pins[name] = pin
	}
	return f
}

// expectTiny compares a run of configOf(assignments) with its pin.
func (f *pinFile) expectTiny(t *testing.T, assignments string, got observation, aspects []aspect) {
	t.Helper()
	var arguments []string
	for assignment := range strings.FieldsSeq(tinyRun + assignments) {
		arguments = append(arguments, "--set", assignment)
	}
	name := strings.Join(strings.Fields("tiny "+assignments), " ")
	f.expect(t, name, arguments, got, aspects)
}

// expect compares a run with its pin. The arguments are those with which `starling run` does the same run.
func (f *pinFile) expect(t *testing.T, name string, arguments []string, got observation, aspects []aspect) {
	t.Helper()
	if f.pins[name] == "" && *pinWith != "" {
		f.add(t, name, pinOf(runRelease(t, arguments), aspects))
	}
	want := f.pins[name]
	if want == "" {
		t.Fatalf("%q has no pin; add it with -pin-with, as docs/development.md describes", name)
	}
	for _, a := range aspects {
		if got.exact(a) && !slices.Contains(strings.Fields(want), pinOf(got, the(a))) {
			t.Errorf("%s:\n got %s\nwant %s", name, pinOf(got, aspects), want)
			return
		}
	}
}

func (f *pinFile) add(t *testing.T, name, pin string) {
	t.Helper()
	f.pins[name] = pin
	var lines []string
	for name, pin := range f.pins {
		lines = append(lines, name+"\t"+pin+"\n")
	}
	slices.Sort(lines)
	write(t, f.path, strings.Join(lines, ""))
}

func pinOf(o observation, aspects []aspect) string {
	var parts []string
	for _, a := range aspects {
		parts = append(parts, fmt.Sprintf("%s=%s", a, o[a]))
	}
	return strings.Join(parts, " ")
}

func runRelease(t *testing.T, arguments []string) observation {
	t.Helper()
	out := t.TempDir()
	command := exec.CommandContext(t.Context(), *pinWith, append([]string{"run", "--out", out}, arguments...)...)
	command.Env = append(os.Environ(), "STARLING_KERNEL=portable")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return observeFolder(t, out)
}
