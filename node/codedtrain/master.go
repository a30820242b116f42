package codedtrain

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/polyak"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/node/internal/coding"
)

// maxReissues is how often one slot is tried alone before the run gives up.
// Where messages are lost on purpose it is maxLossyReissues, which checkLosses makes enough.
const (
	maxReissues      = 5
	maxLossyReissues = 2000
)

// master hands out a slot in each round, and takes a slot's SGD step once its gradient is decoded.
//
// The slots that are not decoded yet form a block of at most T+1. There are more models than T, and they take
// turns, so no two slots of a block are on the same model. Every gradient is thus taken at its model's
// latest value, and the result is that of plain SGD, however late the decoding is.
type master struct {
	role.Coordinator
	*options
	tester  node.Learner
	models  [][]float32
	results results

	block       block
	lines       []runlog.Metrics // of the slots that are not decoded, whose loss is not known yet
	serial      int              // of the latest job
	firstSerial int              // this process's jobs have higher ones
	replyTimes  replyTimes
	sum         []float64 // scratch space for a decoded gradient and its loss
}

// results is what the master adds to the summary. Checkpoints hold it too.
type results struct {
	Waits    int       `json:"waits"`
	Accuracy []float64 `json:"accuracy"` // by model
	RMSE     []float64 `json:"rmse,omitempty"`
}

// newMaster returns the role of the node after the last worker.
func newMaster(n *role.Node, o *options, tester node.Learner) role.Role {
	m := &master{Coordinator: role.NewCoordinator(n), options: o, tester: tester, sum: make([]float64, o.size()+1)}
	for range o.Rates {
		m.models = append(m.models, slices.Clone(o.Model.Initial()))
	}
	m.block.reset()
	return m
}

func (m *master) Run(ctx context.Context) error {
	// Simulated faults are drawn by a job's serial number, so that is random only where it must be.
	// All serial numbers take as many bytes, so the traffic is the same either way.
	m.firstSerial = 1 << 30
	if m.Rejoining { // a reply to the former master must not pass for one to this
		m.firstSerial += 1<<29 + rand.IntN(1<<28)
	}
	m.serial = max(m.serial, m.firstSerial+m.Totals.Rounds)
	round := func(t int) error { return m.slot(ctx, t) }
	save := func(last bool) error {
		// Closing the block takes time. On the virtual clock a checkpoint must take none, and holds the open block.
		if m.Virtual == nil || m.EndsAfter(m.Totals.Rounds) {
			if err := m.reissue(ctx); err != nil {
				return err
			}
		}
		return m.SaveAll(m, last)
	}
	err := m.Lead(ctx, round, save)
	if !errors.Is(err, role.ErrHurried) {
		return err
	}
	// The open slots have not moved any model, so the run can stop just before them.
	if len(m.lines) > 0 {
		m.Totals.Rounds = m.lines[0].Round - 1
	}
	return m.SaveAll(m, true)
}

// slot hands out slot t, and decodes the block if the messages allow.
func (m *master) slot(ctx context.Context, t int) error {
	began := m.Now()
	outcome, err := m.issue(ctx, t, false)
	if err != nil {
		return err
	}
	line := runlog.Metrics{
		Model:       new(t % len(m.models)),
		SlotSeconds: m.Now().Sub(began).Seconds(),
		Waited:      outcome.waited,
		Late:        slices.DeleteFunc(m.Workers(), m.block.hasReplied),
	}
	m.Missed += m.Code.N - m.Alive()
	if outcome.waited {
		m.results.Waits++
	}
	m.lines = append(m.lines, m.Stamp(t, line))
	if err := m.Foresee(ctx, t); err != nil {
		return err
	}
	switch outcome.verdict {
	case coding.Decode:
		return m.apply(ctx, outcome.weights)
	case coding.Reissue:
		return m.reissue(ctx)
	default:
		return nil
	}
}

// reissue runs each open slot as a block of its own. Their models have not moved, so the gradients are the same.
func (m *master) reissue(ctx context.Context) error {
	for len(m.lines) > 0 {
		if err := m.reissueSlot(ctx, m.lines[0].Round-1); err != nil {
			return err
		}
	}
	return nil
}

// reissueSlot runs the oldest open slot alone, until it is decoded.
func (m *master) reissueSlot(ctx context.Context, slot int) error {
	tries := maxReissues
	if m.Lossy {
		tries = maxLossyReissues
	}
	for range tries {
		m.block.reset()
		outcome, err := m.issue(ctx, slot, true)
		switch {
		case err != nil:
			return err
		case outcome.verdict == coding.Decode:
			return m.apply(ctx, outcome.weights)
		case m.block.notFinite:
			return m.diverged(slot)
		}
	}
	return fmt.Errorf("slot %d could not be decoded in %d tries: too few workers send usable results",
		slot+1, tries)
}

