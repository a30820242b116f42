package experiment_test

// federatedCases are the keyCases of [federated].
var federatedCases = []keyCase{
	{given: inFedAvg, set: "federated.sample_rate=0.5", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.sample_rate=0.5", changes: the(model, traffic)},
	{given: inFedAvg + onSites, set: "federated.weighting=uniform", changes: the(model), keeps: the(traffic)},
	{given: inFedAvg, set: "federated.keep=0.2", changes: the(model, traffic)},
	{given: inFedAvg + "federated.keep=0.2", set: "federated.error_feedback=true", changes: the(model)},
	{given: withLateClients, set: "federated.deadline=30ms", changes: the(model, clock), unpinned: true},
	{given: inScaleFL, set: "federated.widths=0.125,0.5", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.shares=1,9", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.levels=1,1,0", changes: the(model)},
	{given: inScaleFL, set: "federated.exits=1", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.distill=0.5", changes: the(model), keeps: the(traffic)},
	{given: inScaleFL, set: "federated.temperature=1", changes: the(model), keeps: the(traffic)},
	{given: inScaleFL, set: "federated.local_validation=0.3", changes: the(model, logs, traffic)},
}
