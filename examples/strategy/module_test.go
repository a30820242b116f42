//go:build system

package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestItRunsAsAModuleOfItsOwn(t *testing.T) {
	const module = "github.com/starling-learn/starling"
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	program := read(t, "main.go")
	if lines := bytes.Count(program, []byte("\n")); lines >= 80 {
		t.Errorf("the program has %d lines, and the docs promise under 80", lines)
	}
	// Starling's own requirements and sums let the build work offline.
	requirements := strings.Replace(string(read(t, "../../go.mod")), "module "+module, "module example.com/mine", 1)
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"main.go":     program,
		"rotate.toml": read(t, "rotate.toml"),
		"go.sum":      read(t, "../../go.sum"),
		"go.mod":      fmt.Appendf(nil, "%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, module, root),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run := exec.CommandContext(t.Context(), "go", "run", "-buildvcs=false", ".")
	run.Dir = dir
	run.Env = append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	output, err := run.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	var accuracy float64
	var sent int
	_, result, _ := strings.Cut(string(output), "accuracy ")
	if _, err := fmt.Sscanf(result, "%f%%, %d bytes sent", &accuracy, &sent); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	const quarter = 20 * 12 * 7850 // rounds, messages, and a byte a parameter
	if accuracy < 50 || sent < quarter || sent > quarter*11/10 {
		t.Errorf("want a trained model and a little over %d bytes, got %s", quarter, output)
	}
}
