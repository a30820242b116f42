package experiment

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/accountant"
)

// checkPrivacy refuses the keys that [privacy] cannot go with. A note would not do: the run would go on unprotected.
func checkPrivacy(c *configs.Config) error {
	p := c.Privacy
	key := privacyKey(c)
	switch {
	case !p.On() && slices.ContainsFunc([]string{"privacy.clip", "privacy.delta", "privacy.unit"}, c.IsSet) &&
		!c.IsSet("privacy.epsilon") && !c.IsSet("privacy.noise"):
		return fmt.Errorf("[privacy] protects nothing without privacy.epsilon or privacy.noise; set one, " +
			"or set privacy.epsilon = 0 to go without")
	case !p.On():
	case p.Epsilon > 0 && p.Noise > 0:
		return mode.Blame(c, "privacy.noise", "privacy.epsilon and privacy.noise each give the other; set one of them to 0")
	case p.Noise > 0 && p.Noise < leastNoise:
		return mode.Blame(c, "privacy.noise", "privacy.noise = %v would be lost in rounding; it must be at least %v",
			p.Noise, leastNoise)
	case c.Mode != "gossip" && c.Mode != "fedavg":
		return mode.Blame(c, key, "%s works under gossip and fedavg, and not under %s", key, c.Mode)
	case p.Unit == "node" && c.Mode != "fedavg":
		return mode.Blame(c, "privacy.unit", `privacy.unit = "node" needs a coordinator to add the noise; set mode = "fedavg"`)
	case p.Unit == "sample" && c.Python.Learner != "":
		return errOwnSteps(c)
	case c.Data.Agree && c.Data.Partition == "local":
		return mode.Blame(c, "data.agree", "data.agree sends exact totals of each site's rows, which %s does not cover; "+
			"set data.mean, data.std, data.classes and data.categorical from public figures", key)
	}
	return nil
}

const leastNoise = 1e-6

// privacyKey returns the key that has turned differential privacy on.
func privacyKey(c *configs.Config) string {
	if c.Privacy.Epsilon > 0 {
		return "privacy.epsilon"
	}
	return "privacy.noise"
}

func errOwnSteps(c *configs.Config) error {
	return mode.Blame(c, privacyKey(c), `privacy.unit = "sample" clips each sample's gradient, which only the built-in `+
		`models give; use privacy.unit = "node" under fedavg, or clip and add noise in the learner, as Opacus does`)
}

// budget is how one node spends privacy.
type budget struct {
	steps accountant.Steps // of one round
	// turns counts the rounds before a given one in which it is to take those.
	turns func(before int) int
	noise float64
}

// budgets is the plan for differential privacy. It is nil without that.
type budgets struct {
	configs.Privacy
	// of has this machine's nodes that add noise, by id. Under the unit "node", every machine has the coordinator's.
	of    map[int]budget
	notes []string

	// rough is set if so many nodes may differ that their accounts would take long. Close ones then share one.
	rough    bool
	epsilons map[noisySteps]float64
}

type noisySteps struct {
	accountant.Steps
	noise float64
}

// exactNodes is the most nodes that each get an account of their own. One takes some milliseconds.
const exactNodes = 64

// planPrivacy finds each node's noise.
func (p *plan) planPrivacy() (*budgets, error) {
	c := p.config
	if !c.Privacy.On() {
		return nil, nil
	}
	b := &budgets{Privacy: c.Privacy, of: map[int]budget{}, epsilons: map[noisySteps]float64{}}
	if err := p.addSpenders(b); err != nil {
		return nil, err
	}
	noises := map[accountant.Steps]float64{}
	for id, own := range b.of {
		all := b.over(own, max(1, own.turns(p.rounds())))
		if noises[all] == 0 {
			noises[all] = b.Noise
		}
		if noises[all] == 0 {
			noise, found := all.Noise(b.Epsilon, b.Delta)
			if !found {
				return nil, mode.Blame(c, "privacy.epsilon", "privacy.epsilon = %v is out of reach for %d steps, even with a "+
					"noise of %g; raise it or privacy.delta, or take fewer steps", b.Epsilon, all.Count, accountant.MaxNoise)
			}
			noises[all] = noise
		}
		own.noise = noises[all]
		b.of[id] = own
	}
	return b, p.addPrivacyNotes(b)
}

// addSpenders lists the nodes that add noise, with their steps.
func (p *plan) addSpenders(b *budgets) error {
	everyRound := func(before int) int { return before }
	if b.Unit == "node" {
		b.of[p.nodes] = budget{steps: accountant.Steps{Rate: p.config.Federated.SampleRate, Count: 1}, turns: everyRound}
		return nil
	}
	model, able := p.task.Model.(learning.SamplePrivate)
	if !able {
		return errOwnSteps(p.config)
	}
	b.rough = p.nodes > exactNodes && (p.work.Turns != nil || p.config.Data.Partition != "iid")
	for _, id := range p.local {
		if id >= p.nodes {
			continue
		}
		own := budget{steps: model.PrivateSteps(p.task.Data.Train[id].Len()), turns: everyRound}
		if p.work.Turns != nil {
			own.turns = func(before int) int { return p.work.Turns(id, before) }
		}
		b.of[id] = own
	}
	return nil
}

