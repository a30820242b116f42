package sharing

import (
	"math"

	"github.com/starling-learn/starling/internal/numeric/sparse"
)

// This file has what several built-in strategies use to choose entries and to average them.

var (
	// alphaKey is the share of the entries that a message carries.
	alphaKey = Key{Name: "alpha", Default: 0.1, Range: "(0,1]"}
	// averagingKey chooses between the graph's weights and the plain mean of those who sent an entry.
	averagingKey = Key{Name: "averaging", Default: "metropolis", Choices: []string{"metropolis", "participation"}}
)

// takesPlainMean reports whether averagingKey asks for the plain mean.
func takesPlainMean(s Setup) bool { return s.text(averagingKey) == "participation" }

// portion returns share·n, rounded half to even, from 1 to n.
func portion(share float64, n int) int {
	return min(n, max(1, int(math.RoundToEven(share*float64(n)))))
}

// weighEntries sets merged to own, with each entry moved towards every neighbour that sent it by that
// neighbour's weight. That is the usual average, with the node's own value in place of those not sent.
//
// Inlined into a large Merge, its loop runs short of registers and slows down.
//
//go:noinline
func weighEntries(merged, own []float32, entries []sparse.Vector, received []Message) {
	copy(merged, own)
	for j, v := range entries {
		weight := float32(received[j].Weight)
		for i, index := range v.Indices {
			// The conversion keeps the product from being fused, so every processor gives the same bits.
			merged[index] += float32(weight * (v.Values[i] - own[index]))
		}
	}
}

// meanOfEntries sets each entry of merged to the plain mean of own's and of those that were sent for
// it. senders is scratch space as long as own.
func meanOfEntries(merged, own, senders []float32, entries []sparse.Vector) {
	copy(merged, own)
	clear(senders)
	for _, v := range entries {
		for i, index := range v.Indices {
			merged[index] += v.Values[i]
			senders[index]++
		}
	}
	for index, n := range senders {
		merged[index] /= n + 1
	}
}
