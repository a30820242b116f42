package nn_test

import (
	"fmt"
	"testing"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/models/internal/objective"
)

// BenchmarkStep is for profiling. bench/figures.py compares the same steps with PyTorch's.
func BenchmarkStep(b *testing.B) {
	data, err := datasets.Load(datasets.Options{})
	if err != nil {
		b.Fatal(err)
	}
	for _, name := range []string{"mlp", "cnn", "lenet", "resnet14", "resnet20", "resnet18"} {
		for _, size := range []int{8, 16, 32} {
			b.Run(fmt.Sprint(name, ":", size), func(b *testing.B) {
				a := architecture(b, nn.Spec{Name: name, Input: grey, Classes: 10, Hidden: []int{200, 200}})
				var trainer nn.Trainer
				params := a.Init(1)
				optimizer := nn.NewOptimizer(a, nn.OptimizerOptions{Rate: 0.01})
				batch := nn.Batch{Data: data.Train, Objective: &objective.CrossEntropy{Labels: data.Train}}
				for step := 0; b.Loop(); step++ {
					batch.Indices = batchOf(step%100, size)
					if _, err := trainer.Step(params, optimizer, batch); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "samples/s")
			})
		}
	}
}
