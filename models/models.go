// Package models is Starling's own architectures and their trainer.
// It loads the model files that a run saves, and applies them to data.
package models

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/models/internal/native"
	"github.com/starling-learn/starling/models/internal/nn"
)

// Model is a trained model. It serves one goroutine at a time.
type Model struct {
	arch    *nn.Architecture
	params  []float32
	schema  datasets.Schema
	trainer nn.Trainer
}

// Load reads a .safetensors file that Starling wrote.
func Load(path string) (*Model, error) {
	arch, about, err := native.Open(path)
	if err != nil {
		return nil, err
	}
	params, err := modelfile.Read(path, &arch.Layout, arch.Spec.Name)
	if err != nil {
		return nil, err
	}
	return &Model{arch: arch, params: params, schema: about.Schema}, nil
}

// Native returns the built-in model that a config names, which makes each node's learner.
// It joins this package to the rest of Starling. Its types are internal, so programs cannot call it.
func Native(r learning.Request) (learning.Model, error) { return native.New(r) }

// Name returns the architecture's name, such as "mlp".
func (m *Model) Name() string { return m.arch.Spec.Name }

// Schema returns the input shape, scaling and classes that the model was trained with.
// Pass it in datasets.Options to prepare other data alike.
func (m *Model) Schema() datasets.Schema { return m.schema }

// Vector returns a copy of all the model's values, in the order of PyTorch's state dict.
func (m *Model) Vector() []float32 { return slices.Clone(m.params) }

// Logits returns one value per class for a sample that is laid out as by datasets.Set.Fill.
// A regression has one value, which the Unscale method of the schema's Target brings to the labels' units.
func (m *Model) Logits(sample []float32) ([]float32, error) {
	shape := m.schema.Shape
	if len(sample) != shape[0]*shape[1]*shape[2] {
		return nil, fmt.Errorf("the sample has %d values, but the model takes %s",
			len(sample), flat.Dimensions(shape[:]))
	}
	if err := m.arch.CheckInputs(1); err != nil {
		return nil, err
	}
	logits, err := m.trainer.Predict(m.arch, m.params, 1, func(dst []float32, _ int) { copy(dst, sample) })
	return slices.Clone(logits), err
}

// Score is a model's result on a set.
type Score struct {
	Accuracy float64 // percent; 0 for a regression
	Loss     float64 // mean cross-entropy, or a regression's mean squared error on the scaled targets
}

// Evaluate scores the model on the test set of data that was loaded with its Schema.
func (m *Model) Evaluate(ctx context.Context, data *datasets.Dataset) (Score, error) {
	sameOutputs := slices.Equal(data.Schema.Labels, m.schema.Labels) &&
		reflect.DeepEqual(data.Schema.Target, m.schema.Target)
	if data.Schema.Shape != m.schema.Shape || !sameOutputs {
		return Score{}, errors.New("the data has another shape, other classes or another target than the model; " +
			"load it with the model's schema")
	}
	score, err := m.trainer.Evaluate(ctx, m.arch, m.params, native.BatchOf(m.schema, learning.Whole(data.Test)))
	if err != nil {
		return Score{}, err
	}
	var result Score
	for _, metric := range score.Metrics() {
		switch metric.Name {
		case learning.Accuracy:
			result.Accuracy = metric.Value
		case learning.Loss:
			result.Loss = metric.Value
		}
	}
	return result, nil
}
