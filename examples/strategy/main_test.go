package main

import (
	"os"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/sharingtest"
	"github.com/starling-learn/starling/sharing"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestConformance(t *testing.T) {
	plan := func(s sharing.Setup) (sharing.Plan, error) {
		return sharing.Plan{New: newRotate, Payload: len(s.Initial)}, nil // a quarter, at 4 bytes a value
	}
	sharingtest.Run(t, sharing.Definition{Name: "rotate", Plan: plan}, map[string]any{"slices": int64(4)})
}

func TestOnlyTheRoundsSliceIsAveraged(t *testing.T) {
	r := rotate{slices: 2}
	payload, _ := r.Share(nil, 3, []float32{4, 4, 8, 12})
	x := []float32{0, 0, 0, 0}
	err := r.Merge(3, x, []sharing.Message{{Weight: 0.25, Payload: payload}})
	if err != nil || !slices.Equal(x, []float32{0, 0, 2, 3}) {
		t.Errorf("merged to %v, %v", x, err)
	}
}
