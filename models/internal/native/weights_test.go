package native

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
)

// labelled is the golden samples with these classes.
type labelled struct {
	golden.Samples
	labels []int
}

func (l labelled) Label(i int) int { return l.labels[i] }

// shardOf returns so many samples of each class.
func shardOf(counts ...int) learning.Shard {
	set := labelled{Samples: golden.Samples{Channels: 2}}
	for class, count := range counts {
		set.labels = append(set.labels, slices.Repeat([]int{class}, count)...)
	}
	return learning.Shard{Set: set, Indices: flat.Indices(len(set.labels))}
}

// tableModel returns a model of two columns and the classes a, b and c. counts are those of all nodes, if known.
func tableModel(t *testing.T, counts []int, assignments string) *model {
	t.Helper()
	config := configs.Default()
	for assignment := range strings.FieldsSeq("model.name=linear " + assignments) {
		if err := config.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	schema := datasets.Schema{Shape: [3]int{2, 1, 1}, Classes: []string{"a", "b", "c"}}
	m, err := New(learning.Request{Config: config, Schema: schema, ClassCounts: counts})
	if err != nil {
		t.Fatal(err)
	}
	return m.(*model)
}

// The weights are scikit-learn's: the samples over the classes that have any, over the class's samples.
func TestBalancedWeightsGoByAllNodesOrElseByTheNodesOwn(t *testing.T) {
	for _, c := range []struct {
		counts []int
		want   []float64
	}{{[]int{16, 4, 4}, []float64{0.5, 2, 2}}, {nil, []float64{0.625, 0, 2.5}}} {
		m := tableModel(t, c.counts, "train.class_weights=balanced")
		if got := m.weightsFor(shardOf(8, 0, 2)); !slices.Equal(got, c.want) {
			t.Errorf("with the totals %v, the weights are %v, want %v", c.counts, got, c.want)
		}
	}
}

func TestARareClassIsSpreadEvenlyOverAnEpoch(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for node := range 50 {
		counts := []int{100 + r.IntN(100), r.IntN(30), 2 + r.IntN(8)}
		shard := shardOf(counts...)
		m := tableModel(t, counts, "train.class_weights=balanced train.batch=1000")
		order := m.NewLearner(learning.Assignment{Node: node, Train: shard}).(*learner).batch(0)
		if !slices.Equal(slices.Sorted(slices.Values(order)), shard.Indices) {
			t.Fatalf("%v: the epoch has the samples %v", counts, order)
		}
		rare := 0
		for at, sample := range order {
			if shard.Label(sample) == 2 {
				rare++
			}
			due := float64((at+1)*counts[2]) / float64(len(order))
			if float64(rare) < due-1.2 || float64(rare) > due+1.2 {
				t.Fatalf("%v: %d of the first %d samples are of the rare class", counts, rare, at+1)
			}
		}
	}
}

func TestWhatCannotBeTrainedIsRefused(t *testing.T) {
	const normed = `model.name=custom model.layers=[{type="dense",out=4},{type="norm"}] `
	const grouped = `model.name=custom model.layers=[{type="dense",out=4},{type="norm",groups=`
	for assignments, want := range map[string]string{
		"train.class_weights=1,2":                 `2 weights, but there are 3 classes`,
		"train.class_weights=0,0,1":               "0 for every class that has training samples",
		normed + "train.batch=1":                  "train.batch = 1 leaves the batch norm",
		normed:                                    "node 1 has one training sample",
		"model.name=resnet8 train.batch=1":        "train.batch = 1 leaves the batch norm",
		grouped + "4}]":                           "one value in each of its groups",
		grouped + "2}] train.batch=1":             "",
		normed + "train.batch=1 data.rules=1":     "", // a stored run must still resume
		"train.class_weights=1,0,0 train.batch=1": "",
	} {
		m := tableModel(t, []int{5, 3, 0}, assignments)
		_, err := m.CheckTraining(map[int]learning.Shard{0: shardOf(4, 3), 1: shardOf(1)})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want %q", assignments, err, want)
		}
	}
}
