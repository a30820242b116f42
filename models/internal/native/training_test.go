package native

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/models/internal/nn"
)

// trainingCase is some keys of [train], and what bench/torch/golden_training.py computes for them.
type trainingCase struct {
	Spec          nn.Spec
	Node, Samples int
	Mean, Std     []float32
	Keys          map[string]json.RawMessage
	Rates         []float64
	Change        golden.Digest
}

func TestSchedulesRestartsCropsAndFlipsMatchPyTorch(t *testing.T) {
	var cases []trainingCase
	golden.Load(t, "testdata/training.json", &cases)
	for _, c := range cases {
		config := configs.Default()
		config.Rounds = len(c.Rates)
		for key, value := range c.Keys {
			if err := config.Set(fmt.Sprintf("train.%s=%s", key, value)); err != nil {
				t.Fatal(err)
			}
		}
		schema := datasets.Schema{Shape: c.Spec.Input, Classes: make([]string, c.Spec.Classes), Mean: c.Mean, Std: c.Std}
		m, err := newModel(learning.Request{Config: config, Schema: schema}, c.Spec)
		if err != nil {
			t.Fatal(err)
		}
		set := golden.Samples{Channels: c.Spec.Input[0], Classes: c.Spec.Classes}
		shard := learning.Shard{Set: set, Indices: flat.Indices(c.Samples)}
		learner := m.NewLearner(learning.Assignment{Node: c.Node, Train: shard})
		start := golden.Params(*m.Layout())
		x := slices.Clone(start)
		for round, want := range c.Rates {
			if got := learner.Rate(round); math.Abs(got/want-1) > 1e-6 {
				t.Errorf("%s: round %d has the rate %v, want %v", c.Keys, round, got, want)
			}
			if _, err := learner.Train(t.Context(), round, x); err != nil {
				t.Fatal(err)
			}
		}
		c.Change.Check(t, fmt.Sprintf("change under %s", c.Keys), *m.Layout(), golden.Change(x, start), 2e-4)
	}
}

// linearOn returns a linear model for samples of a shape, under some assignments.
func linearOn(t *testing.T, shape [3]int, assignments string) *model {
	t.Helper()
	config := configs.Default()
	for assignment := range strings.FieldsSeq("model.name=linear " + assignments) {
		if err := config.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	request := learning.Request{Config: config, Schema: datasets.Schema{Shape: shape, Classes: make([]string, 3)}}
	m, err := newModel(request, specOf(request))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestAnAugmentedImageIsOneOfItsWindowsAndAllComeUp(t *testing.T) {
	r := rng.New(1, "shapes")
	for range 20 {
		channels, height, width := 1+r.IntN(3), 3+r.IntN(4), 3+r.IntN(4)
		padding := r.IntN(3)
		numbered := nn.Filler(func(dst []float32, _ int) {
			for i := range dst {
				dst[i] = float32(1 + i)
			}
		})
		// window is the definition, pixel by pixel. The padding of floats is 0.
		window := func(top, left int, mirrored bool) (image []float32) {
			for i := range height * width * channels {
				y, x := i/channels/width, i/channels%width
				if mirrored {
					x = width - 1 - x
				}
				y += top
				x += left
				if y < 0 || y >= height || x < 0 || x >= width {
					image = append(image, 0)
				} else {
					image = append(image, float32(1+(y*width+x)*channels+i%channels))
				}
			}
			return image
		}
		var windows [][]float32
		for top := -padding; top <= padding; top++ {
			for left := -padding; left <= padding; left++ {
				windows = append(windows, window(top, left, false), window(top, left, true))
			}
		}

		m := linearOn(t, [3]int{channels, height, width}, fmt.Sprint("train.flip=true train.crop=", padding))
		images := m.augment(numbered, r)
		seen := make([]bool, len(windows))
		got := make([]float32, channels*height*width)
		for range 20 * len(windows) {
			images.Fill(got, 0)
			at := slices.IndexFunc(windows, func(w []float32) bool { return slices.Equal(w, got) })
			if at < 0 {
				t.Fatalf("%d×%d×%d, padded by %d: %v is no window", channels, height, width, padding, got)
			}
			seen[at] = true
		}
		if slices.Contains(seen, false) {
			t.Errorf("%d×%d×%d, padded by %d: the windows that came up are %v", channels, height, width, padding, seen)
		}
	}
}

func TestTestSamplesAreNotAugmented(t *testing.T) {
	shard := learning.Shard{Set: golden.Samples{Channels: 1, Classes: 3}, Indices: flat.Indices(9)}
	evaluate := func(assignments string) string {
		m := linearOn(t, [3]int{1, 4, 4}, assignments)
		learner := m.NewLearner(learning.Assignment{Train: shard, Test: shard})
		if _, err := learner.Train(t.Context(), 0, slices.Clone(m.initial)); err != nil {
			t.Fatal(err)
		}
		metrics, err := learner.Evaluate(t.Context(), m.initial)
		if err != nil || len(metrics) == 0 {
			t.Fatal(metrics, err)
		}
		return fmt.Sprint(metrics)
	}
	if got, want := evaluate("train.crop=2 train.flip=true"), evaluate(""); got != want {
		t.Errorf("the scores are %s, want %s", got, want)
	}
}

func TestFlatArraysAreNoImages(t *testing.T) {
	_, err := linearOn(t, [3]int{784, 1, 1}, "train.flip=true").CheckTraining(nil)
	if err == nil || !strings.Contains(err.Error(), "train.flip is for images, and the samples are 784×1×1") {
		t.Errorf("error %v", err)
	}
}

func TestARestartUnderShufflingGivesEachRoundNewEpochs(t *testing.T) {
	m := linearOn(t, [3]int{1, 2, 2}, "train.restart=true train.batch=4 train.steps=4")
	l := &learner{model: m, task: learning.Assignment{Train: learning.Shard{Indices: flat.Indices(11)}}}
	orders := map[string]bool{}
	for round := range 5 {
		var epoch []int
		for step := range 3 {
			epoch = append(epoch, l.batch(l.firstStep(round)+step)...)
		}
		if !slices.Equal(slices.Sorted(slices.Values(epoch)), flat.Indices(11)) {
			t.Errorf("round %d begins with %v", round, epoch)
		}
		orders[fmt.Sprint(epoch[:4])] = true
		orders[fmt.Sprint(l.batch(l.firstStep(round)+3))] = true
	}
	if len(orders) != 10 {
		t.Errorf("10 epochs begin with the batches %v", orders)
	}
}
