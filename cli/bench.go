package cli

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

func benchCommand() *cobra.Command {
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "bench MODEL:BATCH...",
		Short: "Measure training speed on one thread",
		Long: "Measure training speed on one thread. " +
			"A step is loading a batch of 1×28×28 images, forward, cross-entropy, backward and plain SGD.",
		Example: "  starling bench mlp:16 cnn:32 lenet:8",
		Args:    arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			runtime.GOMAXPROCS(1)
			data, err := datasets.Load(datasets.Options{})
			if err != nil {
				return failed(err)
			}
			cases := make([]benchCase, len(args))
			for i, text := range args {
				cases[i], err = parseBenchCase(text, data)
				if err != nil {
					return err
				}
			}
			for _, c := range cases {
				rate, err := c.samplesPerSecond(cmd.Context(), data.Train, duration)
				if err != nil {
					return failed(err)
				}
				const line = `{"model": %q, "batch": %d, "samples_per_second": %.0f}` + "\n"
				if _, err := fmt.Fprintf(cmd.OutOrStdout(), line, c.name, c.batch, math.Round(rate)); err != nil {
					return failed(err)
				}
			}
			return nil
		},
	}
	cmd.Flags().DurationVar(&duration, "time", time.Second, "how long to measure each case")
	return cmd
}

// benchCase is a model and a batch size to measure.
type benchCase struct {
	name  string
	model learning.Predictor
	batch int
}

func parseBenchCase(text string, data *datasets.Dataset) (benchCase, error) {
	name, batchText, _ := strings.Cut(text, ":")
	batch, err := strconv.Atoi(batchText)
	if err != nil || batch < 1 || batch > data.Train.Len() {
		return benchCase{}, fmt.Errorf("%q is not MODEL:BATCH with a batch of 1 to %d, as in cnn:32",
			text, data.Train.Len())
	}
	config := configs.Default()
	config.Model.Name = name
	model, err := nativeModel(learning.Request{Config: config, Schema: data.Schema})
	return benchCase{name: name, model: model, batch: batch}, err
}

// samplesPerSecond trains for about a duration. The first steps build the graph, and are not timed.
func (c benchCase) samplesPerSecond(ctx context.Context, data *datasets.Set, duration time.Duration) (float64, error) {
	const warmUp = 2
	fitter := c.model.Fit(slices.Clone(c.model.Initial()), false)
	all := flat.Indices(data.Len())
	var start time.Time
	for step := 0; ; step++ {
		if step == warmUp {
			start = time.Now()
		} else if elapsed := time.Since(start); step > warmUp && elapsed >= duration {
			return float64((step-warmUp)*c.batch) / elapsed.Seconds(), nil
		}
		first := step % (len(all) / c.batch) * c.batch
		batch := learning.Shard{Set: data, Indices: all[first : first+c.batch]}
		if err := fitter.Classify(0.01, batch, nil); err != nil {
			return 0, err
		}
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
	}
}
