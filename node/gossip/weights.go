package gossip

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
)

// Under sharing.weighting = "samples", every message starts with its sender's number of training samples.
// So a node needs to know nothing of a neighbour beforehand, and a new, lost or restarted one needs no repair.
const (
	countSize  = 4 // bytes
	maxSamples = math.MaxUint32
)

// weighting says how much a node's neighbours count for.
type weighting struct {
	bySamples bool
	// known has the samples of those nodes for which this machine need not take a message's word.
	known map[int]int
}

func chooseWeighting(c *configs.Config, site mode.Site, rule chosenStrategy) (weighting, error) {
	w := weighting{bySamples: c.Sharing.Weighting == "samples", known: knownSamples(site)}
	if !w.bySamples {
		return w, nil
	}
	if rule.ignoresWeights {
		culprit, remedy := "the strategy "+c.Sharing.Strategy, "choose another"
		if c.Sharing.Averaging == "participation" {
			culprit, remedy = `sharing.averaging = "participation"`, `use "metropolis"`
		}
		return w, mode.Blame(c, "sharing.weighting", `sharing.weighting = "samples" cannot work with %s, `+
			"which counts all neighbours alike; %s", culprit, remedy)
	}
	for _, id := range site.Local {
		if samples := int64(w.known[id]); samples < 1 || samples > maxSamples {
			return w, mode.Blame(c, "sharing.weighting",
				`sharing.weighting = "samples" needs 1 to %d samples on every node, and node %d has %d`,
				int64(maxSamples), id, samples)
		}
	}
	return w, nil
}

// knownSamples returns the sizes of this machine's nodes, and those of the others as far as it has their data or totals.
func knownSamples(site mode.Site) map[int]int {
	known := map[int]int{}
	if len(site.Data.Train) == 0 { // the user's learners say for themselves what they train on
		for _, id := range site.Local {
			known[id] = site.Model.NewLearner(learning.Assignment{Node: id}).Samples()
		}
		return known
	}
	maps.Copy(known, site.Samples)
	for id, shard := range site.Data.Train {
		known[id] = shard.Len()
	}
	return known
}

// unequalSizes is the ratio of two nodes' sizes from which it is worth saying that they count alike.
const unequalSizes = 10

// notes offers weighting by samples where it would matter, unless the user has chosen.
func (w weighting) notes(c *configs.Config, rule chosenStrategy) []string {
	sizes := slices.Sorted(maps.Values(w.known))
	if w.bySamples || c.IsSet("sharing.weighting") || rule.ignoresWeights || len(sizes) < 2 {
		return nil
	}
	fewest, most := sizes[0], sizes[len(sizes)-1]
	if fewest < 1 || most/unequalSizes < fewest {
		return nil
	}
	return []string{fmt.Sprintf("a node with %d samples counts as much as one with %d; "+
		`set sharing.weighting = "samples" to have every sample count alike`, fewest, most)}
}

// overhead returns the bytes that the weighting adds to a message.
func (w weighting) overhead() int {
	if w.bySamples {
		return countSize
	}
	return 0
}

func (w weighting) appendCount(payload []byte, samples int) []byte {
	if !w.bySamples {
		return payload
	}
	return binary.LittleEndian.AppendUint32(payload, uint32(samples))
}

// cutCount returns the samples that a sender claims, and the rest of its payload. Under uniform weights, all have 1.
func (w weighting) cutCount(sender int, payload []byte) (samples float64, rest []byte, err error) {
	if !w.bySamples {
		return 1, payload, nil
	}
	if len(payload) < countSize {
		return 0, nil, errors.New("it lacks the sender's number of samples")
	}
	claimed := int64(binary.LittleEndian.Uint32(payload))
	if claimed == 0 {
		return 0, nil, errors.New("the sender claims to have no samples")
	}
	if known, ok := w.known[sender]; ok && claimed != int64(known) {
		return 0, nil, fmt.Errorf("the sender claims %d samples, and has %d", claimed, known)
	}
	return float64(claimed), payload[countSize:], nil
}

// weights returns what a node gives to each message that it has received. own is its number of samples n.
//
// On an undirected graph with degrees d, it is Metropolis-Hastings for the sample-weighted mean:
//
//	w_ij = min(1/(d_i + 1), (n_j/n_i)/(d_j + 1))
//
// Then n_i·w_ij = n_j·w_ji, so every link preserves Σ n_i·x_i by itself, whichever others are lost.
//
// Where nodes choose their receivers, a node takes the sample-weighted mean of what it has. The same equation
// then holds in expectation, since the other senders to i are drawn as those to j are.
//
// With every n at 1, these are bit for bit the uniform rules, 1/(1 + max(d_i, d_j)) and the plain mean.
// A graph that brings its own weights takes no account of samples, so the two are refused together.
func (w *wiring) weights(node int, own float64, received []message) []float64 {
	total := own
	for _, m := range received {
		total += m.samples
	}
	weights := make([]float64, len(received))
	for j, m := range received {
		switch w.mixing {
		case plainMean:
			weights[j] = m.samples / total
		case byGraph:
			weights[j] = w.graph.Weight(node, m.from)
		case byDegrees:
			weights[j] = min(1/float64(len(w.to[node])+1), m.samples/own/float64(len(w.to[m.from])+1))
		}
	}
	return weights
}
