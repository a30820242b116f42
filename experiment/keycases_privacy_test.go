package experiment_test

const (
	seededPrivacy = onRules2 + "privacy.seeded=true "
	withNoise     = seededPrivacy + "privacy.noise=1 "
	byNode        = inFedAvg + "privacy.unit=node "
)

// privacyCases are the keyCases of [privacy].
var privacyCases = []keyCase{
	{given: seededPrivacy, set: "privacy.epsilon=3", changes: the(plan, model), keeps: the(traffic), says: "at delta 1e-05"},
	{given: seededPrivacy + "privacy.epsilon=3", set: "privacy.delta=0.001", changes: the(plan, model), says: "at delta 0.001"},
	{given: withNoise, set: "privacy.noise=2", changes: the(plan, model), says: "with noise 2"},
	{given: withNoise + "privacy.unit=sample", set: "privacy.clip=0.1", changes: the(model)},
	{given: withNoise, set: "privacy.seeded=false", changes: the(model), unpinned: true},
	{given: withNoise + inFedAvg, set: "privacy.unit=node", changes: the(plan, model), says: "for each node"},
	{given: withNoise + byNode, set: "privacy.clip=0.1", changes: the(model)},
	{given: withNoise + byNode, set: "federated.sample_rate=0.5", changes: the(plan, model), says: "the chance 0.5"},
}
