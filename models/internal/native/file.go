package native

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/internal/text/textfile"
	"github.com/starling-learn/starling/models/internal/nn"
)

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

// architectureOf checks the spec against the schema, since callers index the outputs by the schema's classes.
func architectureOf(about modelfile.About) (*nn.Architecture, error) {
	var spec nn.Spec
	if err := json.Unmarshal(about.Model, &spec); err != nil {
		return nil, fmt.Errorf("its metadata is damaged: %w", err)
	}
	s := about.Schema
	sameOutputs := len(s.Classes) == spec.Classes && (s.Target != nil) == spec.Regression
	if s.Shape != spec.Input || !sameOutputs || len(s.Labels) != len(s.Classes) {
		return nil, errors.New("its metadata is damaged: the data does not fit the model")
	}
	if s.Target != nil && s.Target.Std <= 0 {
		return nil, errors.New("its metadata is damaged: the target's deviation is not above 0")
	}
	return nn.New(spec)
}

func (m *model) Save(path string, x []float32) error { return m.saveAs(m.arch, path, x) }

func (m *model) saveAs(arch *nn.Architecture, path string, x []float32) error {
	spec, err := json.Marshal(arch.Spec)
	if err != nil {
		return err
	}
	about := modelfile.About{Model: spec, Schema: m.Request.Schema, Data: m.DataName}
	return modelfile.Save(path, &arch.Layout, x, &about)
}

func (m *model) Read(path string) ([]float32, error) {
	return modelfile.Read(path, &m.arch.Layout, m.arch.Spec.Name)
}

// readInitial reads the vector to start from. A regression that was trained with
// another scaling of its targets is converted to this one, so that it predicts what it did.
func (m *model) readInitial(path string) ([]float32, error) {
	x, err := m.Read(path)
	if err != nil {
		return nil, err
	}
	ours := m.Schema().Target
	if ours == nil {
		return x, nil
	}
	about, err := modelfile.ReadAbout(path)
	if errors.Is(err, modelfile.ErrForeign) {
		return x, nil
	}
	if theirs := about.Schema.Target; theirs != nil && *theirs != *ours {
		m.arch.MapOutputs(x, theirs.Std/ours.Std, (theirs.Mean-ours.Mean)/ours.Std)
	}
	return x, err
}
