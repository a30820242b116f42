package experiment

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/accountant"
	"github.com/starling-learn/starling/internal/numeric/noise"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/ledger"
	"github.com/starling-learn/starling/internal/system/version"
)

// guard is a node's learning.Guard. Its ledger lets each round have one result, however often the round is repeated.
type guard struct {
	budget
	node   *role.Node
	ledger *ledger.Ledger
	secret noise.Secret
	// arithmetic names what else could change a result's bits.
	arithmetic string
}

func (g *guard) Noise() float64 { return g.noise }

func (g *guard) Random(purpose string, round int) *noise.Stream {
	return g.secret.Stream(purpose, round)
}

func (g *guard) Spend(round int, inputs ...[]byte) (bool, error) {
	hash := sha256.New()
	hash.Write([]byte(g.arithmetic))
	for _, input := range inputs {
		hash.Write(fmt.Appendln(nil, len(input)))
		hash.Write(input)
	}
	digest := ledger.Digest(hash.Sum(nil))
	earlier, repeated := g.ledger.Lookup(round)
	switch {
	case repeated && earlier == digest:
		return true, nil
	case repeated:
		return false, g.withhold(round, "it has done that round before from another model, and would spend its privacy twice")
	case g.ledger.Turns > 0 && g.ledger.Len() >= g.ledger.Turns:
		return false, g.withhold(round, "it has used up privacy.epsilon")
	}
	err := g.ledger.Record(round, digest)
	return err == nil, err
}

func (g *guard) withhold(round int, reason string) error {
	n := g.node
	n.Notify("withheld", fmt.Sprintf("%s learns nothing in round %d: %s; events.jsonl lists all such rounds",
		n.Name(n.ID), round+1, reason))
	return n.Note(round, "withheld", -1, reason)
}

// spent counts the rounds that the node has paid for. Those that it has passed over count too,
// as it may have done them with a folder that was lost since.
func (g *guard) spent() int {
	turns := max(g.ledger.Len(), g.turns(g.ledger.End()))
	if g.ledger.Turns > 0 {
		return min(turns, g.ledger.Turns)
	}
	return turns
}

// openGuards gives a guard to each node that adds noise. It only reads.
func (r *run) openGuards() error {
	if r.budgets == nil {
		return nil
	}
	r.guards = map[int]*guard{}
	arithmetic := fmt.Sprintln(version.String(), kernel.Active() == kernel.Portable)
	for _, m := range r.members {
		own, spends := r.budgets.of[m.ID]
		if !spends {
			continue
		}
		l, err := r.openLedger(m, own)
		if err != nil {
			return err
		}
		if err := r.checkStoredSamples(m.ID, l.Terms); err != nil {
			return err
		}
		if err := r.checkStoredNoise(m.ID, own, l.Terms); err != nil {
			return err
		}
		l.Volatile = r.budgets.Seeded
		own.noise = l.Noise // it holds for the whole run, even if a later release would find a lower one
		g := &guard{budget: own, node: m.Node, ledger: l, secret: noise.Secret(l.Secret), arithmetic: arithmetic}
		r.guards[m.ID] = g
		m.Guard = g
		if r.budgets.Unit == "sample" {
			r.task.Model.(learning.SamplePrivate).Protect(m.ID, g)
		}
	}
	return nil
}

// samplesOf returns a fingerprint of the samples that a node's noise protects, or "" for the coordinator.
func (r *run) samplesOf(id int) string {
	if r.budgets.Unit != "sample" {
		return ""
	}
	if rows, private := r.task.rows[id]; private {
		return rows.train
	}
	// The data set's own fingerprint is among the settings, which a resume has compared.
	shard := sha256.Sum256(fmt.Append(nil, r.task.Data.Train[id].Indices))
	return hex.EncodeToString(shard[:])[:mode.FingerprintLength]
}

// checkStoredSamples refuses a node that has other samples than before, as when a new roster divides the data anew.
// A repeated round would add the same noise to other gradients, and the account would have the wrong rate for the past.
func (r *run) checkStoredSamples(id int, stored ledger.Terms) error {
	if stored.Samples == "" || stored.Samples == r.samplesOf(id) {
		return nil
	}
	return mode.Blame(r.config, privacyKey(r.config), "%s cannot be resumed: %s has other samples than those that it has "+
		"spent privacy on, so its ε would not hold; put the earlier rows or the earlier roster back", r.Out, r.name(id))
}

