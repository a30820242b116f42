// Package golden supports tests against the values that bench/torch/golden.py computes with PyTorch.
//
// Both sides draw models and samples from one formula, and compare large tensors by
// a few projections, which keeps the stored files small.
package golden

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// Load reads a JSON file into v.
func Load(t testing.TB, path string, v any) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, v)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// OnEveryPath runs a subtest on each kernel path. Such tests cannot be parallel.
func OnEveryPath(t *testing.T, test func(*testing.T)) {
	t.Helper()
	for _, path := range kernel.Paths() {
		t.Run(string(path), func(t *testing.T) {
			before := kernel.Active()
			t.Cleanup(func() { _ = kernel.Use(before) })
			if err := kernel.Use(path); err != nil {
				t.Fatal(err)
			}
			test(t)
		})
	}
}

// Noise returns value i of a stream, in [−1, 1) and exact in float32.
// It is the top 24 bits of SplitMix64 at a state made of the two numbers.
func Noise(stream, i int) float64 {
	z := uint64(stream)<<32 + uint64(i) + 0x9E3779B97F4A7C15
	z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
	z = (z ^ (z >> 27)) * 0x94D049BB133111EB
	z ^= z >> 31
	return float64(z>>40)/(1<<23) - 1
}

// Params returns the starting model. Weights shrink with their fan-in, and the norms' scales and variances are near 1.
func Params(a flat.Layout) []float32 {
	params := make([]float32, a.Size)
	for stream, t := range a.Tensors {
		centre := 0.0
		spread := 0.1
		if len(t.Shape) > 1 {
			spread = 2 / math.Sqrt(float64(t.Size/t.Shape[0]))
		} else if !strings.HasSuffix(t.Name, "bias") && !strings.HasSuffix(t.Name, "mean") {
			centre = 1
		}
		for i := range t.Size {
			params[t.Offset+i] = float32(centre + spread*Noise(stream, i))
		}
	}
	return params
}

// Samples is an endless data set for a model.
type Samples struct{ Channels, Classes int }

// Fill writes sample i to dst, channels-last.
func (s Samples) Fill(dst []float32, i int) {
	pixels := len(dst) / s.Channels
	for at := range dst {
		pixel, channel := at/s.Channels, at%s.Channels
		dst[at] = float32(Noise(10_000+i, channel*pixels+pixel)) // PyTorch draws them channels-first
	}
}

// Label returns the class of sample i.
func (s Samples) Label(i int) int { return 7 * i % s.Classes }

// Target returns the number to predict for sample i, from −1.5 to 1.5.
func (s Samples) Target(i int) float32 { return float32(5*i%13)/4 - 1.5 }

// Digest maps each tensor's name to its norm, followed by its dot products with streams of noise.
type Digest map[string][]float64

// Check compares the tensors of a vector with the digest, to a tolerance relative to their norms.
func (d Digest) Check(t testing.TB, what string, a flat.Layout, vector []float32, tolerance float64) {
	t.Helper()
	checked := 0
	for _, tensor := range a.Tensors {
		want, ok := d[tensor.Name]
		if !ok {
			continue
		}
		checked++
		got := make([]float64, len(want))
		for i, v := range tensor.Of(vector) {
			got[0] += float64(v) * float64(v)
			for k := 1; k < len(got); k++ {
				got[k] += float64(v) * Noise(20_000+k, i)
			}
		}
		got[0] = math.Sqrt(got[0])
		for k := range got {
			if !(math.Abs(got[k]-want[k]) <= tolerance*want[0]+1e-7) {
				t.Errorf("%s of %s: digest %.6g, want %.6g", what, tensor.Name, got, want)
				break
			}
		}
	}
	if checked == 0 || checked != len(d) {
		t.Errorf("%s: the model has %d of the %d tensors expected", what, checked, len(d))
	}
}

// Change returns after − before.
func Change(after, before []float32) []float32 {
	change := make([]float32, len(after))
	for i := range change {
		change[i] = after[i] - before[i]
	}
	return change
}
