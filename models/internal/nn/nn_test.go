package nn_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/softmax"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

var grey = [3]int{1, 28, 28}

func architecture(t testing.TB, spec nn.Spec) *nn.Architecture {
	t.Helper()
	a, err := nn.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestBadSpecsAreRefused(t *testing.T) {
	for want, spec := range map[string]nn.Spec{
		`did you mean "lenet"`:  {Name: "LeNet", Input: grey, Classes: 10},
		"too small":             {Name: "cnn", Input: [3]int{20, 1, 1}, Classes: 10},
		"at least 2 classes":    {Name: "linear", Input: grey, Classes: 1},
		"each at least 1":       {Name: "mlp", Input: grey, Classes: 10, Hidden: []int{0}},
		"over the limit":        {Name: "mlp", Input: grey, Classes: 10, Hidden: []int{12_000, 12_000}},
		"512 MiB":               {Name: "mlp", Input: grey, Classes: 10, Hidden: []int{math.MaxInt, math.MaxInt}},
		"6n+2":                  {Name: "resnet50x", Input: grey, Classes: 10},
		"width of 0.01":         {Name: "resnet8", Input: grey, Classes: 10, Width: 0.01},
		"from 1 to 3, in risin": {Name: "resnet8", Input: grey, Classes: 10, Exits: []int{2, 2}},
		"out of range":          {Name: "linear", Input: [3]int{1 << 20, 1 << 20, 1}, Classes: 10},
	} {
		if _, err := nn.New(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: error %v, want %q", spec, err, want)
		}
	}
}

func TestInitFollowsPyTorchsDistributions(t *testing.T) {
	a := architecture(t, nn.Spec{Name: "lenet", Input: grey, Classes: 10})
	params := a.Init(1)
	if !slices.Equal(params, a.Init(1)) || slices.Equal(params, a.Init(2)) {
		t.Error("the model does not follow the seed")
	}
	for _, tensor := range a.Tensors {
		values := tensor.Of(params)
		low, high := float64(slices.Min(values)), float64(slices.Max(values))
		switch tensor.Name {
		case "conv2.weight":
			bound := 1 / math.Sqrt(32*5*5)
			if low < -bound || low > -0.99*bound || high > bound || high < 0.99*bound {
				t.Errorf("%s spans %v to %v, want ±%v", tensor.Name, low, high, bound)
			}
		case "gn1.weight":
			if low != 1 || high != 1 {
				t.Errorf("%s spans %v to %v", tensor.Name, low, high)
			}
		}
	}
}

// No batch size divides 67, and a trainer's history must not show in its results.
func TestEvaluationEqualsOneSampleAtATime(t *testing.T) {
	a := architecture(t, nn.Spec{Name: "cnn", Input: [3]int{1, 9, 9}, Classes: 7})
	params := golden.Params(a.Layout)
	data := labelled{golden.Samples{Channels: a.Spec.Input[0], Classes: a.Spec.Classes}}
	var trainer nn.Trainer
	var want struct{ Accuracy, Top5, Loss float64 }
	for i := range 67 {
		z, err := new(nn.Trainer).Predict(a, params, 1, nn.Rows(data, []int{i}))
		if err != nil {
			t.Fatal(err)
		}
		label := data.Label(i)
		sum := 0.0
		for _, v := range z {
			sum += math.Exp(float64(v))
		}
		want.Loss += (math.Log(sum) - float64(z[label])) / 67
		if z[label] == slices.Max(z) {
			want.Accuracy += 100.0 / 67
		}
		if z[label] >= slices.Sorted(slices.Values(z))[2] {
			want.Top5 += 100.0 / 67
		}
	}
	all := nn.Batch{Data: data, Objective: &objective.CrossEntropy{Labels: data}, Indices: batchOf(0, 67)}
	score, err := trainer.Evaluate(t.Context(), a, params, all)
	if err != nil {
		t.Fatal(err)
	}
	metrics := score.Metrics()
	top5 := score.(interface{ Details() learning.Details }).Details().Top5
	off := math.Abs(metrics[0].Value-want.Accuracy) + math.Abs(metrics[1].Value-want.Loss) + math.Abs(top5-want.Top5)
	if want.Accuracy == 0 || !(off <= 1e-9) {
		t.Errorf("metrics %+v and top-5 %v, want %+v", metrics, top5, want)
	}
}

// labelled goes through the classes in turn. The golden labels would all be 0 with seven classes.
type labelled struct{ golden.Samples }

func (l labelled) Label(i int) int { return i % l.Classes }

func TestSoftmaxOfLargeLogits(t *testing.T) {
	p := make([]float64, 3)
	if total := softmax.Of(p, []float32{1200, 0, -1200}, 1); total != 1200 || !slices.Equal(p, []float64{1, 0, 0}) {
		t.Errorf("softmax %v, log normaliser %v", p, total)
	}
}

func TestCustomLayerErrorsNameTheLayer(t *testing.T) {
	conv := nn.Layer{Type: "conv", Out: 6, Size: 20}
	for want, layers := range map[string][]nn.Layer{
		"layer 2 (conv): an input of 1×28×28 is too small: a layer that gets 6×9×9": {conv, conv},
		"layer 2 (pool): it needs an image":                                         {{Type: "dense", Out: 5}, {Type: "pool"}},
		"layer 2 (norm): 6 channels cannot be divided into 4":                       {conv, {Type: "norm", Groups: 4}},
		"layer 1 (dense): it needs `out`":                                           {{Type: "dense"}},
		"layer 1 (relu): it has a setting":                                          {{Type: "relu", Out: 3}},
		`did you mean "dropout"`:                                                    {{Type: "dropuot"}},
	} {
		_, err := nn.New(nn.Spec{Name: "custom", Input: grey, Classes: 10, Layers: layers})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestDropoutsGradientMatchesFiniteDifferences(t *testing.T) {
	layers := []nn.Layer{{Type: "dense", Out: 30}, {Type: "dropout", Rate: 0.4}}
	a := architecture(t, nn.Spec{Name: "custom", Input: [3]int{4, 1, 1}, Classes: 3, Layers: layers})
	var trainer nn.Trainer
	params := golden.Params(a.Layout)
	data := golden.Samples{Channels: 4, Classes: 3}
	batch := nn.Batch{Data: data, Objective: &objective.CrossEntropy{Labels: data}, Indices: []int{1}}
	run := func() (float64, []float32) {
		batch.Noise = rng.New(1, "test") // the same mask every time
		loss, gradient, err := trainer.Gradient(a, params, batch)
		if err != nil {
			t.Fatal(err)
		}
		return loss, slices.Clone(gradient)
	}
	loss, gradient := run()
	bias := a.Tensors[1]
	dropped := 0
	for i := bias.Offset; i < bias.Offset+bias.Size; i++ {
		params[i] += 0.002
		moved, _ := run()
		params[i] -= 0.002
		if slope := (moved - loss) / 0.002; math.Abs(slope-float64(gradient[i])) > 2e-3 {
			t.Errorf("gradient %v, slope %v", gradient[i], slope)
		}
		if gradient[i] == 0 {
			dropped++
		}
	}
	if dropped < 6 || dropped > 18 {
		t.Errorf("%d of 30 were dropped", dropped)
	}
}
