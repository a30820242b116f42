package experiment_test

// partitionCases are the keyCases of the keys that divide the data among nodes.
var partitionCases = []keyCase{
	{set: "data.partition=contiguous", changes: the(model)},
	{set: "data.partition=local", changes: the(refusal), says: "{node}"},
	{given: "data.partition=shards", set: "data.shards=1", changes: the(model)},
	{given: "data.partition=dirichlet", set: "data.alpha=5", changes: the(model)},
	{given: onRules2 + "data.partition=shards", set: "data.partition=kshard", changes: the(model)},
	{given: onRules2 + "data.partition=kshard", set: "data.shards=1", changes: the(model)},
	{given: onRules2 + "data.partition=dirichlet", set: "data.balance=true", changes: the(model)},
	{given: onRules2 + "data.partition=dirichlet", set: "data.partition=dirichlet-equal", changes: the(model)},
	{given: onRules2 + "data.partition=dirichlet-equal", set: "data.alpha=5", changes: the(model)},
	{set: "data.seed=2", changes: the(model)},
}