func (m *master) diverged(slot int) error {
	return role.DivergedError{Node: fmt.Sprint("model ", slot%len(m.models)), Round: slot + 1, Key: "rate in coded.lrs"}
}

// apply decodes each slot of the block, takes its SGD step, and logs it.
func (m *master) apply(ctx context.Context, w *coding.Weights) error {
	defer m.block.reset()
	for _, weights := range w.Of {
		line := m.lines[0]
		m.lines = m.lines[1:]
		slot := line.Round - 1
		err := m.Work(ctx, &m.Time.Share, func() error {
			loss := m.step(slot, weights)
			line.TrainLoss = &loss
			if !kernel.Finite(m.models[*line.Model]) || !learning.Finite(loss) {
				return m.diverged(slot)
			}
			return nil
		})
		if err == nil && m.EvalDue(slot) {
			err = m.evaluate(ctx, slot, &line)
		}
		if err == nil {
			err = m.RecordStamped(line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// step decodes a slot's gradient as a weighted sum of the block's messages, and moves the slot's model by it.
// It returns the slot's loss, which is coded as one more entry of the gradient.
func (m *master) step(slot int, weights [][]float64) float64 {
	// The conversions round each product before it is added, so that arm64 cannot fuse the two and get other bits.
	clear(m.sum)
	for i, messages := range m.block.messages {
		for k, f := range messages {
			if weight := weights[i][k] / float64(m.Code.N); weight != 0 {
				for at := range m.sum {
					m.sum[at] += float64(weight * valueAt(f.Payload, at))
				}
			}
		}
	}
	model := m.models[slot%len(m.models)]
	gradient := m.sum[:len(model)]
	loss := m.sum[len(model)]
	scheduled := m.Schedule.Rate(m.Rates[slot%len(m.models)], slot)
	rate := float32(m.guarded(scheduled, loss, gradient))
	for i := range model {
		model[i] -= float32(rate * float32(gradient[i]))
	}
	return loss
}

// guarded returns the rate for a step. It is lower only for a regression's step that would overshoot.
func (m *master) guarded(rate, loss float64, gradient []float64) float64 {
	if !m.Regression {
		return rate
	}
	squaredNorm := 0.0
	for _, g := range gradient {
		squaredNorm += float64(g * g) // the conversion forbids fusing
	}
	return rate * polyak.Factor(rate, loss, squaredNorm)
}

// evaluate scores every model. The line gets their means.
func (m *master) evaluate(ctx context.Context, slot int, line *runlog.Metrics) error {
	var outcomes []learning.Outcome
	for _, model := range m.models {
		e, err := m.Evaluate(ctx, m.tester, slot, model)
		if err != nil {
			return err
		}
		outcomes = append(outcomes, e.Outcome)
	}
	mean := meanOutcome(outcomes)
	if validations := learning.Validations(outcomes); validations != nil {
		mean.Validation = new(meanOutcome(validations))
	}
	mean.AddTo(line)
	m.Remember(mean)
	line.ModelAccuracy = learning.Each(outcomes, learning.Accuracy)
	line.ModelRMSE = learning.Each(outcomes, learning.RMSE)
	m.results.Accuracy = line.ModelAccuracy
	m.results.RMSE = line.ModelRMSE
	return nil
}

// meanOutcome returns the means of the models' metrics on one set of samples.
// The models are rivals, of which a user keeps one. So the counts are those of the one with the least loss.
func meanOutcome(outcomes []learning.Outcome) learning.Outcome {
	sums := map[string]float64{}
	for _, o := range outcomes {
		for _, metric := range o.Score {
			sums[metric.Name] += metric.Value
		}
	}
	losses := learning.Each(outcomes, learning.Loss)
	mean := outcomes[slices.Index(losses, slices.Min(losses))]
	mean.Score = slices.Clone(mean.Score)
	for i, metric := range mean.Score {
		mean.Score[i].Value = sums[metric.Name] / float64(len(outcomes))
	}
	return mean
}

func (m *master) Conclude(_ context.Context, own *runlog.NodeSummary, run *runlog.ModeResults) error {
	own.ModelSHA256 = flat.Digest(slices.Concat(m.models...))
	run.Waits = &m.results.Waits
	run.ModelAccuracy = m.results.Accuracy
	run.ModelRMSE = m.results.RMSE
	for k, model := range m.models {
		if err := m.Model.Save(m.Log.Path(fmt.Sprintf("model-%d.safetensors", k)), model); err != nil {
			return err
		}
	}
	return nil
}
