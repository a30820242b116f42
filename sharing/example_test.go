package sharing_test

import (
	"encoding/binary"
	"fmt"
	"log"
	"math"
	"slices"

	"github.com/starling-learn/starling/sharing"
)

// firstOnly averages the first parameter and nothing else.
type firstOnly struct{ sharing.Stateless }

func (firstOnly) Share(dst []byte, _ int, x []float32) ([]byte, error) {
	return binary.Append(dst, binary.LittleEndian, x[0])
}

func (firstOnly) Merge(_ int, x []float32, received []sharing.Message) error {
	var pull float32
	for _, m := range received {
		var theirs float32
		if _, err := binary.Decode(m.Payload, binary.LittleEndian, &theirs); err != nil {
			return m.Reject("too short")
		}
		if math.IsNaN(float64(theirs)) || math.IsInf(float64(theirs), 0) {
			return m.Reject("not a finite number")
		}
		pull += float32(m.Weight) * (theirs - x[0])
	}
	x[0] += pull
	return nil
}

func Example() {
	var strategy sharing.Strategy = firstOnly{}
	payload, _ := strategy.Share(nil, 0, []float32{4, 4})
	x := []float32{0, 0}
	err := strategy.Merge(0, x, []sharing.Message{{From: 1, Weight: 0.25, Payload: payload}})
	fmt.Println(x, err)
	// Output: [1 0] <nil>
}

func ExampleBuiltIn() {
	topk, err := sharing.BuiltIn("topk")
	if err != nil {
		log.Fatal(err)
	}
	setup := sharing.Setup{Initial: make([]float32, 4), Options: map[string]any{"alpha": 0.5}}
	plan, err := topk.Prepare(setup)
	if err != nil {
		log.Fatal(err)
	}
	sender, _ := plan.New(setup)
	setup.Node = 1
	receiver, _ := plan.New(setup)

	payload, _ := sender.Share(nil, 0, []float32{1, -8, 2, 6})
	x := make([]float32, 4)
	_, _ = receiver.Share(nil, 0, x)
	err = receiver.Merge(0, x, []sharing.Message{{From: 0, Weight: 0.5, Payload: payload}})
	fmt.Println(x, err)
	// Output: [0 -4 0 3] <nil>
}

// damped trusts its neighbours less than the graph says.
type damped struct {
	sharing.Strategy
	trust float64
}

func (d damped) Merge(round int, x []float32, received []sharing.Message) error {
	received = slices.Clone(received)
	for i := range received {
		received[i].Weight *= d.trust
	}
	return d.Strategy.Merge(round, x, received)
}

func ExampleDefinition_Wrap() {
	delta, err := sharing.BuiltIn("delta")
	if err != nil {
		log.Fatal(err)
	}
	mine := delta.Wrap("damped", func(inner sharing.Strategy, s sharing.Setup) (sharing.Strategy, error) {
		return damped{inner, s.Options["trust"].(float64)}, nil
	})
	mine.Keys = append(mine.Keys, sharing.Key{Name: "trust", Default: 0.5, Range: "(0,1]"})

	// A run does the rest, given mine in experiment.Options.Definitions.
	setup := sharing.Setup{Initial: make([]float32, 4)}
	plan, err := mine.Prepare(setup)
	if err != nil {
		log.Fatal(err)
	}
	strategy, _ := plan.New(setup)
	_, catchesUp := strategy.(sharing.Resynchroniser)
	fmt.Println(plan.NeedsFixedGraph, catchesUp)
	// Output: true true
}