// checkStoredNoise refuses a node whose stored noise is too little for the budget, by this build's account.
func (r *run) checkStoredNoise(id int, own budget, stored ledger.Terms) error {
	b := r.budgets
	if b.Epsilon == 0 || stored.Noise >= own.noise {
		return nil
	}
	all := accountant.Steps{Rate: own.steps.Rate, Count: own.steps.Count * stored.Turns}
	if epsilon := all.Epsilon(stored.Noise, b.Delta); epsilon > b.Epsilon {
		return mode.Blame(r.config, "privacy.epsilon", "%s cannot be resumed: the noise of %s was set to %v, which with the "+
			"samples that it has now would pass the budget, at ε = %.4g", r.Out, r.name(id), stored.Noise, epsilon)
	}
	return nil
}

// openLedger returns a node's stored ledger, or a new one if the node has never trained.
func (r *run) openLedger(m *member, own budget) (*ledger.Ledger, error) {
	path := m.Log.Path(ledger.File)
	stored, err := ledger.Read(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return stored, err
	}
	logged, err := m.Log.LastLogged(r.rounds())
	if err != nil {
		return nil, err
	}
	if logged > 0 || len(m.Log.Checkpoints()) > 0 {
		return nil, fmt.Errorf("%s cannot be resumed: %s is missing, and with another secret, "+
			"repeated rounds would spend their privacy twice; put the file back", r.Out, path)
	}
	var secret noise.Secret
	if r.budgets.Seeded {
		secret = sha256.Sum256(fmt.Appendln(nil, "privacy", r.config.Seed, m.ID))
	} else {
		rand.Read(secret[:])
	}
	terms := ledger.Terms{Secret: secret[:], Noise: own.noise, Samples: r.samplesOf(m.ID)}
	if r.budgets.Epsilon > 0 {
		terms.Turns = max(1, own.turns(r.rounds()))
	}
	return ledger.New(path, terms), nil
}

// commitGuards stores the secrets. The nodes' folders are there by now, and no step has been taken.
func (r *run) commitGuards() error {
	for _, g := range r.guards {
		if err := g.ledger.Commit(); err != nil {
			return err
		}
	}
	return nil
}

// checkBudget refuses to lengthen a run whose noise was chosen for its rounds.
func (r *run) checkBudget(earlierRounds int) error {
	c := r.config
	if c.Privacy.Epsilon == 0 || c.Rounds <= earlierRounds {
		return nil
	}
	return mode.Blame(c, "rounds", "%s cannot be resumed: its noise spends the budget privacy.epsilon = %v in %d rounds, "+
		"and rounds = %d would pass that; only a run that sets privacy.noise instead can be made longer",
		r.Out, c.Privacy.Epsilon, earlierRounds, c.Rounds)
}

func (b *budgets) record(epsilon, noise float64) *runlog.Privacy {
	return &runlog.Privacy{Epsilon: epsilon, Noise: noise, Delta: b.Delta, Clip: b.Clip, Unit: b.Unit, Seeded: b.Seeded}
}

// spentBy returns what a node has spent so far, or nil if it adds no noise.
func (r *run) spentBy(id int) *runlog.Spent {
	g := r.guards[id]
	if g == nil {
		return nil
	}
	return &runlog.Spent{Epsilon: r.budgets.epsilon(g.budget, g.spent()), Noise: g.noise}
}

// addPrivacy gives a summary the highest ε and the highest noise of its nodes.
func (r *run) addPrivacy(s *Summary, nodes []role.Report) {
	b := r.budgets
	if b == nil {
		return
	}
	s.Privacy = b.record(0, 0)
	reported := 0
	for _, n := range nodes {
		if n.Privacy != nil {
			s.Privacy.Epsilon = max(s.Privacy.Epsilon, n.Privacy.Epsilon)
			s.Privacy.Noise = max(s.Privacy.Noise, n.Privacy.Noise)
			reported++
		}
	}
	s.Privacy.Partial = b.Unit == "sample" && reported < r.nodes
	if b.Unit == "node" && reported == 0 { // the coordinator is elsewhere, and its account follows from the config
		own := b.of[r.nodes]
		s.Privacy = b.record(b.epsilon(own, s.Rounds), own.noise)
		s.Privacy.Partial = s.Rounds < r.rounds() // it may have done more rounds than the clients here know of
	}
}
