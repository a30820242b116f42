package experiment_test

const (
	inSimulatedTime = onRules2 + "network.clock=virtual "
	withSlowNodes   = inSimulatedTime + "faults.slow=0.25 "
	withChurn       = inSimulatedTime + "rounds=12 faults.churn=0.3 "
)

// timeCases are the keyCases of the clock, of unequal fleets and of gossip without the barrier.
var timeCases = []keyCase{
	{given: onRules2, set: "network.clock=virtual", changes: the(clock), keeps: results},
	{given: "network.transport=libp2p", set: "network.clock=virtual", changes: the(refusal), says: "memory transport"},
	{given: onCluster, set: "network.clock=virtual", changes: the(refusal), says: "remove [cluster]"},
	{given: inSimulatedTime, set: "network.round_time=3s", changes: the(clock), keeps: results},
	{given: inSimulatedTime, set: "duration=200ms", changes: the(model, traffic, clock)},
	{given: inSimulatedTime, set: "faults.slow=0.25", changes: the(clock), keeps: results},
	{given: withSlowNodes, set: "faults.slowdown=3", changes: the(clock), keeps: results},
	{given: withSlowNodes, set: "sharing.synchronous=false", changes: the(model)},
	{given: onRules2, set: "faults.drop=0.3", changes: the(model), keeps: the(traffic)},
	{given: onRules2 + "sharing.tracking=true", set: "faults.drop=0.3", changes: the(plan, model), says: "a lasting bias"},
	{given: withSlowNodes + "graph.kind=none", set: "duration=200ms", changes: the(plan, clock), says: "to end all in time"},
	{given: inSimulatedTime + "rounds=12", set: "faults.churn=0.3", changes: the(model, traffic), keeps: the(clock)},
	{given: withChurn, set: "faults.away=200ms", changes: the(model)},
}
