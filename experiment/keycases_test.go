package experiment_test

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

// keyCases has at least one case for each key, in the order of configs.Config.
// A key that several modes read has a case in each, since each may forget it.
var keyCases = []keyCase{
	{set: "mode=fedavg", changes: the(model, traffic)},
	{set: "nodes=5", changes: the(workers, model), says: "5"},
	{set: "rounds=5", changes: the(model, traffic)},
	{set: "seed=2", changes: the(model), keeps: the(traffic)},
	{given: "data.seed=1 model.init=trained.safetensors", set: "seed=2", changes: the(model)},
	{given: inFedAvg + "data.seed=1", set: "seed=2", changes: the(model)},
	{given: inUncoded, set: "seed=2", changes: the(model)},
	{given: inServing, set: "seed=2", changes: the(model)},

	{set: "data.name=fashion-mnist", changes: the(header), says: "Trouser", keeps: the(model)},
	{given: "data.path=", set: "data.name=mnist", changes: the(refusal), says: "data get mnist"},
	{given: "data.path= data.name=mnist", set: "data.name=kmnist", changes: the(refusal), says: "data get kmnist"},
	{given: "data.path= data.name=mnist", set: "data.name=cifar10", changes: the(refusal), says: "data get cifar10"},
	{set: "data.path=few-images", changes: the(model)},
	{given: onTable, set: "data.test_path=other.csv", changes: the(plan, logs), says: "120 training and 30 test"},
	{given: onTable, set: "data.test_fraction=0.5", changes: the(plan, model), says: "60 training and 60 test"},
	{given: onRules2 + onTable, set: "data.task=regression", changes: the(model, traffic, scores)},
	{given: onRules2 + onTable + inFedAvg, set: "data.task=regression", changes: the(model, traffic, scores)},
	{given: onRules2 + onTable + inUncoded, set: "data.task=regression", changes: the(model, traffic, scores)},
	{set: "data.mean=0.2", changes: the(model)},
	{set: "data.std=0.2", changes: the(model)},
	{given: withTargets, set: "data.target_mean=5", changes: the(model), keeps: the(traffic)},
	{given: withTargets, set: "data.target_std=3", changes: the(model), keeps: the(traffic)},
	{given: onTable, set: "data.label=grade", changes: the(model)},
	{given: onTable, set: "data.classes=2,1,0", changes: the(model), keeps: the(traffic)},
	{given: onRules2 + onTable, set: "data.relabel=2=1", changes: the(model, traffic)},
	{given: onTable + "data.partition=natural data.user=grade nodes=2", set: "data.user=y", changes: the(model)},
	{given: onTable, set: "data.ignore=site,ward,y", changes: the(model, traffic)},
	{given: onTable, set: "data.categorical=grade", changes: the(model, traffic)},
	{given: onGaps, set: "data.missing=mean", changes: the(refusal)},
	{given: onGaps + "data.missing=mean", set: "data.missing=drop", changes: the(model)},
	{given: onTable, set: "data.decimal=comma", changes: the(refusal)},
	{given: onTable + "data.decimal=comma", set: "data.decimal=point", changes: the(refusal)},
	{given: onTable, set: "data.encoding=utf-16le", changes: the(refusal), says: "only one column"},
	{given: onRules2 + onTable + "data.path=book.xlsx", set: "data.sheet=short", changes: the(plan, model), says: "24 training"},
	{given: onRules2, set: "data.resize=4", changes: the(model, traffic)},
	{given: onArrays, set: "data.layout=channels-last", changes: the(plan, model), says: "4×2×4"},
	{given: onArrays + "data.layout=channels-last", set: "data.layout=channels-first", changes: the(plan, model), says: "2×4×4"},
	{given: onRules2 + onSites + "data.mean= data.std=", set: "data.agree=true", changes: the(refusal)},
	{given: onTable, set: "data.rules=2", changes: the(model), keeps: the(traffic)},
	{set: "data.partition=contiguous", changes: the(model)},
	{set: "data.partition=local", changes: the(refusal), says: "{node}"},
	{given: "data.partition=shards", set: "data.shards=1", changes: the(model)},
	{given: "data.partition=dirichlet", set: "data.alpha=5", changes: the(model)},
	{set: "data.seed=2", changes: the(model)},

	{set: "model.name=linear", changes: the(model, traffic)},
	{set: "model.hidden=5,3", changes: the(model, traffic)},
	{given: withLayers, set: `model.layers=[{type="dense",out=2}]`, field: "type", changes: the(model)},
	{given: withLayers, set: `model.layers=[{type="conv",out=3}]`, field: "out", changes: the(model)},
	{given: withLayers, set: `model.layers=[{type="conv",out=2,size=2}]`, field: "size", changes: the(model)},
	{given: withLayers, set: `model.layers=[{type="conv",out=2,stride=2}]`, field: "stride", changes: the(model)},
	{given: withLayers, set: `model.layers=[{type="conv",out=2,padding=1}]`, field: "padding", changes: the(model)},
	{given: withLayers + `model.layers=[{type="conv",out=2},{type="norm",groups=1}]`,
		set: `model.layers=[{type="conv",out=2},{type="norm",groups=2}]`, field: "groups", changes: the(model)},
	{given: withLayers + `model.layers=[{type="dropout",rate=0.2}]`,
		set: `model.layers=[{type="dropout",rate=0.5}]`, field: "rate", changes: the(model)},
	{given: withResNet, set: "model.width=0.125", changes: the(model, traffic)},
	{given: withResNet, set: "model.exits=1", changes: the(model, traffic)},
	{given: withResNet, set: "model.running_stats=false", changes: the(model, traffic)},
	{set: "model.init=trained.safetensors", changes: the(model), keeps: the(traffic)},
	{given: inFedAvg, set: "model.init=trained.safetensors", changes: the(model)},
	{given: inUncoded, set: "model.init=trained.safetensors", changes: the(model)},
	{given: inServing, set: "model.init=trained.safetensors", changes: the(model)},

	{set: "train.optimizer=adam", changes: the(model)},
	{set: "train.lr=0.2", changes: the(model)},
	{set: "train.lr_steps=1,3", changes: the(model)},
	{given: "train.lr_steps=1,3", set: "train.lr_decay=0.5", changes: the(model)},
	{set: "train.momentum=0.5", changes: the(model)},
	{set: "train.weight_decay=0.01", changes: the(model)},
	{given: "train.optimizer=adam", set: "train.weight_decay=0.01", changes: the(model)},
	{set: "train.batch=5", changes: the(model)},
	{set: "train.steps=3", changes: the(model)},
	{set: "train.epochs=1", changes: the(model)},
	{set: "train.shuffle=false", changes: the(model)},
	{given: "train.momentum=0.5", set: "train.reset_optimizer=true", changes: the(model)},
	{given: onRules2, set: "train.class_weights=balanced", changes: the(model), keeps: the(traffic)},
	{given: onRules2, set: "train.class_weights=1,2,3,4", changes: the(model), keeps: the(traffic)},
	{given: onRules2 + inFedAvg, set: "train.class_weights=balanced", changes: the(model)},
	{given: onRules2 + inUncoded, set: "train.class_weights=balanced", changes: the(model)},
	{given: inFedAvg, set: "train.optimizer=adam", changes: the(model)},
	{given: inFedAvg, set: "train.lr_steps=1,3", changes: the(model)},
	{given: inFedAvg, set: "train.momentum=0.5", changes: the(model)},
	{given: inFedAvg, set: "train.weight_decay=0.01", changes: the(model)},
	{given: inFedAvg, set: "train.epochs=1", changes: the(model)},
	{given: inUncoded, set: "train.batch=5", changes: the(model)},

	{set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{given: inFedAvg, set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{given: inUncoded, set: "eval.every=1", changes: the(logs), keeps: the(model, scores)},
	{set: "eval.samples=7", changes: the(logs, scores), keeps: the(model)},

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

	{set: "sharing.strategy=topk", changes: the(model, traffic)},
	{given: "graph.kind=star", set: "sharing.averaging=participation", changes: the(model), keeps: the(traffic)},
	{given: withTopK, set: "sharing.averaging=participation", changes: the(model)},
	{given: withWavelet, set: "sharing.averaging=participation", changes: the(model)},
	{given: "sharing.strategy=random", set: "sharing.averaging=participation", changes: the(model)},
	{given: onRules2 + onSites, set: "sharing.weighting=samples", changes: the(model)},
	{given: onRules2 + onSites + withTopK, set: "sharing.weighting=samples", changes: the(model)},
	{given: withTopK, set: "sharing.alpha=0.3", changes: the(model, traffic)},
	{given: withWavelet, set: "sharing.alpha=0.3", changes: the(model, traffic)},
	{given: "sharing.strategy=lowerbound", set: "sharing.alpha=0.3", changes: the(model, traffic)},
	{given: "sharing.strategy=random", set: "sharing.alpha=0.3", changes: the(model, traffic)},
	{given: "sharing.strategy=choco", set: "sharing.alpha=0.3", changes: the(model, traffic)},
	{given: "sharing.strategy=jwins", set: "sharing.alphas=0.05,0.35", changes: the(model, traffic)},
	{given: withTopK, set: "sharing.accumulate=none", changes: the(model)},
	{given: withTopK, set: "sharing.accumulate=training", changes: the(model)},
	{given: withWavelet, set: "sharing.accumulate=none", changes: the(model)},
	{given: withTopK, set: "sharing.select=magnitude", changes: the(model)},
	{given: withWavelet, set: "sharing.select=magnitude", changes: the(model)},
	{given: "sharing.strategy=lowerbound", set: "sharing.lower_bound=0.9", changes: the(model)},
	{given: withWavelet, set: "sharing.lower_bound=0.9", changes: the(model)},
	{given: withTopK, set: "sharing.full_above=0.05", changes: the(model, traffic)},
	{given: "sharing.strategy=jwins", set: "sharing.full_above=0.12", changes: the(model, traffic)},
	{given: withWavelet, set: "sharing.wavelet=db2", changes: the(model)},
	{given: withWavelet, set: "sharing.wavelet=db4", changes: the(model)},
	{given: withWavelet, set: "sharing.wavelet=sym2", changes: the(model)},
	{given: withWavelet, set: "sharing.wavelet=sym4", changes: the(model)},
	{given: "sharing.strategy=jwins", set: "sharing.wavelet=haar", changes: the(model)},
	{given: withWavelet, set: "sharing.level=2", changes: the(model)},
	{given: "sharing.strategy=jwins", set: "sharing.level=2", changes: the(model)},
	{given: "sharing.strategy=choco", set: "sharing.gamma=0.2", changes: the(model)},
	{given: withDelta, set: "sharing.step=1", changes: the(model, traffic)},
	{given: withDelta, set: "sharing.dead_zone=0.4", changes: the(model, traffic)},
	{given: withDelta, set: "sharing.shrink=0.3", changes: the(model)},
	{given: withDelta, set: "sharing.gain=1.4", changes: the(model)},
	{given: "sharing.strategy=probe", set: "sharing.options={depth=3}", changes: the(calls), says: "depth:3"},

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
