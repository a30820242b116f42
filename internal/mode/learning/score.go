package learning

import (
	"github.com/starling-learn/starling/node"
)

// The metrics that have their own fields in the logs.
const (
	Loss     = "loss"
	Accuracy = "accuracy"
)

// Score is what one call of a learner measured.
type Score []node.Metric

// Value returns a metric's value, or nil if there is none of that name.
func (s Score) Value(name string) *float64 {
	for _, m := range s {
		if m.Name == name {
			return &m.Value
		}
	}
	return nil
}

// Others adds to a map the metrics that have no field of their own, under a prefix, and returns it.
// The map stays nil if there are none.
func (s Score) Others(values map[string]float64, prefix string) map[string]float64 {
	for _, m := range s {
		if m.Name == Loss || m.Name == Accuracy && prefix == "" {
			continue
		}
		if values == nil {
			values = map[string]float64{}
		}
		values[prefix+m.Name] = m.Value
	}
	return values
}

// Pool returns each metric's weighted mean over the scores that have it, in order of first appearance.
func Pool(scores []Score) (pooled Score) {
	places := map[string]int{}
	for _, score := range scores {
		for _, m := range score {
			if _, seen := places[m.Name]; !seen {
				places[m.Name] = len(pooled)
				pooled = append(pooled, node.Metric{Name: m.Name})
			}
			sum := &pooled[places[m.Name]]
			sum.Value += float64(m.Weight * m.Value) // the conversion keeps the two from being fused
			sum.Weight += m.Weight
		}
	}
	for i := range pooled {
		pooled[i].Value /= pooled[i].Weight
	}
	return pooled
}
