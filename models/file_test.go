package models

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
)

func goldenModel(t testing.TB, width float64) learning.Predictor {
	c := configs.Default()
	c.Model.Name = "resnet8"
	c.Model.Width = width
	schema := datasets.Schema{Shape: [3]int{1, 4, 4}, Labels: []string{"0", "1"}, Classes: []string{"no", "yes"}}
	m, err := Native(learning.Request{Config: c, Schema: schema})
	if err != nil {
		t.Fatal(err)
	}
	copy(m.Initial(), golden.Params(*m.Layout()))
	return m.(learning.Predictor)
}

const tiny = 0.125

// The fixture is the golden starting model, saved by safetensors.torch in its own order and with batch norm's counters.
func TestAFileFromPyTorch(t *testing.T) {
	want := goldenModel(t, tiny)
	params, err := want.Read("testdata/pytorch.safetensors")
	if err != nil || !slices.Equal(params, want.Initial()) {
		t.Errorf("error %v, or other values", err)
	}
	if _, err := Load("testdata/pytorch.safetensors"); !errors.Is(err, modelfile.ErrForeign) {
		t.Errorf("error %v", err)
	}
	_, err = goldenModel(t, 2*tiny).Read("testdata/pytorch.safetensors")
	if err == nil || !strings.Contains(err.Error(), "stem.conv.weight is 2×1×3×3, but the model needs 4×1×3×3") {
		t.Errorf("error %v", err)
	}
}

// The fixture is a linear model of prices that are 50,000 + 2,000·area, and 30,000 more in the west.
func TestAFileOfFormat2(t *testing.T) {
	m, err := Load("testdata/format2.safetensors")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "homes.csv")
	if err := os.WriteFile(path, []byte("town,area\neast,40\nwest,100\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	homes, _, err := datasets.LoadInputs(datasets.Options{Path: path, Schema: new(m.Schema())})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []float64{130_000, 280_000} {
		sample := make([]float32, 3)
		homes.Fill(sample, i)
		output, err := m.Logits(sample)
		if err != nil || len(output) != 1 {
			t.Fatal(output, err)
		}
		if got := m.Schema().Target.Unscale(output[0]); math.Abs(got-want) > 1 {
			t.Errorf("home %d costs %v, want %v", i, got, want)
		}
	}
}

func TestRoundTripAndDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m")
	m := goldenModel(t, tiny)
	if err := m.Save(path, m.Initial()); err != nil {
		t.Fatal(err)
	}
	if got, err := Load(path); err != nil || !slices.Equal(got.Vector(), m.Initial()) || got.Schema().Classes[1] != "yes" {
		t.Fatal(got.Schema(), err)
	}
	m.Initial()[0] = float32(math.NaN())
	if m.Save(path, m.Initial()) == nil {
		t.Error("NaN was saved")
	}
	good, _ := os.ReadFile(path)
	for want, content := range map[string][]byte{
		"cut short or damaged": good[:len(good)-1],
		"cut short":            good[:100],
		"offsets cover":        slices.Insert(slices.Clone(good), len(good)-800, make([]byte, 400)...),
		"not a safetensors":    nil,
		"torch.save":           []byte("PK\x03\x04......."),
		"use a newer one":      bytes.Replace(good, []byte(`format\":1`), []byte(`format\":3`), 1),
		"NaN":                  append(slices.Clone(good[:len(good)-4]), 0, 0, 0xc0, 0x7f),
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
