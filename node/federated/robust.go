package federated

import (
	"fmt"
	"io"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/fields"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/runlog"
)

// planRobust gives the options their robust rule, if the config has one.
func planRobust(c *configs.Config, o *options) error {
	o.Robust = fromconfig.Robust(c)
	if o.Robust == nil {
		return nil
	}
	if o.Keep < 1 && (o.Robust.Name == "median" || o.Robust.Name == "trimmed") {
		return mode.Blame(c, "robust.rule", "robust.rule = %q cannot be combined with federated.keep below 1, since it "+
			"would drop the few values that are not zero; use filter, clip or krum", o.Robust.Name)
	}
	changes, remedy := o.sampled(), "nodes or federated.sample_rate"
	if o.Buffer > 0 {
		changes, remedy = o.Buffer, "federated.buffer"
	}
	if needed := o.Robust.NeedsAmong(); changes < needed {
		return mode.Blame(c, "robust.rule", "robust.rule: %s needs at least %d clients' changes in a round, and gets %d; "+
			"raise %s", o.Robust, needed, changes, remedy)
	}
	return nil
}

// addRobustCosts adds what is to be said of the rule and the liars, and the memory for a round's changes.
func (o *options) addRobustCosts(p *mode.Plan) {
	if o.Robust != nil {
		p.Details = append(p.Details, [2]string{"robust", fmt.Sprint(o.Robust, ", at the coordinator")})
	}
	if o.Robust != nil || o.forgesAtCoordinator() {
		p.Memory += 2 * 4 * int64(o.Model.Layout().Size) * int64(o.sampled())
	}
	p.Details = append(p.Details, o.Attack.Details()...)
}

// screening is the state of a coordinator that looks at a round's changes together. Other coordinators have a nil one.
type screening struct {
	leftOut role.LeftOut

	// These are of the round that is being aggregated.
	line        *runlog.Metrics // its Clients are the senders of the changes
	mostSamples float64
	trust       []float32
}

// addScreening has the coordinator combine the changes by the rule, if there is one or the attack needs it.
func (c *coordinator) addScreening() {
	if c.Robust == nil && !c.forgesAtCoordinator() {
		return
	}
	c.screening = &screening{leftOut: role.LeftOut{}}
	size := len(c.params)
	c.update = &wholeUpdate{aggregator: aggregate.By(c.combine, size), change: make([]float32, size)}
}

// screened runs aggregate or aggregateStale, and has the rule bound and judge what the clients claim.
func (c *coordinator) screened(
	step func(t int, replies []role.Reply, m *runlog.Metrics) error, t int, replies []role.Reply, m *runlog.Metrics,
) error {
	s := c.screening
	if s == nil {
		return step(t, replies, m)
	}
	s.line = m
	if c.Robust == nil {
		return step(t, replies, m)
	}
	replies = c.oneForEach(replies)
	s.mostSamples = c.countLimit(replies)
	if err := step(t, replies, m); err != nil || len(m.Clients) == 0 {
		return err
	}
	c.Model.Layout().FloorVariances(c.params)
	if needed := c.Robust.NeedsAmong(); len(m.Clients) < needed {
		return c.NoteTooFew(t, len(m.Clients), needed)
	}
	for j, client := range m.Clients {
		if s.trust[j] < 1 {
			if err := c.NoteLeftOut(t, client, s.leftOut); err != nil {
				return err
			}
		}
	}
	return nil
}

// oneForEach keeps each client's last reply, of some in id order. A buffer may hold two of a fast client's.
func (c *coordinator) oneForEach(replies []role.Reply) (kept []role.Reply) {
	for j, r := range replies {
		if j+1 < len(replies) && replies[j+1].From == r.From {
			r.Frame.Release()
		} else {
			kept = append(kept, r)
		}
	}
	return kept
}

// repeats reports whether a reply would be a client's second vote under a rule, so that it does not fill a buffer.
func (c *coordinator) repeats(next role.Reply, earlier []role.Reply) bool {
	return c.Robust != nil && slices.ContainsFunc(earlier, func(r role.Reply) bool { return r.From == next.From })
}

// countLimit returns the most samples that any of the replies is believed to have, or 0 if none can be read.
func (c *coordinator) countLimit(replies []role.Reply) float64 {
	var claims []float64
	for _, reply := range replies {
		if r, err := parseResult(reply.Frame.Payload); err == nil {
			claims = append(claims, r.samples)
		}
	}
	if claims == nil {
		return 0
	}
	return aggregate.CountLimit(claims)
}

// believed returns how much a client's change counts, as far as a rule believes its number of samples.
func (c *coordinator) believed(r result) float64 {
	if c.Robust != nil {
		r.samples = min(r.samples, c.screening.mostSamples)
	}
	return c.weightOf(r)
}

// combine is the coordinator's aggregate.Rule. The statistics have a scale of their own,
// so they are judged apart, after the verdict on the trainable parameters.
func (c *coordinator) combine(mean []float32, changes [][]float32, weights []float32) {
	if c.forgesAtCoordinator() {
		c.forgeAll(changes)
	}
	var total float32
	for _, weight := range weights {
		total += weight
	}
	shares := make([]float32, len(weights))
	for j, weight := range weights {
		shares[j] = weight / total
	}
	if c.Robust == nil {
		aggregate.Average(mean, changes, shares)
		return
	}
	layout := c.Model.Layout()
	judge := func(spans []flat.Span) (trust []float32) {
		part := flat.Gather(nil, mean, spans)
		trust = c.Robust.Among(part, gatherEach(changes, spans), shares)
		flat.Scatter(mean, part, spans)
		return trust
	}
	c.screening.trust = judge(layout.Trainable)
	for j, trust := range c.screening.trust {
		shares[j] *= trust
	}
	judge(layout.Statistics)
}

// gatherEach returns the spans of each vector. One span needs no copy.
func gatherEach(vectors [][]float32, spans []flat.Span) [][]float32 {
	parts := make([][]float32, len(vectors))
	for j, vector := range vectors {
		if len(spans) == 1 {
			parts[j] = vector[spans[0].From:spans[0].To]
		} else {
			parts[j] = flat.Gather(nil, vector, spans)
		}
	}
	return parts
}

// RestoreRegrouped implements runlog.Regrouper. The counts were by the clients' old ids, and would blame the wrong ones.
func (c *coordinator) RestoreRegrouped(r io.Reader) error {
	err := c.Restore(r)
	clear(c.screening.counts())
	return err
}

func (s *screening) counts() role.LeftOut {
	if s == nil {
		return nil
	}
	return s.leftOut
}

func (s *screening) save(w io.Writer) error {
	if s == nil {
		return nil
	}
	return fields.WriteJSON(w, s.leftOut)
}

func (s *screening) restore(r io.Reader) error {
	if s == nil {
		return nil
	}
	return fields.ReadJSON(r, &s.leftOut)
}
