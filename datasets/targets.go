package datasets

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// parseTargets makes a regression's targets from the labels, unless the reader has given them. samples may be nil.
func parseTargets(samples *raw.Samples) error {
	if samples == nil || samples.Targets != nil {
		return nil
	}
	numbers := make([]float64, len(samples.Labels.Values))
	for code, label := range samples.Labels.Values {
		number, err := strconv.ParseFloat(label, 64)
		if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
			return fmt.Errorf(`the label %.40q is not a number, which data.task = "regression" needs`, label)
		}
		numbers[code] = number
	}
	samples.Targets = make([]float64, samples.Len())
	for row, code := range samples.Labels.Codes {
		samples.Targets[row] = numbers[code]
	}
	return nil
}

// targetScaling returns the scaling that gives the targets a mean of 0 and a deviation of 1.
func targetScaling(targets spread) *Target {
	return &Target{Mean: targets.Mean, Std: float64(targets.divisor())}
}

func (t Target) scale(targets []float64) ([]float32, error) {
	scaled := make([]float32, len(targets))
	for row, y := range targets {
		scaled[row] = float32((y - t.Mean) / t.Std)
		if raw.NotFinite(scaled[row]) {
			return nil, fmt.Errorf("the target %v is too large once it is scaled by a deviation of %v", y, t.Std)
		}
	}
	return scaled, nil
}

// tenths returns the tenth of the sorted targets that each lies in. Equal targets share one.
func tenths(targets []float64) []int32 {
	sorted := slices.Sorted(slices.Values(targets))
	parts := make([]int32, len(targets))
	for row, y := range targets {
		parts[row] = int32(10 * sort.SearchFloat64s(sorted, y) / len(sorted))
	}
	return parts
}
