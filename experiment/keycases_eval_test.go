package experiment_test

// evalCases are the keyCases of [eval].
var evalCases = []keyCase{
	{set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{given: inFedAvg, set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{given: inUncoded, set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{given: onRules2, set: "eval.train=true", changes: the(named), says: "shard_loss", keeps: results},
	{given: onRules2, set: "eval.average=true", changes: the(named), says: "average_accuracy", keeps: results},
	{given: onRules2 + onCluster, set: "eval.average=true", changes: the(refusal), says: "all nodes on one machine"},
	{set: "eval.samples=7", changes: the(logs, scores), keeps: the(model)},
}
