package experiment_test

import "testing"

// pinnedRuns cover each mode, strategy and changing graph. The cases of the keys are pinned too.
var pinnedRuns = map[string]string{
	"full":       "",
	"topk":       "sharing.strategy=topk",
	"lowerbound": "sharing.strategy=lowerbound sharing.lower_bound=0.5",
	"wavelet":    "sharing.strategy=wavelet sharing.lower_bound=0.5",
	"jwins":      "sharing.strategy=jwins",
	"random":     "sharing.strategy=random",
	"choco":      "sharing.strategy=choco",
	"delta":      "sharing.strategy=delta",
	"delta-max":  "sharing.strategy=delta sharing.step=8 sharing.dead_zone=0.3 sharing.shrink=0.2 sharing.gain=1.3",

	"dynamic":        "nodes=8 graph.kind=dynamic",
	"dynamic-jwins":  "nodes=8 graph.kind=dynamic sharing.strategy=jwins",
	"epidemic":       "nodes=8 graph.kind=epidemic graph.degree=2",
	"epidemic-topk":  "nodes=8 graph.kind=epidemic graph.degree=2 sharing.strategy=topk",
	"gossip-dropout": `model.name=custom model.layers=[{type="dense",out=6},{type="dropout",rate=0.5}]`,
	"gossip-resnet":  withResNet + "sharing.strategy=topk",
	"gossip-sites":   onSites,

	"fedavg":         inFedAvg + "data.partition=dirichlet",
	"fedavg-sampled": inFedAvg + "nodes=8 federated.sample_rate=0.4 train.momentum=0.5",
	"fedavg-sparse":  inFedAvg + "federated.keep=0.1 federated.error_feedback=true data.partition=dirichlet",
	"fedavg-dropout": inFedAvg + `model.name=custom model.layers=[{type="dense",out=6},{type="dropout",rate=0.5}]`,
	"fedavg-resnet":  inFedAvg + withResNet,
	"fedavg-sites":   inFedAvg + onSites,

	"scalefl":         inScaleFL,
	"scalefl-sampled": inScaleFL + "federated.sample_rate=0.7 federated.local_validation=0.3",

	// With a code, the bits depend on which workers answer first.
	"coded-train": inUncoded,

	"serve-none":   inServing,
	"serve-berrut": inServing + "serve.scheme=berrut serve.stragglers=0 serve.k=3 nodes=3",
}

// pinnedServices have a spare worker, so timing decides their traffic and answers, but not their models.
var pinnedServices = map[string]string{
	"serve-replicate": inServing + "serve.scheme=replicate nodes=4",
	"serve-parity":    inServing + "serve.scheme=parity nodes=3",
}

func TestRunsGiveThePinnedBits(t *testing.T) {
	pins := openPins(t)
	enterWorkbench(t)
	expect := func(runs map[string]string, aspects ...aspect) {
		for name, assignments := range runs {
			t.Run(name, func(t *testing.T) {
				out := complete(t, configOf(t, pinnedRules+assignments))
				pins.expectTiny(t, assignments, observeFolder(t, out), aspects)
			})
		}
	}
	expect(pinnedRuns, results...)
	expect(pinnedServices, model, saved)
}
