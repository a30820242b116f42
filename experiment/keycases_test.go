package experiment_test

import "slices"

// keysTestedElsewhere show only with real machines, faults or Python, and name the test that has them.
var keysTestedElsewhere = map[string]string{
	"network.timeout":       "TestTheOthersFinishWhenAMachineIsKilledOrFrozen",
	"network.patience":      "TestAMinorityThatNeverGetsBackSaysThatItTrainedCutOff",
	"cluster.listen":        "TestARunSurvivesAnyNumberOfResets",
	"cluster.start_timeout": "TestMachinesStartInAnyOrder",
	"faults.on_loss":        "TestAbortOnLossStopsAllWithACheckpoint",

	// These need Python, so their tests are in python/tests.
	"python.learner":     "test_a_learner_is_found_by_file_or_by_module",
	"python.interpreter": "test_a_missing_interpreter_is_named",
	"python.workers":     "test_workers_are_processes_and_change_no_bit",
	"python.threads":     "test_threads_are_one_unless_set",
	"python.private":     "test_private_tensors_stay_with_their_node",
	"python.options":     "test_options_keep_their_types",
}

// Contexts that several cases share.
const (
	withTopK    = "sharing.strategy=topk "
	withWavelet = "sharing.strategy=wavelet "
	withDelta   = "sharing.strategy=delta "
	withLayers  = `model.name=custom nodes=2 rounds=2 model.layers=[{type="conv",out=2}] `
	onEight     = "nodes=8 graph.kind=regular "
	// Checks open no socket, so nothing listens on these ports.
	onCluster = "network.transport=libp2p cluster.machines=127.0.0.1:7000,127.0.0.1:7100 cluster.secret_file=secret "

	// The pins of these are from a build with the second rules.
	onRules2    = "data.rules=2 "
	forTargets  = onRules2 + onTable + "data.task=regression data.label=x "
	withTargets = forTargets + "data.target_mean=4 data.target_std=2 "
	onArrays    = onRules2 + "data.path=arrays.npz "

	withLateClients = inFedAvg + "rounds=8 faults.straggle=0.3 "
	// The latency and the deadline keep different events at different instants, where their order is fixed.
	withLateWorkers = "mode=coded-train nodes=3 rounds=12 coded.stragglers=1 coded.delay=1 coded.deadline=33ms " +
		"faults.straggle=0.4 network.latency=7ms "
	inBerrut = inServing + "serve.scheme=berrut serve.stragglers=0 "
	inParity = inServing + "serve.scheme=parity nodes=3 "
)

// The workbench's site.key is north's.
const north = `name="north",id="` + northID + `"`

var onRoster = "network.transport=libp2p cluster.key_file=site.key " + roster(north) + " "

// roster returns the assignment of two sites, given the keys of the first.
func roster(first string) string {
	return `cluster.sites=[{` + first + `},{name="south",id="` + southID + `",address="south.invalid:4000",nodes=3}]`
}

func the(aspects ...aspect) []aspect { return aspects }

// keyCases has at least one case for each key.
// A key that several modes read has a case in each, since each may forget it.
var keyCases = slices.Concat(dataCases, partitionCases, trainCases, evalCases, graphCases, sharingCases, federatedCases,
	secureCases, timeCases, linkCases, privacyCases, robustCases, otherCases)

