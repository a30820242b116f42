package cli

import (
	"context"
	"errors"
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
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

func benchCommand() *cobra.Command {
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "bench MODEL:BATCH...",
		Short: "Measure training speed on one thread",
		Long: "Measure training speed on one thread. " +
			"A step is loading a batch of 1×28×28 images, forward, cross-entropy, backward and plain SGD. " +
			"In place of a case, the word peak measures the most arithmetic that the core can do.",
		Example: "  starling bench mlp:16 cnn:32 lenet:8 peak",
		Args:    arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			runtime.GOMAXPROCS(1)
			data, err := datasets.Load(datasets.Options{})
			if err != nil {
				return failed(err)
			}
			cases := make([]benchCase, len(args))
			for i, text := range args {
				if text == peakCase {
					continue
				}
				cases[i], err = parseBenchCase(text, data)
				if err != nil {
					return err
				}
			}
			for i, c := range cases {
				var line string
				if args[i] == peakCase {
					line, err = measurePeak(cmd.Context(), duration)
				} else {
					line, err = c.measure(cmd.Context(), data.Train, duration)
				}
				if err != nil {
					return failed(err)
				}
				if _, err := fmt.Fprintln(cmd.OutOrStdout(), line); err != nil {
					return failed(err)
				}
			}
			return nil
		},
	}
	cmd.Flags().DurationVar(&duration, "time", time.Second, "how long to measure each case")
	return cmd
}

// peakCase asks for the core's peak, which a model's speed can be set against.
const peakCase = "peak"

// measurePeak returns a JSON line with the rate of multiply-adds that touch no memory, each counted as two operations.
func measurePeak(ctx context.Context, duration time.Duration) (string, error) {
	if kernel.Active() == kernel.Portable {
		return "", errors.New("the portable kernels cannot reach the core's peak, and so cannot measure it")
	}
	start := time.Now()
	operations := float64(kernel.Spin())
	for time.Since(start) < duration && ctx.Err() == nil {
		operations += float64(kernel.Spin())
	}
	rate := operations / time.Since(start).Seconds()
	return fmt.Sprintf(`{"kernels": %q, "peak_gflops": %.4g}`, kernel.Active(), rate/1e9), context.Cause(ctx)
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

// measure returns a JSON line with the case's speed.
func (c benchCase) measure(ctx context.Context, data *datasets.Set, duration time.Duration) (string, error) {
	rate, err := c.samplesPerSecond(ctx, data, duration)
	return fmt.Sprintf(`{"model": %q, "batch": %d, "samples_per_second": %.0f}`, c.name, c.batch, math.Round(rate)), err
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
