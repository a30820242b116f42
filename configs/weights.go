package configs

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// ClassWeights is train.class_weights: "none", which is the zero value, "balanced", or a list.
type ClassWeights struct {
	// Balanced weighs each class by the inverse of its share of the training samples.
	Balanced bool
	// PerClass has a weight for each class, in the order of the model's outputs.
	PerClass []float64
}

// String returns the value in TOML.
func (w ClassWeights) String() string {
	switch {
	case w.Balanced:
		return `"balanced"`
	case len(w.PerClass) == 0:
		return `"none"`
	}
	return format(reflect.ValueOf(w.PerClass))
}

// read takes a decoded TOML value. Errors call it by the name.
func (w *ClassWeights) read(name string, given any) error {
	text, _ := given.(string)
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "none":
		return nil
	case "balanced":
		w.Balanced = true
		return nil
	}
	if _, isList := given.([]any); !isList {
		return fmt.Errorf(`%s must be "balanced", "none" or a list with a number for each class, not %.60s`,
			name, format(reflect.ValueOf(given)))
	}
	if err := convert(reflect.ValueOf(&w.PerClass).Elem(), name, given); err != nil {
		return err
	}
	outOfRange := func(weight float64) bool { return !(weight >= 0 && weight <= math.MaxFloat32) } // as NaN is
	if slices.ContainsFunc(w.PerClass, outOfRange) || len(w.PerClass) > 0 && slices.Max(w.PerClass) == 0 {
		return fmt.Errorf("%s = %.60s is out of range: each must be finite and at least 0, and one above 0", name, w)
	}
	return nil
}
