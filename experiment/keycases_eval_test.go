package experiment_test

// evalCases are the keyCases of [eval].
var evalCases = []keyCase{
	{set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{given: inFedAvg, set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{given: inUncoded, set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{set: "eval.samples=7", changes: the(logs, scores), keeps: the(model)},
}
