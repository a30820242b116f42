package experiment_test

const (
	withFedAdam    = onRules2 + inFedAvg + "federated.optimizer=adam "
	withSlowClient = onRules2 + inFedAvg + "network.clock=virtual faults.slow=0.3 "
	withBuffer     = withSlowClient + "federated.buffer=2 "
)

// federatedCases are the keyCases of [federated].
var federatedCases = []keyCase{
	{given: inFedAvg, set: "federated.sample_rate=0.5", changes: the(model, traffic)},
	{given: inScaleFL, set: "federated.sample_rate=0.5", changes: the(model, traffic)},
	{given: inFedAvg + onSites, set: "federated.weighting=uniform", changes: the(model), keeps: the(traffic)},
	{given: inFedAvg, set: "federated.keep=0.2", changes: the(model, traffic)},
	{given: inFedAvg + "federated.keep=0.2", set: "federated.error_feedback=true", changes: the(model)},
	{given: withLateClients, set: "federated.deadline=30ms", changes: the(model, clock), unpinned: true},
	{given: withSlowClient, set: "federated.buffer=2", changes: the(plan, model), says: "a step for every 2"},
	{given: withSlowClient, set: "federated.buffer=100", changes: the(refusal), says: "federated.buffer = 100 is out of range"},
	{given: withBuffer, set: "federated.secure=true", changes: the(refusal), says: "combined with federated.secure"},
	{given: withBuffer, set: "federated.deadline=1s", changes: the(refusal), says: "combined with federated.deadline"},
	{given: withBuffer + "privacy.noise=1 privacy.seeded=true", set: "privacy.unit=node", changes: the(refusal), says: "combined with privacy.unit"},
	{given: inScaleFL, set: "federated.buffer=2", changes: the(refusal), says: `combined with mode = "scalefl"`},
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
