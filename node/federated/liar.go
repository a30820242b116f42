package federated

import (
	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/attack"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// planLiars gives the options their simulated liars, if the config has any.
func planLiars(c *configs.Config, site mode.Site, o *options) (err error) {
	if o.Attack, err = attack.Plan(c, site, len(o.LevelOf)); err != nil {
		return err
	}
	if other := hidesChanges(c); o.forgesAtCoordinator() && other != "" {
		return mode.Blame(c, "faults.attack", "faults.attack = %q is worked out from the round's whole changes, so it "+
			"cannot be combined with %s; choose another", o.Attack.Kind, other)
	}
	return nil
}

// hidesChanges names a setting under which the coordinator does not hold all of a round's changes in full, if there is one.
func hidesChanges(c *configs.Config) string {
	switch {
	case c.Federated.Secure:
		return "federated.secure"
	case c.Privacy.On() && c.Privacy.Unit == "node":
		return `privacy.unit = "node"`
	case c.Federated.Keep < 1:
		return "federated.keep below 1"
	}
	return ""
}

// forgesAtCoordinator reports whether the attack needs the other clients' changes. No client sees those,
// so the coordinator stands in for liars that do, and replaces their changes as they come.
func (o *options) forgesAtCoordinator() bool {
	return o.Attack != nil && (o.Attack.Kind == attack.Sly || o.Attack.Kind == attack.Alie)
}

// forge replaces the model that a simulated liar has trained from start by the one that it sends.
func (c *client) forge(t int, trained, start []float32) {
	if c.Attack.Lies(c.ID) && c.Attack.Forges() && !c.forgesAtCoordinator() {
		c.Attack.LieWhole(trained, attack.View{Node: c.ID, Round: t, Start: start})
	}
}

// forgeAll replaces the liars' changes by those of an attack that knows the honest ones.
func (c *coordinator) forgeAll(changes [][]float32) {
	trainable := c.Model.Layout().Trainable
	view := attack.View{Start: flat.Gather(nil, c.params, trainable)}
	models := make([][]float32, len(changes))
	for j, client := range c.screening.line.Clients {
		models[j] = flat.Gather(nil, changes[j], trainable)
		kernel.Add(models[j], models[j], view.Start)
		if !c.Attack.Lies(client) {
			view.Honest = append(view.Honest, models[j])
		}
	}
	if view.Honest == nil {
		return
	}
	centre := make([]float32, len(view.Start))
	aggregate.Median(centre, view.Honest)
	view.Distance = aggregate.LowerMedian(aggregate.Distances(centre, view.Honest))
	for j, client := range c.screening.line.Clients {
		if c.Attack.Lies(client) {
			c.Attack.Lie(models[j], view)
			kernel.AddScaled(models[j], view.Start, -1)
			flat.Scatter(changes[j], models[j], trainable)
		}
	}
}
