// Package native puts Starling's own trainer behind the interfaces of package learning.
package native

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/store/modelfile"
	"github.com/starling-learn/starling/internal/system/memorylimit"
	"github.com/starling-learn/starling/internal/text/textfile"
	"github.com/starling-learn/starling/models/internal/nn"
)

// model is an architecture with the config's training options. It is learning.Differentiable and a learning.Predictor.
type model struct {
	learning.Request
	arch     *nn.Architecture
	initial  []float32
	distill  nn.Distillation
	trainers *trainers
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
		Name: m.Name, Input: r.Schema.Shape, Classes: len(r.Schema.Classes),
		Hidden: m.Hidden, Width: m.Width, Exits: m.Exits, BatchStats: !m.RunningStats,
	}
	for _, layer := range m.Layers {
		spec.Layers = append(spec.Layers, nn.Layer(layer))
	}
	return spec
}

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
	if c.Model.Init == "" {
		m.initial = arch.Init(c.Seed)
		return m, nil
	}
	m.initial, err = m.Read(c.Model.Init)
	return m, c.Blame("model.init", err)
}

func blame(c *configs.Config, key, format string, args ...any) error {
	return c.Blame(key, fmt.Errorf(format, args...))
}

// Open returns the architecture that a model file says it holds, and what else it says.
func Open(path string) (*nn.Architecture, modelfile.About, error) {
	about, err := modelfile.ReadAbout(path)
	if err != nil {
		return nil, about, err
	}
	arch, err := architectureOf(about)
	if err != nil {
		return nil, about, textfile.Blame(path, err)
	}
	return arch, about, nil
}

func architectureOf(about modelfile.About) (*nn.Architecture, error) {
	var spec nn.Spec
	if err := json.Unmarshal(about.Model, &spec); err != nil {
		return nil, fmt.Errorf("its metadata is damaged: %w", err)
	}
	if s := about.Schema; s.Shape != spec.Input || len(s.Classes) != spec.Classes || len(s.Labels) != len(s.Classes) {
		return nil, errors.New("its metadata is damaged: the data does not fit the model")
	}
	return nn.New(spec)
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
	perLearner = 4 * int64(m.arch.Size*m.optimizerOptions().Moments())
	return perCore, perLearner, m.Config.Blame("train.batch", err)
}

func (m *model) optimizerOptions() nn.OptimizerOptions {
	t := &m.Config.Train
	return nn.OptimizerOptions{Adam: t.Optimizer == "adam", Rate: t.LR, Momentum: t.Momentum, WeightDecay: t.WeightDecay}
}

func (m *model) Save(path string, x []float32) error { return m.saveAs(m.arch, path, x) }

func (m *model) saveAs(arch *nn.Architecture, path string, x []float32) error {
	spec, err := json.Marshal(arch.Spec)
	if err != nil {
		return err
	}
	return modelfile.Save(path, &arch.Layout, x, &modelfile.About{Model: spec, Schema: m.Request.Schema, Data: m.DataName})
}

func (m *model) Read(path string) ([]float32, error) {
	return modelfile.Read(path, &m.arch.Layout, m.arch.Spec.Name)
}

// trainers holds the graphs and activations that running a model takes. They belong to a
// core and not to a node: callers hold a core, so there are never more trainers than cores.
type trainers struct {
	mu   sync.Mutex
	idle []*nn.Trainer // the last is the likeliest to be in a cache
}

func (p *trainers) take() *nn.Trainer {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return new(nn.Trainer)
	}
	t := p.idle[last]
	p.idle = p.idle[:last]
	return t
}

func (p *trainers) put(t *nn.Trainer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, t)
}
