package gossip

import (
	"context"
	"errors"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/attack"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/sharing"
)

// chooseAttack returns nil unless the run has simulated liars.
func chooseAttack(c *configs.Config, site mode.Site, nodes int, rule chosenStrategy) (*attack.Attack, error) {
	a, err := attack.Plan(c, site, nodes)
	if !a.Forges() {
		return a, err
	}
	if a.Kind == attack.Alie && asynchronous(c) {
		return nil, mode.Blame(c, "faults.attack", `faults.attack = "alie" waits for the honest models of its round, `+
			"so it cannot work with sharing.synchronous = false; choose another")
	}
	return a, checkDecodes(c, rule, "faults.attack", `faults.attack = "`+a.Kind+`"`)
}

// liar is the state of a peer that sends a forged model. It trains and averages its true one as any peer does,
// but apart from its strategy, which sees only the lies. A nil liar is that of every other peer.
type liar struct {
	attack.View
	// early has this round's messages that it has read before sharing, by sender. A strategy decodes each only once.
	early map[int]message
}

// beginRound takes note of the model that training starts from.
func (l *liar) beginRound(params []float32, trainable []flat.Span) {
	if l != nil {
		l.Start = flat.Gather(l.Start, params, trainable)
	}
}

// shareLie is the strategy's Share for a liar whose true parameters are x.
func (p *peer) shareLie(dst []byte, t int, x []float32) ([]byte, error) {
	view := p.liar.View
	view.Round = t
	view.Honest = [][]float32{x}
	for _, id := range p.Topology.round(t).from[p.ID] {
		if m, read := p.liar.early[id]; read {
			view.Honest = append(view.Honest, m.vector)
		}
	}
	lie := slices.Clone(x)
	p.Attack.Lie(lie, view)
	dst, err := p.strategy.Share(dst, t-p.unshared, lie)
	p.strategy.(sharing.Decoder).Mix(lie, func([]float32) {})
	return dst, err
}

// rushes reports whether the peer waits for its honest neighbours' models of a round before it sends its own.
func (p *peer) rushes() bool { return p.liar != nil && p.Attack.Kind == attack.Alie }

// readHonestModels does that. Honest nodes send without waiting, so liars cannot end up waiting for each other.
func (p *peer) readHonestModels(ctx context.Context, t int, w *wiring) error {
	honest := slices.DeleteFunc(slices.Clone(w.from[p.ID]), p.Attack.Lies)
	if err := p.awaitModels(ctx, t, honest); err != nil && !errors.Is(err, role.ErrHurried) {
		return err
	}
	p.liar.early = map[int]message{}
	for _, id := range honest {
		f := p.inbox.peek(id, t)
		if f == nil {
			continue
		}
		m, err := p.read(arrival{id, f}, w)
		if err == nil { // or else the merge rejects it
			m.whole = slices.Clone(m.whole) // the inbox may drop the frame
			m.vector = slices.Clone(m.vector)
			p.liar.early[id] = m
		}
	}
	return nil
}

// readEarly hands over a sender's message, if it has been read already.
func (l *liar) readEarly(from int) (m message, read bool) {
	if l != nil {
		m, read = l.early[from]
		delete(l.early, from)
	}
	return m, read
}

// measure takes note of how far the neighbours' models are from the liar's true one.
func (l *liar) measure(x []float32, messages []message) {
	if len(messages) > 0 {
		l.Distance = aggregate.LowerMedian(aggregate.Distances(x, vectorsOf(messages)))
	}
}

// state lists what a checkpoint holds, to write from or to read into.
func (l *liar) state() []any {
	if l == nil {
		return nil
	}
	return []any{&l.Distance}
}

// outlive returns an error unchanged, unless it is that a simulated liar has diverged. That one starts afresh.
func (p *peer) outlive(err error) error {
	if _, diverged := errors.AsType[role.DivergedError](err); !diverged || !p.Attack.Lies(p.ID) {
		return err
	}
	copy(p.params, p.Model.Initial())
	p.learner.Reset()
	p.drift = newDrift(p.Drift, p.Model.Layout().Parameters())
	return nil
}
