package sharing_test

import (
	"math/rand/v2"
	"testing"

	"github.com/starling-learn/starling/sharing"
)

func TestAPayloadIsItsValuesItsIndicesAndAShortHeader(t *testing.T) {
	const length, mostHeader = 4000, 12
	r := rand.New(rand.NewPCG(1, 2))
	x := make([]float32, length)
	for i := range x {
		x[i] = r.Float32()
	}
	for _, name := range sharing.Names() {
		values := 0
		setup := sharing.Setup{
			Initial: make([]float32, length), Tensors: []sharing.Tensor{{Name: "x", Shape: []int{length}, Size: length}},
			Observer: func(indices []int32, _ []float32) { values = len(indices) },
		}
		definition, _ := sharing.BuiltIn(name)
		plan, err := definition.Prepare(setup)
		if err != nil {
			t.Fatal(err)
		}
		if !plan.ChoosesIndices {
			continue
		}
		strategy, err := plan.New(setup)
		if err != nil {
			t.Fatal(err)
		}
		payload, err := strategy.Share(nil, 0, x)
		header := len(payload) - 4*values
		if plan.IndexBytes != nil {
			header -= plan.IndexBytes(payload)
		}
		if err != nil || header < 0 || header > mostHeader {
			t.Errorf("%s: of %d bytes, %d are neither the %d values nor indices; %v", name, len(payload), header, values, err)
		}
	}
}
