package experiment_test

const withFedAdam = onRules2 + inFedAvg + "federated.optimizer=adam "

// federatedCases are the keyCases of [federated].
var federatedCases = []keyCase{
	{given: inFedAvg, set: "federated.sample_rate=0.5", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.sample_rate=0.5", changes: the(model, traffic)},
	{given: inFedAvg + onSites, set: "federated.weighting=uniform", changes: the(model), keeps: the(traffic)},
	{given: inFedAvg, set: "federated.keep=0.2", changes: the(model, traffic)},
	{given: inFedAvg + "federated.keep=0.2", set: "federated.error_feedback=true", changes: the(model)},
	{given: withLateClients, set: "federated.deadline=30ms", changes: the(model, clock), unpinned: true},
	{given: onRules2 + inFedAvg, set: "federated.proximal=1", changes: the(model), keeps: the(traffic)},
	{given: onRules2 + inFedAvg, set: "federated.lr=0.5", changes: the(model), keeps: the(traffic)},
	{given: onRules2 + inFedAvg, set: "federated.momentum=0.5", changes: the(model), keeps: the(traffic)},
	{given: onRules2 + inFedAvg, set: "federated.optimizer=adam", changes: the(plan, model), says: "FedAdam with lr 0.01"},
	{given: withFedAdam, set: "federated.lr=0.1", changes: the(model)},
	{given: withFedAdam, set: "federated.lr=1", changes: the(plan), says: "may move by about federated.lr = 1"},
	{given: withFedAdam, set: "federated.momentum=0", changes: the(model)},
	{given: withFedAdam, set: "federated.beta2=0.5", changes: the(model)},
	{given: withFedAdam, set: "federated.epsilon=0.1", changes: the(model)},
	{given: onRules2 + inScaleFL, set: "federated.momentum=0.5", changes: the(model), keeps: the(traffic)},
	{given: inScaleFL, set: "federated.widths=0.125,0.5", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.shares=1,9", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.levels=1,1,0", changes: the(model)},
	{given: inScaleFL, set: "federated.exits=1", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.distill=0.5", changes: the(model), keeps: the(traffic)},
	{given: inScaleFL, set: "federated.temperature=1", changes: the(model), keeps: the(traffic)},
	{given: inScaleFL, set: "federated.local_validation=0.3", changes: the(model, logs, traffic)},
}
