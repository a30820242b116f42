package experiment_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/starling-learn/starling/models"
)

// Only the brightness tells the classes apart, and a batch of one class would have just that normalised away.
func TestASortedTestSetIsScoredAsAMixedOne(t *testing.T) {
	t.Chdir(t.TempDir())
	r := rand.New(rand.NewPCG(1, 2))
	for split, count := range map[string]uint32{"train": 200, "t10k": 1000} {
		images := append(binary.BigEndian.AppendUint32([]byte{0, 0, 8, 3}, count), 0, 0, 0, 2, 0, 0, 0, 2)
		labels := binary.BigEndian.AppendUint32([]byte{0, 0, 8, 1}, count)
		for i := range count {
			class := 2 * i / count
			labels = append(labels, byte(class))
			for range 4 {
				images = append(images, byte(190*class+r.Uint32N(60)))
			}
		}
		write(t, "images/"+split+"-images-idx3-ubyte", string(images))
		write(t, "images/"+split+"-labels-idx1-ubyte", string(labels))
	}
	for _, assignments := range []string{inScaleFL, withResNet + "model.running_stats=false "} {
		out := complete(t, configOf(t, assignments+"data.path=images eval.samples=0 rounds=10 train.steps=3 train.batch=16"))
		if got := summaryIn(t, out).Metrics["accuracy"]; got != 100 {
			t.Errorf("%s has the accuracy %v", assignments, got)
		}
	}
}

func TestALastBatchOfOneSampleIsSkippedUnderBatchNorm(t *testing.T) {
	t.Chdir(t.TempDir())
	// The first four rows have the mean 4 and the variance 20/3.
	write(t, "rows-0.csv", "x,class\n1,0\n3,1\n5,0\n7,1\n90,0\n")
	const rounds = 6
	out := complete(t, configOf(t, `model.name=custom model.layers=[{type="norm"}] nodes=1 data.partition=local `+
		"data.path=rows-{node}.csv data.test_path=rows-0.csv data.mean=0 data.std=1 "+
		"train.batch=4 train.epochs=1 train.shuffle=false rounds="+fmt.Sprint(rounds)))
	model, err := models.Load(filepath.Join(out, "nodes", "0", "model.safetensors"))
	check(t, err)
	running := model.Vector()[2:4] // after the norm's weight and bias
	kept := math.Pow(0.9, rounds)  // of the first statistics, 0 and 1, under PyTorch's momentum
	for i, want := range []float64{(1 - kept) * 4, kept + (1-kept)*20/3} {
		if math.Abs(float64(running[i])-want) > 1e-5 {
			t.Errorf("running statistic %d is %v, want %v", i, running[i], want)
		}
	}
}
