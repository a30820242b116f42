package experiment_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
)

func ExampleRun() {
	config := configs.Default()
	config.Nodes, config.Rounds, config.Model.Name = new(4), 40, "linear"
	out, err := os.MkdirTemp("", "run")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(out)
	summary, err := experiment.Run(context.Background(), config, experiment.Options{Out: out})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(summary.Status, len(summary.Nodes), *summary.AccuracyMean > 70)
	// Output: complete 4 true
}
