package modelfile

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/models/nn"
)

func model(t testing.TB, spec nn.Spec) Model {
	a, err := nn.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return Model{Arch: a, Params: golden.Params(a.Layout), Schema: datasets.Schema{Shape: spec.Input, Labels: []string{"0", "1"}, Classes: []string{"no", "yes"}}}
}

var tiny = nn.Spec{Name: "resnet8", Input: [3]int{1, 4, 4}, Classes: 2, Width: 0.125}

// The fixture is the golden starting model, saved by safetensors.torch in its own order and with batch norm's counters.
func TestAFileFromPyTorch(t *testing.T) {
	want := model(t, tiny)
	if params, err := LoadParams("testdata/pytorch.safetensors", want.Arch); err != nil || !slices.Equal(params, want.Params) {
		t.Errorf("error %v, or other values", err)
	}
	if _, err := Load("testdata/pytorch.safetensors"); !errors.Is(err, ErrForeign) {
		t.Errorf("error %v", err)
	}
	wider := tiny
	wider.Width = 0.25
	if _, err := LoadParams("testdata/pytorch.safetensors", model(t, wider).Arch); err == nil || !strings.Contains(err.Error(), "stem.conv.weight is 2×1×3×3, but the model needs 4×1×3×3") {
		t.Errorf("error %v", err)
	}
}

func TestRoundTripAndDamage(t *testing.T) {
	path, m := filepath.Join(t.TempDir(), "m"), model(t, tiny)
	if err := m.Save(path); err != nil {
		t.Fatal(err)
	}
	if got, err := Load(path); err != nil || !slices.Equal(got.Params, m.Params) || got.Schema.Classes[1] != "yes" {
		t.Fatal(got.Schema, err)
	}
	if m.Params[0] = float32(math.NaN()); m.Save(path) == nil {
		t.Error("NaN was saved")
	}
	good, _ := os.ReadFile(path)
	for want, content := range map[string][]byte{
		"cut short or damaged": good[:len(good)-1], "cut short": good[:100], "not a safetensors": nil, "torch.save": []byte("PK\x03\x04......."),
		"use a newer one": bytes.Replace(good, []byte(`format\":1`), []byte(`format\":2`), 1),
		"NaN":             append(slices.Clone(good[:len(good)-4]), 0, 0, 0xc0, 0x7f),
	} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
