package federated

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/runlog"
)

// planPrivacy adds what [privacy] asks of a federated run.
func planPrivacy(p *mode.Plan, c *configs.Config, site mode.Site, o *options) error {
	if !c.Privacy.On() {
		return nil
	}
	o.ScoresWithheld = true
	if c.Privacy.Unit == "sample" {
		if o.Buffer == 0 { // with a buffer, timing decides who trains, and any client may in every round
			p.Turns = o.turns(c.Seed, c.Rounds)
		}
		return nil
	}
	o.NodeClip = c.Privacy.Clip
	switch layout := o.Model.Layout(); {
	case c.Federated.Secure:
		return mode.Blame(c, "federated.secure", `under privacy.unit = "node" the coordinator clips each client's change, `+
			`which federated.secure hides from it; remove that key, or use privacy.unit = "sample"`)
	case layout.Parameters() < layout.Size:
		return mode.Blame(c, "privacy.unit", `the model has statistics, such as batch norm's, and the noise of privacy.unit = `+
			`"node" could make a variance negative; use group norm, or batch norm without running statistics`)
	case o.SampleRate < 1 && site.Machines > 1 && !c.Privacy.Seeded:
		return mode.Blame(c, "federated.sample_rate", `under privacy.unit = "node", who is sampled must be secret, and the `+
			"machines of a cluster can see when others work; set federated.sample_rate = 1")
	}
	return nil
}

// turns returns the function that counts a client's rounds before a given one. They follow from the public seed, so
// being sampled hides nothing, but a round that a client sits out costs it nothing either.
func (o *options) turns(seed int64, rounds int) func(client, before int) int {
	if o.sampled() == len(o.LevelOf) {
		return nil
	}
	roundsOf := make([][]int, len(o.LevelOf))
	for t := range rounds {
		for _, client := range o.sample(seed, t) {
			roundsOf[client] = append(roundsOf[client], t)
		}
	}
	return func(client, before int) int {
		count, _ := slices.BinarySearch(roundsOf[client], before)
		return count
	}
}

// privateRound is round under privacy.unit = "node": the DP-FedAvg of McMahan et al.
// It is the mechanism that package accountant assumes, with clients for samples. Each is taken with the same
// chance, in secret, and counts alike. The divisor is the expected number, whoever is taken and whoever replies.
func (c *coordinator) privateRound(ctx context.Context, t int) error {
	sample := c.Guard.Random("clients", t).Sample(nil, flat.Indices(len(c.LevelOf)), c.SampleRate)
	replies, err := c.ask(ctx, t, train, sample)
	if err != nil {
		return err
	}
	var m runlog.Metrics
	if err := c.Work(ctx, &c.Time.Share, func() error { return c.aggregatePrivately(t, replies, &m) }); err != nil {
		return err
	}
	return c.endRound(ctx, t, m)
}

// aggregatePrivately moves the model by the noisy mean of the clipped changes.
// It adds the noise even if there is no change, or the model would show that.
func (c *coordinator) aggregatePrivately(t int, replies []role.Reply, m *runlog.Metrics) error {
	expected := c.SampleRate * float64(len(c.LevelOf))
	sum := make([]float64, len(c.params))
	for _, reply := range replies {
		r, err := parseResult(reply.Frame.Payload)
		if err == nil {
			err = c.change.Decode(r.rest, len(sum))
		}
		if err == nil {
			addClipped(sum, &c.change, c.NodeClip)
			m.Clients = append(m.Clients, reply.From)
		}
		reply.Frame.Release()
		// A bad change counts as zero, even if it is the only one. To fail would show who was sampled.
		if err != nil {
			c.Missed++
			if err := c.NoteRejection(t, reply.From, err); err != nil {
				return err
			}
		}
	}
	change := make([]float32, len(sum))
	for i, v := range sum {
		change[i] = float32(v / expected)
	}
	allowed, err := c.Guard.Spend(t, rawfloat.Bytes(c.params), fmt.Append(nil, m.Clients), rawfloat.Bytes(change))
	if !allowed {
		return err
	}
	c.Guard.Random("noise", t).Add(change, float32(c.Guard.Noise()*c.NodeClip/expected))
	return c.step(t, change, []flat.Span{{To: len(change)}})
}

// addClipped adds a change to a sum, shortened to a norm if it is longer.
func addClipped(sum []float64, change *sparse.Vector, clip float64) {
	squared := 0.0
	for _, v := range change.Values {
		squared += float64(v) * float64(v) // this product is exact, so fusing it changes nothing
	}
	factor := min(1, clip/math.Sqrt(squared))
	for k, i := range change.Indices {
		sum[i] += float64(factor * float64(change.Values[k]))
	}
}
