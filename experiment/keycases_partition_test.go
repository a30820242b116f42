package experiment_test

// partitionCases are the keyCases of the keys that divide the data among nodes.
var partitionCases = []keyCase{
	{set: "data.partition=contiguous", changes: the(model)},
	{set: "data.partition=local", changes: the(refusal), says: "{node}"},
	{given: "data.partition=shards", set: "data.shards=1", changes: the(model)},
	{given: "data.partition=dirichlet", set: "data.alpha=5", changes: the(model)},
	{set: "data.seed=2", changes: the(model)},
}
