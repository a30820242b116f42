package native

import (
	"math"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

// scalable is ScaleFL's global ResNet, with an early exit for each level but the last. A level is as narrow as
// its width says, and ends at its exit. Running statistics would not fit the other widths, so there are none.
type scalable struct {
	*model
	levels []learning.Model
	exits  []int
}

func (s *scalable) Levels() []learning.Model { return s.levels }
func (s *scalable) Exits() []int             { return s.exits }

func newScalable(r learning.Request) (learning.Model, error) {
	f := r.Config.Federated
	exits, err := exitsOf(r.Config)
	if err != nil {
		return nil, err
	}
	spec := specOf(r)
	spec.Width = slices.Max(f.Widths)
	spec.Exits = exits
	spec.BatchStats = true
	global, err := newModel(r, spec)
	if err != nil {
		return nil, err
	}
	s := &scalable{model: global, exits: exits}
	for level, width := range f.Widths {
		spec.Width = width
		spec.LastExit = (level + 1) % len(f.Widths) // 0 is the final layer
		arch, err := nn.New(spec)
		if err != nil {
			return nil, blame(r.Config, "federated.widths", "federated.widths, level %d: %w", level, err)
		}
		distill := objective.Distillation{Weight: f.Distill, Temperature: f.Temperature}
		s.levels = append(s.levels, &model{
			Request: r, arch: arch, distill: distill, weights: global.weights, trainers: global.trainers,
		})
	}
	return s, nil
}

// exitsOf checks federated.exits, or chooses them.
func exitsOf(c *configs.Config) ([]int, error) {
	f := c.Federated
	name := c.Model.Name
	levels := len(f.Widths)
	blocks, err := nn.ResNetBlocks(name)
	switch {
	case err != nil:
		return nil, blame(c, "model.name", "scalefl needs a ResNet: %w", err)
	case levels-1 > blocks:
		return nil, blame(c, "federated.widths",
			"federated.widths has %d levels, but %s has only %d blocks to put their exits after", levels, name, blocks)
	case len(f.Exits) == 0:
		return defaultExits(blocks, levels), nil
	case len(f.Exits) != levels-1:
		return nil, blame(c, "federated.exits",
			"federated.exits has %d entries, but the %d levels of federated.widths need %d", len(f.Exits), levels, levels-1)
	}
	rising := slices.IsSorted(f.Exits) && len(slices.Compact(slices.Clone(f.Exits))) == len(f.Exits)
	if !rising || slices.Max(f.Exits) > blocks {
		return nil, blame(c, "federated.exits",
			"federated.exits must be block counts from 1 to %d for %s, in rising order", blocks, name)
	}
	return f.Exits, nil
}

// defaultExits spreads the early exits evenly from 30/54 of the blocks on, as ScaleFL does
// for ResNet-110, and moves them apart where they meet. It needs levels−1 ≤ blocks.
func defaultExits(blocks, levels int) []int {
	exits := make([]int, levels-1)
	for i := range exits {
		exits[i] = int(math.Round(float64(blocks) * (30 + 24*float64(i)/float64(levels-1)) / 54))
		if i > 0 {
			exits[i] = max(exits[i], exits[i-1]+1)
		}
	}
	last := max(blocks-1, len(exits)) // before the final block, if there is room
	for i := range exits {
		exits[i] = min(exits[i], last-(len(exits)-1-i))
	}
	return exits
}

func (m *model) SaveCalibrated(path string, x []float32, samples learning.Shard) error {
	trainer := m.trainers.take()
	defer m.trainers.put(trainer)
	calibrated, err := trainer.Calibrate(m.arch, x, samples.Set, samples.Indices)
	if err != nil {
		return err
	}
	return m.saveAs(m.arch.WithRunningStats(), path, calibrated)
}