// over returns the steps of so many of a node's rounds, or if the accounts are rough, up to 3% more at a 3% higher rate.
func (b *budgets) over(own budget, turns int) accountant.Steps {
	all := accountant.Steps{Rate: own.steps.Rate, Count: own.steps.Count * turns}
	if b.rough {
		const scale = 1 << 40
		all.Rate = min(1, float64(roughlyUp(uint64(all.Rate*scale)+1))/scale)
		all.Count = int(roughlyUp(uint64(all.Count)))
	}
	return all
}

// roughlyUp rounds up to six binary digits.
func roughlyUp(n uint64) uint64 {
	unit := uint64(1) << max(0, bits.Len64(n)-6)
	return (n + unit - 1) / unit * unit
}

// epsilon returns what so many of a node's rounds cost.
func (b *budgets) epsilon(own budget, turns int) float64 {
	key := noisySteps{b.over(own, turns), own.noise}
	if _, known := b.epsilons[key]; !known {
		b.epsilons[key] = key.Epsilon(own.noise, b.Delta)
	}
	return b.epsilons[key]
}

// addPrivacyNotes says what ε does not cover. It refuses statistics of private files that would end up in the model.
func (p *plan) addPrivacyNotes(b *budgets) error {
	c := p.config
	data := p.task.Data
	if b.Seeded {
		b.notes = append(b.notes, "privacy.seeded = true draws the noise from the seed, which is public, "+
			"so this run protects nothing; it is for studies")
	}
	if b.Epsilon > 0 && c.Duration > 0 {
		b.notes = append(b.notes, fmt.Sprintf("the noise is chosen for all of rounds = %d, even if the duration ends the run "+
			"sooner; set rounds near what fits, or set privacy.noise in place of privacy.epsilon", c.Rounds))
	}
	numeric, _, _ := numericColumns(data.Schema)
	fromRows := len(numeric) > 0 && !givesScaling(c) || data.Schema.Target != nil && c.Data.TargetMean == nil
	const ownScaling = "the scaling comes from the rows and is stored in the model, which ε does not cover; " +
		"set data.mean and data.std from public figures, and for a regression data.target_mean and data.target_std"
	if fromRows && c.Data.Partition == "local" {
		return mode.Blame(c, privacyKey(c), ownScaling)
	} else if fromRows {
		b.notes = append(b.notes, ownScaling)
	}
	if c.Data.Partition == "local" && b.Unit == "sample" && (c.Data.TestPath == "" || c.Data.Validation > 0) {
		b.notes = append(b.notes, "ε is for the training rows as they are after the hold-out, which goes by all of a file's "+
			"labels; for it to cover the file as it stands, set data.test_path, and no data.validation")
	}
	if data.Test.Len() == 0 && p.machines > 1 {
		b.notes = append(b.notes, "under [privacy], scores on a node's own samples stay on its machine, "+
			"so each machine's summary has only its own")
	}
	return nil
}

func (p *plan) privacyNotes() []string {
	switch {
	case p.budgets != nil:
		return p.budgets.notes
	case p.config.IsSet("privacy.epsilon") || p.config.IsSet("privacy.noise"):
		return []string{"a value of 0 leaves privacy.epsilon and privacy.noise unset, so this run has no differential privacy"}
	}
	return nil
}

// describePrivacy returns the line of `starling check`, if there is a budget here.
func (p *plan) describePrivacy() [][2]string {
	b := p.budgets
	if b == nil || len(b.of) == 0 {
		return nil
	}
	// Under a budget all nodes have about the same ε, and the one that needs the most noise for it is worst off.
	var worst budget
	var id int
	var epsilon float64
	for _, other := range slices.Sorted(maps.Keys(b.of)) {
		own := b.of[other]
		cost := b.epsilon(own, own.turns(p.rounds()))
		if own.noise > worst.noise || own.noise == worst.noise && cost > epsilon {
			worst = own
			id = other
		}
		epsilon = max(epsilon, cost)
	}
	steps := worst.steps.Count * worst.turns(p.rounds())
	how := fmt.Sprintf("%d rounds that each take a client with the chance %.3g", steps, worst.steps.Rate)
	if b.Unit == "sample" {
		how = fmt.Sprintf("%d steps that each take a sample with the chance %.3g, at %s, which is worst off",
			steps, worst.steps.Rate, p.name(id))
	}
	if b.Unit == "sample" && p.machines > 1 {
		how += " here"
	}
	return [][2]string{{"privacy", b.record(epsilon, worst.noise).String() + "; " + how}}
}