var otherCases = []keyCase{
	{set: "mode=fedavg", changes: the(model, traffic)},
	{set: "nodes=5", changes: the(workers, model), says: "5"},
	{set: "rounds=5", changes: the(model, traffic)},
	{set: "seed=2", changes: the(model), keeps: the(traffic)},
	{given: "data.seed=1 model.init=trained.safetensors", set: "seed=2", changes: the(model)},
	{given: inFedAvg + "data.seed=1", set: "seed=2", changes: the(model)},
	{given: inUncoded, set: "seed=2", changes: the(model)},
	{given: inServing, set: "seed=2", changes: the(model)},

	{given: withLateWorkers, set: "coded.stragglers=2", changes: the(plan, clock), says: "2 stragglers"},
	{given: withLateWorkers, set: "coded.delay=0", changes: the(plan, clock), says: "a delay of 0"},
	{given: inUncoded, set: "coded.models=3", changes: the(model, saved)},
	{given: inUncoded, set: "coded.lrs=0.2,0.3", changes: the(model), keeps: the(traffic)},
	{given: withLateWorkers, set: "coded.deadline=151ms", changes: the(clock)},

	{given: inServing, set: "serve.scheme=replicate", changes: the(refusal), says: "[serve] has 4"},
	{given: inServing, set: "serve.scheme=parity", changes: the(refusal), says: "[serve] has 3"},
	{given: inBerrut + "serve.k=3 nodes=3", set: "serve.scheme=none", changes: the(scores), keeps: the(model)},
	{given: inServing, set: "serve.k=3", changes: the(refusal), says: "[serve] has 3"},
	{given: inBerrut, set: "serve.stragglers=2", changes: the(refusal), says: "[serve] has 4"},
	{given: inBerrut, set: "serve.errors=1", changes: the(refusal), says: "[serve] has 6"},
	{given: inParity, set: "serve.parity_model=trained.safetensors", changes: the(saved), keeps: the(model)},
	{given: inServing, set: "serve.train_steps=30", changes: the(model)},
	{given: inServing, set: "serve.queries=30", changes: the(traffic, logs), keeps: the(model)},
	{given: inServing, set: "serve.rate=10", changes: the(clock), keeps: the(model, scores)},
	{given: inServing, set: "serve.background=1000", changes: the(traffic), keeps: the(model, scores)},
	{given: inBerrut + "serve.rate=10", set: "serve.window=1ms", changes: the(clock), keeps: the(model)},
	{given: inParity + "faults.straggle=0.3", set: "serve.grace=50ms", changes: the(clock), keeps: the(model)},

	{set: "network.transport=libp2p", changes: the(plan), says: "over libp2p"},
	{set: "network.latency=10ms", changes: the(clock), keeps: results},
	{set: "network.bandwidth=1Mbit", changes: the(clock), keeps: results},

	{given: onCluster, set: "cluster.machines=127.0.0.1:7200", changes: the(plan), says: "127.0.0.1:7200"},
	{given: onCluster, set: "cluster.nodes_per_machine=3,1", changes: the(plan), says: "3 nodes over"},
	{given: onRoster, set: roster(`name="west",id="` + northID + `"`), field: "name", changes: the(plan), says: "site west"},
	{given: onRoster, set: roster(`name="north",id="` + otherID + `"`), field: "id", changes: the(refusal), says: "no entry"},
	{given: onRoster, set: roster(north + `,address="north.invalid:4000"`), field: "address", changes: the(plan),
		says: "at north.invalid:4000"},
	{given: onRoster, set: roster(north + `,nodes=2`), field: "nodes", changes: the(refusal), says: "have 5 nodes"},
	{given: onRoster, set: "cluster.key_file=secret", changes: the(refusal), says: "not a site's key"},
	{given: onRoster, set: "cluster.quorum=3", changes: the(refusal), says: "only 2 sites"},
	{given: onCluster, set: "cluster.secret_file=path.edges", changes: the(refusal), says: "at least 32 characters"},

	{given: inFedAvg, set: "faults.straggle=0.5", changes: the(clock), keeps: results},
	{given: inUncoded, set: "faults.straggle=0.5", changes: the(clock), keeps: the(model)},
	{given: inServing, set: "faults.straggle=0.5", changes: the(clock), keeps: the(model)},
	{given: withLateClients, set: "faults.straggle_delay=70ms", changes: the(clock), keeps: results},
	{given: withLateClients, set: "faults.burst=6", changes: the(clock), keeps: results},
	{given: inServing, set: "faults.corrupt=2", changes: the(scores), keeps: the(model)},
	{given: inServing + "faults.corrupt=2", set: "faults.corrupt_noise=0.01", changes: the(scores), keeps: the(model)},

	{given: withTopK, set: "log.shared=true", changes: the(indices), keeps: results},
	{given: withTopK + "log.shared=true", set: "log.scores=true", changes: the(indices), keeps: results},
	{given: "sharing.strategy=probe", set: "log.checkpoint_every=2", changes: the(calls), says: "rounds [2 4]"},
}
