package codedtrain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/store/fields"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/node/internal/coding"
)

// maxReissues is how often one slot is tried alone before the run gives up.
const maxReissues = 5

type master struct {
	role.Coordinator
	*options
	tester node.Learner
	models [][]float32
	record record

	block               block
	lines               []runlog.Metrics // of the slots that are not decoded, whose loss is not known yet
	serial, firstSerial int              // the first is never used
	pace                pace
	sum                 []float64
}

type record struct {
	Waits    int       `json:"waits"`
	Accuracy []float64 `json:"accuracy"` // by model
}

// newMaster returns the role of the node after the last worker.
func newMaster(n *role.Node, o *options, tester node.Learner) role.Role {
	m := &master{Coordinator: role.NewCoordinator(n), options: o, tester: tester, sum: make([]float64, o.size()+1)}
	for range o.Rates {
		m.models = append(m.models, slices.Clone(o.Model.Initial()))
	}
	// After a restart, a reply to the former master must not pass for one to this.
	m.firstSerial = 1<<30 + rand.IntN(1<<30)
	m.serial = m.firstSerial
	m.block.clear()
	return m
}

func (m *master) Run(ctx context.Context) error {
	err := m.Lead(ctx, func(t int) error { return m.slot(ctx, t) }, func(last bool) error {
		if err := m.reissue(ctx); err != nil { // a checkpoint has no open block
			return err
		}
		return m.SaveAll(m, last)
	})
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
	began := time.Now()
	verdict, weights, waited, err := m.issue(ctx, t, false)
	if err != nil {
		return err
	}
	arrived := m.block.workers[len(m.block.workers)-1]
	line := runlog.Metrics{Model: new(t % len(m.models)), SlotSeconds: time.Since(began).Seconds(), Waited: waited}
	line.Late = slices.DeleteFunc(m.Workers(), func(j int) bool { return slices.Contains(arrived, j) })
	if m.Missed += m.Code.N - m.Alive(); waited {
		m.record.Waits++
	}
	m.lines = append(m.lines, m.Stamp(t, line))
	switch verdict {
	case coding.Decode:
		return m.apply(ctx, weights)
	case coding.Reissue:
		return m.reissue(ctx)
	default:
		return nil
	}
}

// reissue runs each open slot as a block of its own. Their models have not moved, so the gradients are the same.
func (m *master) reissue(ctx context.Context) error {
	for tries := 0; len(m.lines) > 0; {
		slot := m.lines[0].Round - 1
		m.block.clear()
		verdict, weights, _, err := m.issue(ctx, slot, true)
		switch tries++; {
		case err != nil:
		case verdict == coding.Decode:
			tries, err = 0, m.apply(ctx, weights)
		case m.block.notFinite:
			err = m.diverged(slot)
		case tries == maxReissues:
			err = fmt.Errorf("slot %d could not be decoded in %d tries: too few workers send usable results", slot+1, tries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *master) diverged(slot int) error {
	return role.DivergedError{Node: fmt.Sprint("model ", slot%len(m.models)), Round: slot + 1, Key: "rate in coded.lrs"}
}

// apply decodes each slot of the block, takes its SGD step, and logs it.
func (m *master) apply(ctx context.Context, w *coding.Weights) error {
	defer m.block.clear()
	for _, weights := range w.Of {
		line := m.lines[0]
		m.lines = m.lines[1:]
		slot := line.Round - 1
		err := m.Work(ctx, &m.Time.Share, func() error {
			if line.TrainLoss = new(m.step(slot, weights)); !kernel.Finite(m.models[*line.Model]) || !learning.Finite(*line.TrainLoss) {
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

// step returns the slot's loss.
func (m *master) step(slot int, weights [][]float64) float64 {
	clear(m.sum)
	for i, messages := range m.block.messages {
		for k, f := range messages {
			if weight := weights[i][k] / float64(m.Code.N); weight != 0 {
				for at := range m.sum {
					m.sum[at] += weight * valueAt(f.Payload, at)
				}
			}
		}
	}
	model, rate := m.models[slot%len(m.models)], float32(m.Rates[slot%len(m.models)])
	for i := range model {
		model[i] -= rate * float32(m.sum[i])
	}
	return m.sum[len(model)]
}

// evaluate scores every model. The line gets their means.
func (m *master) evaluate(ctx context.Context, slot int, line *runlog.Metrics) error {
	var accuracy, loss float64
	for _, model := range m.models {
		e, err := m.Evaluate(ctx, m.tester, slot, model)
		if err != nil {
			return err
		}
		line.ModelAccuracy = append(line.ModelAccuracy, *e.Value(learning.Accuracy))
		accuracy += *e.Value(learning.Accuracy)
		loss += *e.Value(learning.Loss)
	}
	count := float64(len(m.models))
	line.Accuracy, line.Loss, m.record.Accuracy = new(accuracy/count), new(loss/count), line.ModelAccuracy
	return nil
}

func (m *master) Conclude(_ context.Context, own *runlog.NodeSummary, run *runlog.ModeResults) error {
	own.ModelSHA256, run.Waits, run.ModelAccuracy = flat.Digest(slices.Concat(m.models...)), &m.record.Waits, m.record.Accuracy
	for k, model := range m.models {
		if err := m.Model.Save(m.Log.Path(fmt.Sprintf("model-%d.safetensors", k)), model); err != nil {
			return err
		}
	}
	return nil
}

func (m *master) Save(w io.Writer) error {
	err := fields.WriteJSON(w, m.record)
	for _, model := range m.models {
		err = errors.Join(err, fields.Write(w, model))
	}
	return err
}

func (m *master) Restore(r io.Reader) error {
	err := fields.ReadJSON(r, &m.record)
	for _, model := range m.models {
		err = errors.Join(err, fields.Read(r, model))
	}
	return err
}
