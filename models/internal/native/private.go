package native

import (
	"context"
	"fmt"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/accountant"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/node"
)

var _ learning.SamplePrivate = (*model)(nil)

// clipsSamples reports whether the learners train by DP-SGD.
func (m *model) clipsSamples() bool {
	return m.Config.Privacy.On() && m.Config.Privacy.Unit == "sample"
}

func (m *model) Protect(node int, g learning.Guard) {
	if m.guards == nil {
		m.guards = map[int]learning.Guard{}
	}
	m.guards[node] = g
}

func (m *model) PrivateSteps(samples int) accountant.Steps {
	t := &m.Config.Train
	steps := accountant.Steps{Rate: min(1, float64(t.Batch)/float64(samples)), Count: t.Steps}
	if t.Epochs > 0 {
		steps.Count = t.Epochs * ((samples + t.Batch - 1) / t.Batch)
	}
	return steps
}

// checkPrivacy refuses whatever lets one sample, or one node, change the gradients of others.
func (m *model) checkPrivacy() error {
	switch {
	case !m.Config.Privacy.On():
	case m.clipsSamples() && m.arch.BatchNorm:
		return blame(m.Config, "model.name", "the model %s has batch norm, which mixes the samples of a batch, so [privacy] "+
			`cannot bound what one of them does; use mlp, cnn or lenet, or give each norm in model.layers its groups`,
			m.arch.Spec.Name)
	case m.balances() && m.Schema().Target == nil && (m.clipsSamples() || m.ClassCounts != nil):
		return blame(m.Config, "train.class_weights", `train.class_weights = "balanced" goes by counts of labels, `+
			"which [privacy] does not cover; list a weight for each class, from public figures")
	}
	return nil
}

// trainPrivately is Train by DP-SGD. All that is random in it comes from the node's secret, as the seed is public.
//
// The optimizer, the schedule and a proximal term see only noisy gradients, so they cost no privacy. A regression's
// steps are not guarded, since the guard goes by the loss; clipping bounds them instead.
func (l *learner) trainPrivately(
	ctx context.Context, round int, x []float32, trainer *nn.Trainer, optimizer *nn.Optimizer,
) ([]node.Metric, error) {
	m := l.model
	guard := m.guards[l.task.Node]
	if guard == nil {
		return nil, fmt.Errorf("node %d has no secret to draw its privacy noise from", l.task.Node)
	}
	position := fmt.Append(nil, optimizer.Steps, optimizer.Rate)
	allowed, err := guard.Spend(round, rawfloat.Bytes(x), rawfloat.Bytes(optimizer.State), position)
	if !allowed {
		return nil, err
	}

	// Class weights are taken as they are listed. To normalise them, by the batch or the set, would tie samples together.
	var e emphasis
	if m.listsWeights() {
		e.weights = m.Config.Train.ClassWeights.PerClass
	}
	b := e.batchOf(m.Schema(), l.task.Train)
	b.Indices = nil // or the batches would be drawn into the shard's own list
	b.Noise = guard.Random("dropout", round).Rand
	if m.augments() {
		b.Data = m.augment(b.Data, guard.Random("augment", round).Rand)
	}
	privacy := nn.Privacy{
		Clip: m.Config.Privacy.Clip, Noise: guard.Noise(), Expected: min(m.Config.Train.Batch, l.Samples()),
		Random: guard.Random("noise", round),
	}
	batches := guard.Random("batches", round)
	steps := m.PrivateSteps(l.Samples())
	var total, samples float64
	for range steps.Count {
		b.Indices = batches.Sample(b.Indices[:0], l.task.Train.Indices, steps.Rate)
		loss, rows, err := trainer.PrivateStep(x, optimizer, b, privacy)
		if err != nil {
			return nil, err
		}
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		total += loss * float64(rows)
		samples += float64(rows)
	}
	if !learning.Finite(total / samples) { // a loss must not end the run, as others would see that
		return nil, nil
	}
	return []node.Metric{{Name: learning.Loss, Value: total / samples, Weight: samples}}, nil
}
