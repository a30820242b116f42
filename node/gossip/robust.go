package gossip

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/fields"
)

// chooseRobust returns nil unless the run has a robust rule.
func chooseRobust(c *configs.Config, top *topology, rule chosenStrategy) (*aggregate.Robust, error) {
	robust := fromconfig.Robust(c)
	if robust == nil || c.Graph.Kind == "none" {
		return nil, nil
	}
	if c.Sharing.Tracking {
		return nil, mode.Blame(c, "sharing.tracking", "sharing.tracking needs both ends of a link to count each other "+
			"alike, and under robust.rule they do not; use sharing.correction")
	}
	setting := fmt.Sprintf("robust.rule = %q", robust.Name)
	if err := checkDecodes(c, rule, "robust.rule", setting); err != nil {
		return nil, err
	}
	if who, senders := top.fewestSenders(); senders < robust.NeedsAround() {
		return nil, mode.Blame(c, "robust.rule", "robust.rule: %s needs at least %d neighbours' models in a round, and %s gets %d; "+
			"raise graph.degree, or choose a denser graph", robust, robust.NeedsAround(), who, senders)
	}
	return robust, nil
}

// fewestSenders returns who gets the fewest models in a round, and how many. Where that is up to chance, it is the mean.
func (top *topology) fewestSenders() (who string, senders int) {
	nodes := top.First().Nodes()
	if top.draw != nil && top.round(0).mixing == plainMean {
		return "the average node", int(top.Messages(1)) / nodes
	}
	senders = math.MaxInt
	for t := range max(1, len(top.cycle)) {
		for id, from := range top.round(t).from {
			if len(from) < senders {
				who, senders = fmt.Sprint("node ", id), len(from)
			}
		}
	}
	return who, senders
}

// addRobustCosts adds to a plan what is to be said of the rule and the liars, and the memory for the panels.
func (o *options) addRobustCosts(p *mode.Plan, site mode.Site) {
	if o.Robust != nil {
		p.Details = append(p.Details, [2]string{"robust", o.Robust.String()})
	}
	p.Details = append(p.Details, o.Attack.Details()...)
	if o.Robust == nil || !o.Asynchronous {
		return
	}
	for _, id := range site.Local {
		p.Memory += 4 * int64(o.Model.Layout().Size) * int64(o.Topology.MostSenders(id))
	}
}

// guard is one node's state under a robust rule. A nil guard is that of a run without one.
type guard struct {
	aggregate.Robust
	leftOut role.LeftOut
	// known has each neighbour's latest model, without the barrier.
	known map[int]*message
}

func newGuard(rule *aggregate.Robust) *guard {
	if rule == nil {
		return nil
	}
	return &guard{Robust: *rule, leftOut: role.LeftOut{}, known: map[int]*message{}}
}

// mixRobustly is mix under a rule. The panel is what the messages are judged against: they, and any older models.
func (p *peer) mixRobustly(t int, w *wiring, messages, panel []message, adjust adjustment) error {
	g := p.guard
	if len(messages) > 0 && len(panel) < g.NeedsAround() {
		messages = nil
		if err := p.NoteTooFew(t, len(panel), g.NeedsAround()); err != nil {
			return err
		}
	}
	if len(messages) == 0 {
		return p.mixPlainly(t, w, nil, adjust)
	}
	seats := seatsOf(messages, panel)
	weights := make([]float32, len(panel))
	for j, share := range p.shares(w, p.believed(w, messages)) {
		weights[seats[j]] = share
	}
	// A rule without weights moves all the way only if every model is new, as plain averaging would.
	reach := float32(len(messages)) / float32(len(panel))

	var trust []float32
	trainable := func(x []float32) error {
		p.mixTrainable(x, messages, func(own []float32) {
			trust = g.move(own, vectorsOf(panel), weights, reach)
			multiply(weights, trust)
			if adjust != nil {
				adjust(own, pick(weights, seats))
			}
		})
		return nil
	}
	// The statistics have a scale of their own, so they are judged again, after the model's verdict.
	_ = p.averageBy(trainable, func(part []float32, from int) {
		g.move(part, partsOf(panel, from, len(part)), weights, reach)
	})
	p.Model.Layout().FloorVariances(p.params)

	for _, seat := range seats {
		if trust[seat] < 1 {
			if err := p.NoteLeftOut(t, panel[seat].from, g.leftOut); err != nil {
				return err
			}
		}
	}
	return p.checkFinite(t)
}

// believed returns the messages with their claims of samples cut. Only a plain mean needs that: the other
// weights never exceed what the graph gives, and their symmetry must not be broken.
func (p *peer) believed(w *wiring, messages []message) []message {
	if w.mixing != plainMean {
		return messages
	}
	claims := []float64{float64(p.samples)}
	for _, m := range messages {
		claims = append(claims, m.samples)
	}
	limit := aggregate.CountLimit(claims)
	cut := slices.Clone(messages)
	for j := range cut {
		cut[j].samples = min(cut[j].samples, limit)
	}
	return cut
}

// move applies the rule to own, and returns its trust in each of theirs.
func (g *guard) move(own []float32, theirs [][]float32, weights []float32, reach float32) (trust []float32) {
	if g.Weighs() || reach == 1 {
		return g.Around(own, theirs, weights)
	}
	target := slices.Clone(own)
	trust = g.Around(target, theirs, weights)
	aggregate.Average(own, [][]float32{target}, []float32{reach})
	return trust
}

// seatsOf returns where each message's sender is in the panel.
func seatsOf(messages, panel []message) []int {
	seats := make([]int, len(messages))
	for j, m := range messages {
		seats[j], _ = slices.BinarySearchFunc(panel, m.from, func(p message, id int) int { return p.from - id })
	}
	return seats
}

func pick(values []float32, seats []int) []float32 {
	picked := make([]float32, len(seats))
	for j, seat := range seats {
		picked[j] = values[seat]
	}
	return picked
}

func multiply(values, factors []float32) {
	for j, factor := range factors {
		values[j] *= factor
	}
}

// guardState is what a guard's part of a checkpoint starts with. The known models follow it.
type guardState struct {
	LeftOut role.LeftOut `json:"left_out"`
	Known   []knownState `json:"known,omitempty"`
}

type knownState struct {
	ID  int `json:"id"`
	Age int `json:"age"`
}

func (g *guard) save(w io.Writer) error {
	if g == nil {
		return nil
	}
	state := guardState{LeftOut: g.leftOut}
	var vectors []any
	for _, id := range slices.Sorted(maps.Keys(g.known)) {
		m := g.known[id]
		state.Known = append(state.Known, knownState{id, m.age})
		vectors = append(vectors, m.whole, m.vector)
	}
	if err := fields.WriteJSON(w, state); err != nil {
		return err
	}
	return fields.Write(w, vectors...)
}

func (g *guard) restore(r io.Reader) error {
	if g == nil {
		return nil
	}
	var state guardState
	if err := fields.ReadJSON(r, &state); err != nil {
		return err
	}
	maps.Copy(g.leftOut, state.LeftOut)
	for _, saved := range state.Known {
		m := g.known[saved.ID]
		if m == nil {
			return fmt.Errorf("it has a model of node %d, which is not a neighbour", saved.ID)
		}
		m.age = saved.Age
		if err := fields.Read(r, m.whole, m.vector); err != nil {
			return err
		}
	}
	return nil
}
