package federated

import (
	"context"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/models/nn"
)

const bestFile = "best.safetensors"

// scores is what the coordinator remembers of its evaluations.
type scores struct {
	Best          float64   `json:"best"`
	LevelAccuracy []float64 `json:"level_accuracy"`
	LevelTop5     []float64 `json:"level_top5"`
}

func (c *coordinator) subModel(level int) []float32 {
	return flat.Gather(nil, c.params, c.Levels[level].spans)
}

// evaluate scores every level, and keeps the best model so far. The global model is the largest level that has clients.
func (c *coordinator) evaluate(ctx context.Context, t int, m *runlog.Metrics) error {
	for level, l := range c.Levels {
		if c.test.Set == nil {
			break
		}
		s, err := c.Evaluate(ctx, t, l.Arch, c.subModel(level), c.test)
		if err != nil {
			return err
		}
		if c.ScaleFL {
			m.LevelAccuracy, m.LevelTop5 = append(m.LevelAccuracy, s.Accuracy), append(m.LevelTop5, s.Top5)
		}
		if level == slices.Max(c.LevelOf) {
			m.Accuracy, m.Top5, m.Loss, m.AUC, m.Confusion = &s.Accuracy, &s.Top5, &s.Loss, s.AUC, s.Confusion
		}
	}
	c.scores.LevelAccuracy, c.scores.LevelTop5 = m.LevelAccuracy, m.LevelTop5
	if c.AskClients {
		if err := c.askForScores(ctx, t, m); err != nil {
			return err
		}
	}
	if m.Accuracy == nil || *m.Accuracy <= c.scores.Best {
		return nil
	}
	c.scores.Best = *m.Accuracy
	return c.saveGlobal(bestFile)
}

// askForScores averages the clients' scores on their own held-out samples.
func (c *coordinator) askForScores(ctx context.Context, t int, m *runlog.Metrics) error {
	replies, err := c.ask(ctx, t, evaluate, c.Workers())
	if err != nil {
		return err
	}
	var accuracy, loss, samples float64
	err = c.eachResult(t, replies, func(_ int, r report, _ []byte) error {
		n := float64(r.Samples)
		accuracy, loss, samples = accuracy+n*r.Accuracy, loss+n*r.Loss, samples+n
		return nil
	})
	if samples > 0 {
		if m.LocalAccuracy = new(accuracy / samples); c.test.Set == nil {
			m.Accuracy, m.Loss = m.LocalAccuracy, new(loss/samples)
		}
	}
	return err
}

func (c *coordinator) saveGlobal(name string) error {
	top := slices.Max(c.LevelOf)
	return c.Task.SaveModel(c.Log.Path(name), c.Levels[top].Arch, c.subModel(top))
}

func (c *coordinator) Conclude(ctx context.Context, own *runlog.NodeSummary, run *runlog.ModeResults) error {
	own.ModelSHA256 = flat.Digest(c.subModel(slices.Max(c.LevelOf)))
	if err := c.saveGlobal(runlog.ModelFile); err != nil || !c.ScaleFL {
		return err
	}
	run.LevelAccuracy, run.LevelTop5 = c.scores.LevelAccuracy, c.scores.LevelTop5
	for level := range c.Levels {
		if err := c.Pool.Do(ctx, func(t *nn.Trainer) error { return c.saveLevel(t, level) }); err != nil {
			return err
		}
	}
	return nil
}

// saveLevel gives a sub-model running statistics, so that a prediction does not depend on the rest of its batch.
func (c *coordinator) saveLevel(trainer *nn.Trainer, level int) error {
	trained, path := c.Levels[level].Arch, c.Log.Path(fmt.Sprintf("level-%d.safetensors", level))
	if c.calibration.Set == nil {
		return c.Task.SaveModel(path, trained, c.subModel(level))
	}
	spec := trained.Spec
	spec.BatchStats = false
	a, err := nn.New(spec)
	if err != nil {
		return err
	}
	params := a.Init(0)
	flat.Scatter(params, c.subModel(level), a.Trainable)
	if err := trainer.Calibrate(a, params, c.calibration.Set, c.calibration.Indices); err != nil {
		return err
	}
	return c.Task.SaveModel(path, a, params)
}
