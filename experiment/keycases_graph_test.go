package experiment_test

// graphCases are the keyCases of [graph].
var graphCases = []keyCase{
	{given: onEight, set: "graph.kind=ring", changes: the(model, traffic)},
	{given: onEight, set: "graph.kind=star", changes: the(model, traffic)},
	{given: onEight, set: "graph.kind=full", changes: the(model, traffic)},
	{given: onEight, set: "graph.kind=smallworld", changes: the(model)},
	{given: onEight, set: "graph.kind=random", changes: the(model)},
	{given: onEight, set: "graph.kind=dynamic", changes: the(model), keeps: the(traffic)},
	{given: onEight, set: "graph.kind=epidemic", changes: the(model), keeps: the(traffic)},
	{given: "nodes=9", set: "graph.kind=torus", changes: the(model, traffic)},
	{given: onEight, set: "graph.degree=4", changes: the(model, traffic)},
	{given: onEight + "graph.kind=dynamic", set: "graph.degree=4", changes: the(model, traffic)},
	{given: onEight + "graph.kind=epidemic", set: "graph.degree=4", changes: the(model, traffic)},
	{given: onEight + "graph.kind=smallworld", set: "graph.rewire=0.9", changes: the(model)},
	{given: onEight, set: "graph.seed=2", changes: the(model), keeps: the(traffic)},
	{given: onEight + "graph.kind=dynamic", set: "graph.seed=2", changes: the(model), keeps: the(traffic)},
	{given: onEight + "graph.kind=epidemic", set: "graph.seed=2", changes: the(model), keeps: the(traffic)},
	{set: "graph.file=path.edges", changes: the(model, traffic)},
	{given: "graph.file=apart.edges", set: "graph.allow_disconnected=true", changes: the(refusal)},

	{given: onRules2 + onEight, set: "graph.kind=none", changes: the(plan, model, traffic), says: "each node trains alone"},
	{given: onRules2 + onEight, set: "graph.kind=exponential", changes: the(plan, model, traffic), says: "a cycle of 3 rounds"},
	{given: onRules2 + onEight, set: "graph.kind=base", changes: the(plan, model, traffic), says: "gives the exact mean"},
	{given: onRules2 + "nodes=5 graph.kind=base", set: "graph.degree=1", changes: the(model, traffic)},
	{given: onRules2 + onEight, set: "graph.directed=true", changes: the(model), keeps: the(traffic)},
	{given: onRules2 + onEight + "graph.kind=dynamic", set: "graph.directed=true", changes: the(model), keeps: the(traffic)},
	{given: onRules2 + "graph.file=path.edges", set: "graph.directed=true", changes: the(refusal),
		says: "not strongly connected"},
	{given: onRules2 + onEight, set: "graph.sample=1", changes: the(model, traffic)},
	{given: onRules2 + "graph.file=path.edges graph.sample=1", set: "graph.seed=2", changes: the(model), keeps: the(traffic)},
}
