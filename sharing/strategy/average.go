package strategy

import (
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/sharing"
)

// averageSparse sets merged to c averaged, index by index, with the entries that the
// neighbours sent. senders is scratch space as long as c.
func averageSparse(merged, c, senders []float32, entries []sparse.Vector, received []sharing.Message, averaging string) {
	copy(merged, c)
	if averaging != "participation" {
		for j, v := range entries {
			weight := float32(received[j].Weight)
			for i, index := range v.Indices {
				merged[index] += float32(weight * (v.Values[i] - c[index]))
			}
		}
		return
	}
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
