package federated

import (
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

// rule says how the coordinator turns the clients' mean change Δ into its step, value by value:
//
//	FedAvgM:  m = momentum·m + Δ                                                   step = rate·m
//	FedAdam:  m = momentum·m + (1 − momentum)·Δ;  v = beta2·v + (1 − beta2)·Δ²     step = rate·m/(√v + epsilon)
//
// m starts at 0 and v at epsilon². As in the paper of Reddi et al., there is no correction for that bias.
type rule struct {
	Adam                           bool
	Rate, Momentum, Beta2, Epsilon float64
}

// ruleOf returns the rule of a resolved config, or nil if the step is the mean change itself.
func ruleOf(f configs.Federated) *rule {
	r := &rule{Adam: f.Optimizer == "adam", Rate: *f.LR, Momentum: *f.Momentum, Beta2: f.Beta2, Epsilon: f.Epsilon}
	if r.moments() == 0 && r.Rate == 1 {
		return nil
	}
	return r
}

// moments returns how many model-sized vectors the rule keeps.
func (r *rule) moments() int {
	switch {
	case r.Adam:
		return 2
	case r.Momentum != 0:
		return 1
	}
	return 0
}

func (r *rule) String() string {
	if r.Adam {
		return fmt.Sprintf("FedAdam with lr %v, momentum %v, beta2 %v and epsilon %v", r.Rate, r.Momentum, r.Beta2, r.Epsilon)
	}
	return fmt.Sprintf("FedAvgM with lr %v and momentum %v", r.Rate, r.Momentum)
}

// notes warns of Adam at SGD's rate. A run's own config.toml has that rate, and a user may change only the optimizer.
func (r *rule) notes() []string {
	if !r.Adam || r.Rate < 1 {
		return nil
	}
	return []string{fmt.Sprintf(`under federated.optimizer = "adam", every value may move by about federated.lr = %v `+
		"in a round; the defaults for it are federated.lr = 0.01 and federated.momentum = 0.9", r.Rate)}
}

// optimizer is a rule with its state. The zero optimizer leaves every change as it is.
type optimizer struct {
	rule
	trainable []flat.Span
	// m and v are in the global layout, and empty if the rule has no use for them.
	m, v []float32
}

func newOptimizer(r *rule, layout *flat.Layout) optimizer {
	if r == nil {
		return optimizer{}
	}
	o := optimizer{rule: *r, trainable: layout.Trainable}
	if r.moments() > 0 {
		o.m = make([]float32, layout.Size)
	}
	if r.Adam {
		o.v = slices.Repeat([]float32{float32(r.Epsilon * r.Epsilon)}, layout.Size)
	}
	return o
}

// step replaces a round's mean change by the step to take. Only values in the spans that some client has trained take
// part; the others keep their state for a later round. Statistics keep their mean change: momentum could make a
// variance negative.
func (o *optimizer) step(change []float32, trained []flat.Span) {
	for _, span := range overlap(o.trainable, trained) {
		for i := span.From; i < span.To; i++ {
			change[i] = float32(o.Rate * o.direction(i, float64(change[i])))
		}
	}
}

// direction updates the state of value i by its mean change, and returns its step at the rate 1.
// The conversions round each product before it is added, so that arm64 cannot fuse the two and get other bits.
func (o *optimizer) direction(i int, change float64) float64 {
	switch {
	case o.Adam:
		o.m[i] = float32(float64(o.Momentum*float64(o.m[i])) + float64((1-o.Momentum)*change))
		o.v[i] = float32(float64(o.Beta2*float64(o.v[i])) + float64((1-o.Beta2)*change*change))
		return float64(o.m[i]) / (math.Sqrt(float64(o.v[i])) + o.Epsilon)
	case o.Momentum != 0:
		o.m[i] = float32(float64(o.Momentum*float64(o.m[i])) + change)
		return float64(o.m[i])
	}
	return change
}

// overlap returns what two lists of spans have in common. Each list is in rising order.
func overlap(a, b []flat.Span) (both []flat.Span) {
	for len(a) > 0 && len(b) > 0 {
		common := flat.Span{From: max(a[0].From, b[0].From), To: min(a[0].To, b[0].To)}
		if common.From < common.To {
			both = append(both, common)
		}
		if a[0].To < b[0].To {
			a = a[1:]
		} else {
			b = b[1:]
		}
	}
	return both
}
