package sharing_test

import (
	"encoding/binary"
	"fmt"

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
