package experiment_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
)

func ExampleSweep() {
	config := configs.Default()
	config.Nodes = new(4)
	config.Rounds = 5
	config.Model.Name = "linear"
	out, err := os.MkdirTemp("", "sweep")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(out)
	grid := experiment.Grid{Vary: []string{"graph.kind=ring,full"}, Seeds: 2}
	result, err := experiment.Sweep(context.Background(), config, grid, experiment.Options{Out: out})
	if err != nil {
		log.Print(err)
		return
	}
	for _, row := range result.Rows {
		fmt.Printf("%s: %d runs, spectral gap %.2f\n", row.Values[0], row.Runs, row.SpectralGap.Mean)
	}
	// Output:
	// ring: 2 runs, spectral gap 0.67
	// full: 2 runs, spectral gap 1.00
}
