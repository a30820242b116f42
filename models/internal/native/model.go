// Package native puts Starling's own trainer behind the interfaces of package learning.
package native

import (
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/system/memorylimit"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

// model is an architecture with the config's training options.
type model struct {
	learning.Request
	arch     *nn.Architecture
	initial  []float32
	distill  objective.Distillation
	weights  []float64 // by class, over all nodes' samples; nil if all count alike, or if each node has its own
	trainers *trainers
	guards   map[int]learning.Guard // by node, under DP-SGD
	// optimizers are those of the Fresh learners, which hold one only while they train.
	optimizers sync.Pool
}

// New returns the model that a request asks for.
func New(r learning.Request) (learning.Model, error) {
	switch {
	case r.Scale:
		return newScalable(r)
	case r.Saved:
		arch, _, err := Open(r.Config.Model.Init)
		if err != nil {
			return nil, err
		}
		return newModel(r, arch.Spec)
	}
	return newModel(r, specOf(r))
}

// specOf returns the spec of the config's model, for the request's data.
func specOf(r learning.Request) nn.Spec {
	m := r.Config.Model
	spec := nn.Spec{
		Name: m.Name, Input: r.Schema.Shape, Classes: len(r.Schema.Classes), Regression: r.Schema.Target != nil,
		Hidden: m.Hidden, Width: m.Width, Exits: m.Exits, BatchStats: !m.RunningStats,
	}
	for _, layer := range m.Layers {
		spec.Layers = append(spec.Layers, nn.Layer(layer))
	}
	return spec
}

// newModel checks a spec, and draws or reads the initial vector.
func newModel(r learning.Request, spec nn.Spec) (*model, error) {
	c := r.Config
	arch, err := nn.New(spec)
	if err != nil {
		return nil, c.Blame("model.name", err)
	}
	// The initial vector, and the copy that a mode makes of it, come before the whole run's memory is checked.
	if err := memorylimit.Allow(8 * int64(arch.Size)); err != nil {
		return nil, blame(c, "model.name", "the model alone needs %w; use a smaller one or a higher limit", err)
	}
	m := &model{Request: r, arch: arch, trainers: new(trainers)}
	m.weights = classWeights(c.Train.ClassWeights, r.ClassCounts)
	if c.Model.Init == "" {
		m.initial = arch.Init(c.Seed)
		return m, nil
	}
	m.initial, err = m.readInitial(c.Model.Init)
	return m, c.Blame("model.init", err)
}

// blame returns an error that points at the place where the config sets a key.
func blame(c *configs.Config, key, format string, args ...any) error {
	return c.Blame(key, fmt.Errorf(format, args...))
}

func (m *model) Layout() *flat.Layout    { return &m.arch.Layout }
func (m *model) Initial() []float32      { return m.initial }
func (m *model) Schema() datasets.Schema { return m.Request.Schema }

func (m *model) Describe() string {
	return fmt.Sprintf("%s, %s parameters, %s a sample", m.arch.Spec.Name,
		humanize.Comma(int64(m.arch.Parameters())), humanize.SIWithDigits(float64(m.arch.FLOPs), 1, "FLOP"))
}

func (m *model) Memory() (perCore, perLearner int64, err error) {
	perCore, err = m.arch.Memory(m.Config.Train.Batch)
	if m.clipsSamples() {
		perCore, err = m.arch.PrivateMemory(m.Config.Train.Batch)
	} else if m.guardsSteps() {
		perCore += 4 * int64(m.arch.Size) // a guarded step keeps the gradient
	}
	perLearner = 4 * int64(m.arch.Size*m.optimizerOptions().Moments())
	return perCore, perLearner, m.Config.Blame("train.batch", err)
}

var _ learning.Splitter = (*model)(nil)

func (m *model) HelperMemory() (int64, error) { return m.arch.HelperMemory(m.Config.Train.Batch) }

func (m *model) optimizerOptions() nn.OptimizerOptions {
	t := &m.Config.Train
	return nn.OptimizerOptions{
		Adam:        t.Optimizer == "adam",
		Rate:        t.LR,
		Momentum:    t.Momentum,
		WeightDecay: t.WeightDecay,
	}
}
