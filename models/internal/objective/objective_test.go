package objective

import (
	"reflect"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/models/internal/nn"
)

type labels []int

func (l labels) Label(i int) int { return l[i] }

func TestTiesInATwoClassScore(t *testing.T) {
	o := CrossEntropy{Labels: labels{0, 0, 1, 1, 0}}
	score := o.NewScore(2).(*classScore)
	for i, margin := range []float32{0, -1, 0, 2, 0} {
		score.Add(i, []float32{1, 1 + margin})
	}
	// Equal logits predict class 0. Of the six pairs of a positive and a negative, four are won and two are tied.
	want := learning.Details{Top5: 100, Confusion: [][]int{{3, 0}, {1, 1}}, AUC: new(5.0 / 6)}
	if got := score.Details(); !reflect.DeepEqual(got, want) {
		t.Errorf("details %+v, want %+v", got, want)
	}
	if got := score.Metrics()[0]; got.Name != learning.Accuracy || got.Value != 80 {
		t.Errorf("metric %+v, want an accuracy of 80", got)
	}
}

func TestSquaredErrorAddsUpTheExits(t *testing.T) {
	exits := []nn.Exit{
		{Output: []float32{1, 5}, Gradient: make([]float32, 2)},
		{Output: []float32{4, 2}, Gradient: make([]float32, 2)},
	}
	o := SquaredError{Targets: []float32{0, 0, 1, 3}}
	if got, want := o.Loss(exits, []int{1}), (0+4)/2.0+(9+1)/2.0; got != want {
		t.Errorf("loss %v, want %v", got, want)
	}
}
