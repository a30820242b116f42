package datasets

import (
	"fmt"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// inferSchema sets the schema from the options and the data. The test set adds only its labels and
// categories, and nothing of its values, so that a score on it stays honest.
func (d *Dataset) inferSchema(o Options, train, test *raw.Samples) error {
	d.Schema = Schema{Shape: train.Shape, Resize: len(o.Resize) > 0 && !train.IsTable()}
	err := d.inferOutputs(o, train, test)
	if err != nil {
		return err
	}
	switch {
	case train.IsTable():
		return d.inferColumns(o, train)
	case train.HasPixels():
		d.noteNarrowRange(o, train)
		d.Schema.Mean, d.Schema.Std, err = givenScaling(o, train.Shape[0])
	}
	return err
}

// givenScaling returns the options' mean and deviation for each channel, or each column of numbers.
func givenScaling(o Options, channels int) (mean, std []float32, err error) {
	mean, err = perChannel("data.mean", o.Mean, channels)
	if err != nil {
		return nil, nil, err
	}
	std, err = perChannel("data.std", o.Std, channels)
	if err != nil {
		return nil, nil, err
	}
	for _, deviation := range std {
		if !(deviation > 0) { // which NaN is not either
			return nil, nil, fmt.Errorf("data.std must be above 0, and it is %v", o.Std)
		}
	}
	return mean, std, nil
}

// perChannel repeats a single value for every channel. The default is 0.5.
func perChannel(key string, given []float64, channels int) ([]float32, error) {
	if len(given) == 0 {
		given = []float64{0.5}
	}
	if len(given) != 1 && len(given) != channels {
		return nil, fmt.Errorf("%s has %d values; give one, or one for each of the %d channels or columns",
			key, len(given), channels)
	}
	values := make([]float32, channels)
	for c := range values {
		values[c] = float32(given[c%len(given)])
	}
	return values, nil
}
