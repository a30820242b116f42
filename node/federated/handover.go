package federated

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/runlog"
)

// After the last round, the Stop to some clients carries the final model, so that every machine ends with it.
// Nothing is sent back, so a dead client holds nobody up, and one that returns in time gets the same Stop then.
// The payload is the coordinator's own outcome for that level as JSON, after its length, and then the sub-model.

// handOver stops some clients, and gives the final model to those that are to keep it.
func (c *coordinator) handOver(clients ...int) {
	keeps := c.keepers()
	ofLevel := make([][]int, len(c.Levels))
	for _, id := range clients {
		if keeps[id] && c.EndsAfter(c.Totals.Rounds) {
			ofLevel[c.LevelOf[id]] = append(ofLevel[c.LevelOf[id]], id)
		} else {
			c.Tell(wire.Stop, c.Totals.Rounds, id)
		}
	}
	for level, receivers := range ofLevel {
		if receivers != nil {
			c.Send(c.finalFrame(level), receivers...)
		}
	}
}

// keepers says which clients keep the final model. With files of their own, they all do. Otherwise one
// copy on each machine is enough: the coordinator's, or that of the first client of the largest level there.
func (c *coordinator) keepers() []bool {
	keeps := slices.Repeat([]bool{c.OwnFiles}, len(c.LevelOf))
	chosen := map[int]int{} // by machine
	for _, id := range c.Workers() {
		machine := c.MachineOf(id)
		other, found := chosen[machine]
		if machine != c.MachineOf(c.ID) && (!found || c.LevelOf[id] > c.LevelOf[other]) {
			chosen[machine] = id
		}
	}
	for _, id := range chosen {
		keeps[id] = true
	}
	return keeps
}

func (c *coordinator) finalFrame(level int) *wire.Frame {
	// Pooled scores stay here: with two sites, one could take its own counts from them, and have the other's.
	var tested learning.Outcome
	if level < len(c.scores.Tested) {
		tested = c.Disclose(role.Disclosure{Outcome: c.scores.Tested[level]}).Outcome
	}
	var head bytes.Buffer
	_ = fields.WriteJSON(&head, tested) // every value is finite, or the run has diverged
	f := wire.New(wire.Header{Kind: wire.Stop, Round: c.Totals.Rounds}, head.Len()+4*c.Levels[level].Layout().Size)
	f.Payload = append(f.Payload, head.Bytes()...)
	f.Payload = c.appendSubModel(f.Payload, level)
	return f
}

func (c *client) parseFinal(payload []byte) (tested learning.Outcome, model []float32, err error) {
	r := bytes.NewReader(payload)
	if fields.ReadJSON(r, &tested) != nil {
		return tested, nil, errors.New("its score cannot be read")
	}
	if err := tested.Check(c.Classes); err != nil {
		return tested, nil, err
	}
	// The copy is aligned for floats, whatever the length of the JSON.
	model, err = sparse.Values(bytes.Clone(payload[len(payload)-r.Len():]), c.level.Layout().Size)
	return tested, model, err
}

// keepFinal saves and scores the model that has come with a Stop.
func (c *client) keepFinal(ctx context.Context, payload []byte) error {
	t := c.Totals.Rounds - 1
	tested, model, err := c.parseFinal(payload)
	if err != nil {
		c.Missed++
		return c.NoteRejection(t, c.Coordinator, fmt.Errorf("it should have held the final model, but %w", err))
	}
	if err := c.Cores.DoFor(ctx, c.learner, func() error { return c.saveFinal(model) }); err != nil {
		return err
	}
	c.kept = true
	return c.scoreFinal(ctx, t, model, tested)
}

func (c *client) saveFinal(model []float32) error {
	path := c.Log.Path(runlog.ModelFile)
	if remote, ok := c.learner.(learning.Remote); ok {
		return remote.SaveModel(path, model)
	}
	if !c.ScaleFL {
		return c.level.Save(path, model)
	}
	samples := c.Calibration
	if samples.Len() == 0 {
		samples = c.samples
		samples.Indices = evenly(samples.Indices, calibrationSamples)
	}
	return c.level.saveCalibrated(path, model, samples)
}

// evenly returns at most limit of the indices, from all over the list, since a file may be sorted by class.
func evenly(indices []int, limit int) []int {
	chosen := make([]int, min(limit, len(indices)))
	for i := range chosen {
		chosen[i] = indices[i*len(indices)/len(chosen)]
	}
	return chosen
}

// scoreFinal makes the final model's score the client's latest. That is on its own test samples, which it has usually
// tried already. If it has none, the test set is common to all, and the coordinator's score is this client's too.
func (c *client) scoreFinal(ctx context.Context, t int, model []float32, tested learning.Outcome) error {
	if c.AskClients && c.scored != t+1 {
		_, err := c.evaluate(ctx, t, model)
		if _, diverged := errors.AsType[role.DivergedError](err); diverged {
			return nil // as in a round, one client's samples cannot fail the run
		} else if err != nil {
			return err
		}
	}
	if c.scored != t+1 {
		c.Remember(tested)
	}
	var line runlog.Metrics
	c.Outcome().AddTo(&line)
	c.Score(line)
	return nil
}
