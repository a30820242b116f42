package federated

import (
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

// claim is a client's reply, in which all parameters change by one value and all statistics by another.
type claim struct {
	from                   int
	samples                uint32
	parameters, statistics float32
}

func TestTheFilterBoundsAllThatAClientClaims(t *testing.T) {
	spec := nodetest.Spec{Name: "resnet8", Input: [3]int{1, 8, 8}, Classes: 3, Width: 0.25}
	for name, c := range map[string]struct {
		claims              []claim
		parameter, variance float32 // both start at 1
	}{
		"a far change counts as the median": {[]claim{{0, 1, 1, 0}, {1, 1, 2, 0}, {2, 1, 1e30, 0}}, 1 + (1+2+2)/3.0, 1},
		"so do far statistics":              {[]claim{{0, 1, 0, 1}, {1, 1, 0, 2}, {2, 1, 0, 1e30}}, 1, 1 + (1+2+2)/3.0},
		"samples are cut":                   {[]claim{{0, 10, 1, 0}, {1, 10, 2, 0}, {2, 4e9, 3, 0}}, 1 + (1+2+3*3)/5.0, 1},
		"a variance stays at 0":             {[]claim{{0, 1, 0, -2}, {1, 1, 0, -2}, {2, 1, 0, -2}}, 1, 0},
		"two changes are one vote":          {[]claim{{0, 1, 1, 0}, {1, 1, 9, 0}, {1, 1, 9, 0}}, 1, 1},
	} {
		s := setting{Spec: spec, Sizes: []int{1, 1, 1}, Batch: 1, Keep: 1}
		hub := s.start(t, 1, memory.New(4)).coordinator
		hub.Robust = &aggregate.Robust{Name: "filter", Tolerance: 1.5}
		hub.addScreening()
		layout := hub.Model.Layout()
		copy(hub.params, slices.Repeat([]float32{1}, layout.Size))
		var replies []role.Reply
		for _, claimed := range c.claims {
			change := slices.Repeat([]float32{claimed.parameters}, layout.Size)
			for _, span := range layout.Statistics {
				copy(change[span.From:], slices.Repeat([]float32{claimed.statistics}, span.To-span.From))
			}
			f := newResult(0, report{Kind: train, Samples: claimed.samples}, 0)
			f.Payload = sparse.Append(f.Payload, change, sparse.All(nil, layout.Size))
			replies = append(replies, role.Reply{From: claimed.from, Frame: f})
		}
		if err := hub.screened(hub.aggregate, 0, replies, new(runlog.Metrics)); err != nil {
			t.Fatal(err)
		}
		parameter, variance := hub.params[0], hub.params[layout.Statistics[0].To-1]
		if !(math.Abs(float64(parameter-c.parameter))+math.Abs(float64(variance-c.variance)) < 1e-5) {
			t.Errorf("%s: got %v and %v, want %v and %v", name, parameter, variance, c.parameter, c.variance)
		}
	}
}
