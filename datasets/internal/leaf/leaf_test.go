package leaf

import (
	"strings"
	"testing"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

func FuzzLEAF(f *testing.F) {
	f.Add(`{"users":["u","v"],"user_data":{"u":{"x":[[1,2],[3,4]],"y":[0,1]},"v":{"y":[1.0],"x":[[5, 6]]}}}`)
	f.Fuzz(func(t *testing.T, content string) {
		s := new(raw.Samples)
		if err := eachUser(strings.NewReader(content), numbersInto(s, raw.Request{})); err != nil {
			return
		}
		if len(s.Floats) != s.Len()*s.Width() || len(s.Users.Codes) != s.Len() {
			t.Errorf("%d samples of %d values gave %d floats and %d users", s.Len(), s.Width(), len(s.Floats), len(s.Users.Codes))
		}
	})
}
