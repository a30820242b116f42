package federated

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

func TestNamedMetricsComeBackAndNoPartOfThemIsTaken(t *testing.T) {
	score := learning.Score{{Name: "train_f1", Value: 0.25, Weight: 3}, {Name: "<é>", Value: -1, Weight: 1}}
	payload := newNamedResult(0, report{Kind: train, Samples: 7}, score, 0).Payload
	got, err := parseResult(append(slices.Clone(payload), "change"...))
	if want := (result{samples: 7, score: score, rest: []byte("change")}); err != nil || !reflect.DeepEqual(got, want) || kindOf(payload) != train {
		t.Errorf("it gives %+v, %v", got, err)
	}
	for length := range payload {
		if _, err := parseResult(payload[:length]); err == nil {
			t.Errorf("the first %d bytes were accepted", length)
		}
	}
}

func TestACornerHasTheIndicesThatAreSmallInEveryDimension(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		var whole, part []int
		size := 1
		for range r.IntN(5) {
			n := 1 + r.IntN(4)
			whole = append(whole, n)
			part = append(part, 1+r.IntN(n))
			size *= n
		}
		outside := func(i int) bool {
			for d, n := range slices.Backward(whole) {
				if i%n >= part[d] {
					return true
				}
				i /= n
			}
			return false
		}
		var got []int
		for _, s := range corner(nil, 0, size, whole, part) {
			got = append(got, flat.Indices(s.To)[s.From:]...)
		}
		if want := slices.DeleteFunc(flat.Indices(size), outside); !slices.Equal(got, want) {
			t.Fatalf("%v of %v is %v, not %v", part, whole, got, want)
		}
	}
}
