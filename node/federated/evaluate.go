package federated

import (
	"context"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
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

// top returns the level that counts as the global model: the largest that has clients.
func (c *coordinator) top() int { return slices.Max(c.LevelOf) }

// evaluate scores every level, and keeps the most accurate model so far.
func (c *coordinator) evaluate(ctx context.Context, t int, m *runlog.Metrics) error {
	tested := false
	for level, learner := range c.learners {
		e, err := c.Evaluate(ctx, learner, t, c.subModel(level))
		if err != nil {
			return err
		}
		tested = len(e.Score) > 0
		if c.ScaleFL && tested {
			m.LevelAccuracy = append(m.LevelAccuracy, *e.Value(learning.Accuracy))
			m.LevelTop5 = append(m.LevelTop5, e.Details.Top5)
		}
		if level != c.top() {
			continue
		}
		e.AddTo(m)
		if e.Details != nil {
			m.Top5 = &e.Details.Top5
		}
	}
	if c.AskClients {
		if err := c.addClientScores(ctx, t, m, tested); err != nil {
			return err
		}
	}
	c.scores.LevelAccuracy = m.LevelAccuracy
	c.scores.LevelTop5 = m.LevelTop5
	if m.Accuracy == nil || *m.Accuracy <= c.scores.Best {
		return nil
	}
	c.scores.Best = *m.Accuracy
	return c.saveGlobal(bestFile)
}

// addClientScores has the clients score the model on their own held-out samples.
// Unless the coordinator has tested it too, their pooled scores are the model's.
func (c *coordinator) addClientScores(ctx context.Context, t int, m *runlog.Metrics, tested bool) error {
	replies, err := c.ask(ctx, t, evaluate, c.Workers())
	if err != nil {
		return err
	}
	var all []learning.Score
	byLevel := make([][]learning.Score, len(c.Levels))
	err = c.eachResult(t, replies, func(client int, r result) error {
		all = append(all, r.score)
		byLevel[c.LevelOf[client]] = append(byLevel[c.LevelOf[client]], r.score)
		return nil
	})
	pooled := learning.Pool(all)
	m.LocalAccuracy = pooled.Value(learning.Accuracy)
	if err != nil || tested {
		return err
	}
	if c.ClientsScoreLevels {
		pooled = learning.Pool(byLevel[c.top()])
		addLevelScores(m, byLevel)
	}
	pooled.AddTo(m)
	return nil
}

// addLevelScores gives each level the pooled scores of its own clients.
func addLevelScores(m *runlog.Metrics, byLevel [][]learning.Score) {
	var accuracies []float64
	for level, scores := range byLevel {
		pooled := learning.Pool(scores)
		pooled.Prefixed(fmt.Sprintf("level_%d_", level)).AddTo(m)
		if accuracy := pooled.Value(learning.Accuracy); accuracy != nil {
			accuracies = append(accuracies, *accuracy)
		}
	}
	if len(accuracies) == len(byLevel) { // the list goes by position, so it can have no gaps
		m.LevelAccuracy = accuracies
	}
}

func (c *coordinator) saveGlobal(name string) error {
	return c.Levels[c.top()].Save(c.Log.Path(name), c.subModel(c.top()))
}

func (c *coordinator) Conclude(ctx context.Context, own *runlog.NodeSummary, run *runlog.ModeResults) error {
	own.ModelSHA256 = flat.Digest(c.subModel(c.top()))
	if err := c.saveGlobal(runlog.ModelFile); err != nil || !c.ScaleFL {
		return err
	}
	run.LevelAccuracy = c.scores.LevelAccuracy
	run.LevelTop5 = c.scores.LevelTop5
	for level := range c.Levels {
		if err := c.Cores.Do(ctx, func() error { return c.saveLevel(level) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *coordinator) saveLevel(level int) error {
	path := c.Log.Path(fmt.Sprintf("level-%d.safetensors", level))
	sub := c.Levels[level].Model
	if calibrated, ok := sub.(learning.Calibrator); ok && c.Calibration.Len() > 0 {
		return calibrated.SaveCalibrated(path, c.subModel(level), c.Calibration)
	}
	return sub.Save(path, c.subModel(level))
}
