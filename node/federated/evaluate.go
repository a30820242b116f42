package federated

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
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
	c.scores.LevelAccuracy = m.LevelAccuracy
	c.scores.LevelTop5 = m.LevelTop5
	if c.AskClients {
		pooled, err := c.askForScores(ctx, t)
		if err != nil {
			return err
		}
		m.LocalAccuracy = pooled.Value(learning.Accuracy)
		if !tested {
			m.Accuracy = m.LocalAccuracy
			m.Loss = pooled.Value(learning.Loss)
			m.Metrics = pooled.Others(m.Metrics, "")
		}
	}
	if m.Accuracy == nil || *m.Accuracy <= c.scores.Best {
		return nil
	}
	c.scores.Best = *m.Accuracy
	return c.saveGlobal(bestFile)
}

// askForScores averages the clients' scores on their own held-out samples.
func (c *coordinator) askForScores(ctx context.Context, t int) (learning.Score, error) {
	replies, err := c.ask(ctx, t, evaluate, c.Workers())
	if err != nil {
		return nil, err
	}
	var all []learning.Score
	err = c.eachResult(t, replies, func(_ int, r report, named []byte) error {
		score, err := parseScore(r, named)
		if err == nil {
			all = append(all, score)
		}
		return err
	})
	return learning.Pool(all), err
}

func parseScore(r report, named []byte) (score learning.Score, err error) {
	if len(named) == 0 {
		weight := float64(r.Samples)
		return learning.Score{
			{Name: learning.Accuracy, Value: r.Accuracy, Weight: weight},
			{Name: learning.Loss, Value: r.Loss, Weight: weight},
		}, nil
	}
	unusable := func(m node.Metric) bool { return !learning.Usable(m) }
	if json.Unmarshal(named, &score) != nil || len(score) > learning.MaxMetrics || slices.ContainsFunc(score, unusable) {
		return nil, errors.New("its metrics cannot be read")
	}
	return score, nil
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
	sub := c.Levels[level].Model.(learning.Level) // as all of ScaleFL's are
	if c.Calibration.Len() == 0 {
		return sub.Save(path, c.subModel(level))
	}
	return sub.SaveCalibrated(path, c.subModel(level), c.Calibration)
}
