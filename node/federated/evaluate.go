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
	// Best is the highest accuracy so far, and LeastRMSE what takes its place in regression.
	// They are on the validation samples if the run has any, so that the test set plays no part in the choice.
	Best      float64  `json:"best"`
	LeastRMSE *float64 `json:"least_rmse,omitempty"`

	LevelAccuracy []float64 `json:"level_accuracy"`
	LevelTop5     []float64 `json:"level_top5"`
	LevelRMSE     []float64 `json:"level_rmse,omitempty"`
	// Tested has each level's latest outcome on the coordinator's own test set. They are empty if it has none.
	Tested []learning.Outcome `json:"tested,omitempty"`
}

// improve reports whether a line's evaluation is the best so far, and if so remembers it.
func (s *scores) improve(m *runlog.Metrics, validates bool) bool {
	accuracy := m.Accuracy
	prefix := ""
	if validates {
		prefix = learning.ValidationPrefix
		accuracy = learning.ScoreOf(m.Metrics, 1).Value(prefix + learning.Accuracy)
	}
	if accuracy != nil {
		better := *accuracy > s.Best
		s.Best = max(s.Best, *accuracy)
		return better
	}
	rmse, measured := m.Metrics[prefix+learning.RMSE]
	if !measured || (s.LeastRMSE != nil && rmse >= *s.LeastRMSE) {
		return false
	}
	s.LeastRMSE = &rmse
	return true
}

func (c *coordinator) subModel(level int) []float32 {
	return flat.Gather(nil, c.params, c.Levels[level].spans)
}

// top returns the level that counts as the global model: the largest that has clients.
func (c *coordinator) top() int { return slices.Max(c.LevelOf) }

// evaluate scores every level, and keeps the best model so far.
func (c *coordinator) evaluate(ctx context.Context, t int, m *runlog.Metrics) error {
	c.scores.Tested = nil
	for level, learner := range c.learners {
		e, err := c.Evaluate(ctx, learner, t, c.subModel(level))
		if err != nil {
			return err
		}
		c.scores.Tested = append(c.scores.Tested, e.Outcome)
		if c.ScaleFL && e.Details != nil {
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
	global := c.scores.Tested[c.top()]
	c.Remember(global)
	c.addLevels(m, c.scores.Tested)
	if c.AskClients {
		if err := c.addClientScores(ctx, t, m, len(global.Score) > 0); err != nil {
			return err
		}
	}
	c.scores.LevelAccuracy = m.LevelAccuracy
	c.scores.LevelTop5 = m.LevelTop5
	c.scores.LevelRMSE = m.LevelRMSE
	if !c.scores.improve(m, c.Validates) {
		return nil
	}
	return c.saveGlobal(bestFile)
}

// addLevels lists the main score of each of ScaleFL's levels.
func (c *coordinator) addLevels(m *runlog.Metrics, byLevel []learning.Outcome) {
	if c.ScaleFL {
		m.LevelAccuracy = learning.Each(byLevel, learning.Accuracy)
		m.LevelRMSE = learning.Each(byLevel, learning.RMSE)
	}
}

// addClientScores has the clients score the model on their own held-out samples.
// Unless the coordinator has tested it too, their pooled scores are the model's.
func (c *coordinator) addClientScores(ctx context.Context, t int, m *runlog.Metrics, tested bool) error {
	replies, err := c.ask(ctx, t, evaluate, c.Workers())
	if err != nil {
		return err
	}
	var all []learning.Outcome
	ofLevel := make([][]learning.Outcome, len(c.Levels))
	err = c.eachResult(t, replies, func(client int, r result) error {
		outcome, err := c.evaluationIn(r)
		if err != nil || c.Attack.Lies(client) {
			return err
		}
		all = append(all, outcome)
		ofLevel[c.LevelOf[client]] = append(ofLevel[c.LevelOf[client]], outcome)
		return nil
	})
	pooled := learning.PoolOutcomes(all)
	m.LocalAccuracy = pooled.Value(learning.Accuracy)
	m.LocalRMSE = pooled.Value(learning.RMSE)
	if err != nil {
		return err
	}
	if tested { // the validation samples may be the clients' own all the same
		validated := learning.Outcome{Validation: pooled.Validation}
		validated.AddTo(m)
		c.Remember(validated)
		return nil
	}
	if c.ScaleFL {
		byLevel := c.poolLevels(m, ofLevel)
		if c.ClientsScoreLevels {
			pooled = byLevel[c.top()]
		}
	}
	pooled.AddTo(m)
	c.Remember(pooled)
	return nil
}

// poolLevels gives each level the pooled scores of its own clients, and returns them.
func (c *coordinator) poolLevels(m *runlog.Metrics, ofLevel [][]learning.Outcome) (byLevel []learning.Outcome) {
	for level, outcomes := range ofLevel {
		pooled := learning.PoolOutcomes(outcomes)
		byLevel = append(byLevel, pooled)
		if c.ClientsScoreLevels {
			pooled.Prefixed(fmt.Sprintf("level_%d_", level)).AddTo(m)
		}
	}
	c.addLevels(m, byLevel)
	return byLevel
}

func (c *coordinator) saveGlobal(name string) error {
	return c.Levels[c.top()].Save(c.Log.Path(name), c.subModel(c.top()))
}

func (c *coordinator) Conclude(ctx context.Context, own *runlog.NodeSummary, run *runlog.ModeResults) error {
	own.LeftOut = c.screening.counts()
	own.ModelSHA256 = flat.Digest(c.subModel(c.top()))
	if err := c.saveGlobal(runlog.ModelFile); err != nil || !c.ScaleFL {
		return err
	}
	run.LevelAccuracy = c.scores.LevelAccuracy
	run.LevelTop5 = c.scores.LevelTop5
	run.LevelRMSE = c.scores.LevelRMSE
	for level := range c.Levels {
		if err := c.Cores.Do(ctx, func() error { return c.saveLevel(level) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *coordinator) saveLevel(level int) error {
	path := c.Log.Path(fmt.Sprintf("level-%d.safetensors", level))
	return c.Levels[level].saveCalibrated(path, c.subModel(level), c.Calibration)
}
