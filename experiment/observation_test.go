package experiment_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/experiment"
)

// An aspect is one side of a run that a user can see.
type aspect string

const (
	mode    aspect = "mode"    // as the summary has it
	model   aspect = "model"   // every model_sha256 of the summary
	saved   aspect = "saved"   // the names and tensors of the model files
	header  aspect = "header"  // the header of node 0's model file, which describes the model and its data
	traffic aspect = "traffic" // bytes_sent
	scores  aspect = "scores"  // the summary's accuracies
	logs    aspect = "logs"    // the evaluations and the clients in every metrics.jsonl
	named   aspect = "named"   // the names of the summary's metrics
	indices aspect = "indices" // every shared.bin
	workers aspect = "workers" // the number of nodes, without a coordinator
	clock   aspect = "clock"   // the run's length, and the latency of its queries
	plan    aspect = "plan"    // what Check says
	refusal aspect = "refusal" // why the run does not start
	calls   aspect = "calls"   // what a user's strategy is given and asked for
)

// An observation has a text for each aspect of a run. Two runs are alike in an aspect if the texts are equal.
type observation map[aspect]string

// exact reports whether the seed alone decides an aspect's text. Coded training promises its models only to rounding.
// With two workers and no code they are exact all the same, unless the compiler fuses the sums that decode them.
func (o observation) exact(a aspect) bool {
	if o[mode] == "coded-train" && (a == model || a == saved) {
		return !fuses(1+0x1p-30, 1-0x1p-30)
	}
	return true
}

// fuses reports whether a product that rounds to 1 is added without being rounded first, as on arm64.
//
//go:noinline
func fuses(x, y float64) bool { return x*y-1 != 0 }

// observeFolder reads a finished run. It goes by the documented files alone, so the run may be another build's.
func observeFolder(t *testing.T, out string) observation {
	t.Helper()
	s := summaryIn(t, out)
	var hashes string
	for _, node := range s.Nodes {
		hashes += node.ModelSHA256
	}
	if s.Coordinator != nil {
		hashes += s.Coordinator.ModelSHA256
	}
	modelsOf := "*"
	if s.Mode == "fedavg" || s.Mode == "scalefl" { // clients' copies of its models are newer than the pins
		modelsOf = "coordinator"
	}
	return observation{
		mode:    s.Mode,
		model:   digest(hashes),
		saved:   digestFiles(t, out, modelsOf+"/*.safetensors", tensorsIn),
		header:  headerIn(t, out),
		traffic: fmt.Sprint(s.BytesSent),
		scores:  scoresIn(s),
		logs:    digestFiles(t, out, "*/metrics.jsonl", metricsText),
		named:   fmt.Sprint(slices.Sorted(maps.Keys(s.Metrics))),
		indices: digestFiles(t, out, "*/shared.bin", read),
		workers: fmt.Sprint(len(s.Nodes)),
		clock:   fmt.Sprint(s.Seconds, s.LatencyMS),
	}
}

func scoresIn(s *experiment.Summary) string {
	if s.AccuracyMean == nil {
		return fmt.Sprintf("rmse:%.6g", s.Metrics["rmse"])
	}
	accuracies := fmt.Sprintf("%.6g/%.6g", *s.AccuracyMean, *s.AccuracyMin)
	if s.DegradedAccuracy != nil {
		accuracies += fmt.Sprintf("/%.6g", *s.DegradedAccuracy)
	}
	return accuracies
}

func summaryIn(t *testing.T, out string) *experiment.Summary {
	t.Helper()
	s := new(experiment.Summary)
	check(t, json.Unmarshal([]byte(read(t, filepath.Join(out, "summary.json"))), s))
	return s
}

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// digestFiles digests the names and the content of the nodes' files that match a pattern.
func digestFiles(t *testing.T, out, pattern string, content func(*testing.T, string) string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(out, "nodes", filepath.FromSlash(pattern)))
	check(t, err)
	var text strings.Builder
	for _, path := range paths {
		fmt.Fprintln(&text, filepath.Base(filepath.Dir(path)), filepath.Base(path), content(t, path))
	}
	return digest(text.String())
}

// splitModelFile returns the two parts of a .safetensors file, which starts with the length of the first.
func splitModelFile(t *testing.T, path string) (description, tensors string) {
	t.Helper()
	file := read(t, path)
	end := 8 + binary.LittleEndian.Uint64([]byte(file[:8]))
	return file[8:end], file[end:]
}

// tensorsIn returns a model file without its header, to which a later version may add.
func tensorsIn(t *testing.T, path string) string {
	t.Helper()
	_, tensors := splitModelFile(t, path)
	return tensors
}

// headerIn returns nothing for the modes in which node 0 keeps no model.
func headerIn(t *testing.T, out string) string {
	t.Helper()
	path := filepath.Join(out, "nodes", "0", "model.safetensors")
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	description, _ := splitModelFile(t, path)
	return description
}

// metricsLine is the part of a line of metrics.jsonl that does not depend on time.
type metricsLine struct {
	Round         int
	TrainLoss     float64 `json:"train_loss"`
	Accuracy      float64
	Loss          float64
	Confusion     [][]int
	Top5          *float64
	Clients       []int
	LevelAccuracy []float64 `json:"level_accuracy"`
	LocalAccuracy float64   `json:"local_accuracy"`
	ModelAccuracy []float64 `json:"model_accuracy"`
}

func metricsIn(t *testing.T, path string) []metricsLine {
	t.Helper()
	var lines []metricsLine
	for text := range strings.Lines(read(t, path)) {
		var line metricsLine
		check(t, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	return lines
}

// metricsText rounds the numbers, as the last bits of a loss are not promised to be the same on every processor.
func metricsText(t *testing.T, path string) string {
	t.Helper()
	var text strings.Builder
	for _, m := range metricsIn(t, path) {
		if m.Clients != nil && m.Top5 == nil { // a coordinator has pooled its clients' matrices, which no pin has
			m.Confusion = nil
		}
		fmt.Fprintln(&text, m.Round, m.Confusion, m.Clients)
		fmt.Fprintf(&text, "%.5g %.5g %.5g\n", m.TrainLoss, m.Accuracy, m.Loss)
		fmt.Fprintf(&text, "%.5g %.5g %.5g\n", m.LevelAccuracy, m.LocalAccuracy, m.ModelAccuracy)
	}
	return text.String()
}
