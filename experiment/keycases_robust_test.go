package experiment_test

const (
	onSix      = onRules2 + "nodes=6 graph.kind=full "
	withLiar   = onSix + "faults.liars=0 "
	withFilter = withLiar + "robust.rule=filter "
	withoutBar = "sharing.synchronous=false network.clock=virtual "
)

// robustCases are the keyCases of [robust], and of simulated liars.
var robustCases = []keyCase{
	{given: withLiar + "robust.rule=none", set: "robust.rule=filter", changes: the(plan, model), keeps: the(traffic), says: "tolerance 1.5"},
	{given: withLiar, set: "robust.rule=clip", changes: the(plan, model), says: "clip for 1 liar"},
	{given: withLiar, set: "robust.rule=median", changes: the(model)},
	{given: withLiar, set: "robust.rule=trimmed", changes: the(model)},
	{given: withLiar, set: "robust.rule=krum", changes: the(model)},
	{given: withLiar + withDelta, set: "robust.rule=filter", changes: the(model)},
	{given: withLiar + withoutBar, set: "robust.rule=filter", changes: the(model)},
	{given: withLiar + inFedAvg, set: "robust.rule=filter", changes: the(plan, model), says: "at the coordinator"},
	{given: withLiar + "robust.rule=trimmed", set: "robust.liars=2", changes: the(model)},
	{given: withLiar + inFedAvg + "robust.rule=clip", set: "robust.liars=2", changes: the(model)},
	{given: withFilter, set: "robust.tolerance=1000", changes: the(model)},
	{given: withFilter + inFedAvg, set: "robust.tolerance=1000", changes: the(model)},

	{given: onSix, set: "faults.liars=0", changes: the(plan, model), keeps: the(traffic), says: "by the attack flip"},
	{given: onSix + inFedAvg, set: "faults.liars=0", changes: the(plan, model), says: "by the attack flip"},
	{given: withLiar + "faults.attack=flip", set: "faults.attack=noise", changes: the(model)},
	{given: withLiar, set: "faults.attack=reverse", changes: the(model)},
	{given: withLiar, set: "faults.attack=anchor", changes: the(model)},
	{given: withLiar, set: "faults.attack=sly", changes: the(model)},
	{given: withLiar, set: "faults.attack=alie", changes: the(model)},
	{given: withLiar + withTopK + "faults.attack=labels", set: "faults.liars=1", changes: the(model)},
	{given: withLiar + inFedAvg + "faults.attack=sly", set: "faults.attack=alie", changes: the(model)},
	{given: withLiar + inFedAvg + "faults.attack=labels", set: "faults.liars=1", changes: the(model)},

	{given: onSix + withTopK, set: "robust.rule=filter", changes: the(refusal), says: "use full or delta"},
	{given: "robust.rule=none", set: "robust.rule=krum", changes: the(refusal), says: "at least 4 neighbours' models in a round, and node 0 gets 2"},
	{given: "graph.kind=exponential", set: "robust.rule=filter", changes: the(refusal), says: "gets 1"},
	{given: onSix + "sharing.tracking=true", set: "robust.rule=filter", changes: the(refusal), says: "sharing.tracking needs"},
	{given: inFedAvg, set: "robust.rule=krum", changes: the(refusal), says: "at least 5 clients' changes"},
	{given: inFedAvg + "federated.buffer=2", set: "robust.rule=filter", changes: the(refusal), says: "raise federated.buffer"},
	{given: inFedAvg + "federated.keep=0.5", set: "robust.rule=median", changes: the(refusal), says: "federated.keep"},
	{given: withSecure, set: "robust.rule=filter", changes: the(refusal), says: "federated.secure hides"},
	{given: withNoise + byNode, set: "robust.rule=filter", changes: the(refusal), says: `privacy.unit = "node"`},
	{given: inScaleFL, set: "robust.rule=filter", changes: the(refusal), says: `mode = "scalefl"`},
	{given: inUncoded, set: "faults.liars=0", changes: the(refusal), says: `mode = "coded-train"`},
	{set: "faults.liars=4", changes: the(refusal), says: "the nodes are 0 to 3"},
	{set: "faults.liars=1,1", changes: the(refusal), says: "twice"},
	{set: "faults.liars=0,1,2,3", changes: the(refusal), says: "every node"},
	{given: withTopK, set: "faults.liars=0", changes: the(refusal), says: "use full or delta"},
	{given: withLiar + withoutBar, set: "faults.attack=alie", changes: the(refusal), says: "sharing.synchronous = false"},
	{given: withSecure + "faults.liars=0", set: "faults.attack=sly", changes: the(refusal), says: "federated.secure"},
	{given: forTargets + "faults.liars=0", set: "faults.attack=labels", changes: the(refusal), says: "a regression has none"},
}
