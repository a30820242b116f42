package experiment_test

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"testing"
)

// The tests here work out what a run must report from other things than the code that reports it.

func TestTheSummaryHasTheMeanAndTheLeastAccuracy(t *testing.T) {
	enterWorkbench(t)
	s := summaryIn(t, complete(t, configOf(t, "data.partition=shards")))
	var accuracies []float64
	mean := 0.0
	for _, node := range s.Nodes {
		accuracies = append(accuracies, *node.Accuracy)
		mean += *node.Accuracy / float64(len(s.Nodes))
	}
	if slices.Min(accuracies) == slices.Max(accuracies) {
		t.Fatalf("the nodes must differ for this test to tell anything: %v", accuracies)
	}
	if *s.AccuracyMin != slices.Min(accuracies) || math.Abs(*s.AccuracyMean-mean) > 1e-9 {
		t.Errorf("the nodes have %v, and the summary a mean of %v and a least of %v",
			accuracies, *s.AccuracyMean, *s.AccuracyMin)
	}
}

func TestClientsScoresAreWeightedByTheirSamples(t *testing.T) {
	enterWorkbench(t)
	s := summaryIn(t, complete(t, configOf(t, inFedAvg+onSites)))
	// Every site holds out the same share of its rows.
	var weighted, plain, rows float64
	for id, node := range s.Nodes {
		weighted += *node.Accuracy * float64(siteRows[id])
		rows += float64(siteRows[id])
		plain += *node.Accuracy / float64(len(s.Nodes))
	}
	want := weighted / rows
	if math.Abs(want-plain) < 0.1 {
		t.Fatalf("the weights must matter for this test to tell anything: %v with them, and %v without", want, plain)
	}
	if math.Abs(*s.AccuracyMean-want) > 1e-4 {
		t.Errorf("the accuracy is %v, want %v", *s.AccuracyMean, want)
	}
}

func TestTheBestModelIsThatOfTheBestRound(t *testing.T) {
	enterWorkbench(t)
	const unsteady = inFedAvg + "rounds=10 eval.every=1 train.lr=0.5 data.partition=shards federated.sample_rate=0.25 "
	coordinator := filepath.Join(complete(t, configOf(t, unsteady)), "nodes", "coordinator")
	lines := metricsIn(t, filepath.Join(coordinator, "metrics.jsonl"))
	best := lines[0]
	for _, line := range lines {
		if line.Accuracy > best.Accuracy {
			best = line
		}
	}
	if best.Round == 1 || best.Round == len(lines) {
		t.Fatalf("the best round must be neither the first nor the last for this test to tell anything: %d", best.Round)
	}
	shorter := complete(t, configOf(t, fmt.Sprint(unsteady, "rounds=", best.Round)))
	want := tensorsIn(t, filepath.Join(shorter, "nodes", "coordinator", "model.safetensors"))
	if tensorsIn(t, filepath.Join(coordinator, "best.safetensors")) != want {
		t.Errorf("best.safetensors is not the model of round %d", best.Round)
	}
}

func TestEmulatedLinksTakeTheirTime(t *testing.T) {
	enterWorkbench(t)
	s := summaryIn(t, complete(t, configOf(t, "nodes=2 rounds=5 network.latency=30ms network.bandwidth=100kbit")))
	// In each round, a node's one frame goes through its uplink, and then takes the latency to arrive.
	want := 8*float64(s.Nodes[0].BytesSent)/100_000 + 5*0.030
	if math.Abs(s.Seconds-want) > 1e-5 {
		t.Errorf("the run took %v s on the fake clock, want %v s", s.Seconds, want)
	}
}
