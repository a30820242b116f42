package experiment_test

const withSecure = onRules2 + inFedAvg + "federated.secure=true "

// secureCases are the keyCases of secure aggregation.
var secureCases = []keyCase{
	{given: onRules2 + inFedAvg, set: "federated.secure=true", changes: the(plan, model, traffic), says: "secure sum"},
	{given: onRoster + "mode=fedavg nodes=4", set: "federated.secure=true", changes: the(plan), says: "signed by the sites"},
	{given: onCluster + "mode=fedavg nodes=4", set: "federated.secure=true", changes: the(plan), says: "machine has 2 of its own"},
	{given: withSecure, set: "federated.secure_range=1000", changes: the(model), keeps: the(traffic)},
	{given: withSecure, set: "federated.keep=0.5", changes: the(refusal), says: "cannot be combined with federated.secure"},
	{given: withSecure, set: "federated.sample_rate=0.3", changes: the(refusal), says: "at least 2 clients"},
	{given: inScaleFL, set: "federated.secure=true", changes: the(refusal), says: `mode = "scalefl"`},
	{set: "federated.secure=true", changes: the(refusal), says: `mode = "gossip"`},
}
