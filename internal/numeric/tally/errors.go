package tally

import (
	"errors"
	"math"
)

// Errors is the tally of a regression, in the user's units. The zero value is empty.
type Errors struct {
	Samples int `json:"samples"`
	// Squared and Absolute are sums of the differences between predictions and targets.
	Squared  float64 `json:"squared"`
	Absolute float64 `json:"absolute"`
	// Mean is that of the targets, and Spread the sum of their squared distances from it.
	// A sum of their own squares would lose the spread of targets that lie far from 0.
	Mean   float64 `json:"mean"`
	Spread float64 `json:"spread"`
}

// Add counts one sample.
func (e *Errors) Add(target, prediction float64) {
	miss := prediction - target
	e.merge(&Errors{Samples: 1, Squared: float64(miss * miss), Absolute: math.Abs(miss), Mean: target})
}

// merge adds other samples, by the rule of Chan, Golub and LeVeque. The conversions keep products from being fused.
func (e *Errors) merge(other *Errors) {
	before := float64(e.Samples)
	e.Samples += other.Samples
	e.Squared += other.Squared
	e.Absolute += other.Absolute
	share := float64(other.Samples) / float64(e.Samples)
	shift := other.Mean - e.Mean
	e.Mean += float64(shift * share)
	e.Spread += other.Spread + float64(before*share*shift*shift)
}

// RMSE returns the root of the mean squared error.
func (e *Errors) RMSE() float64 { return math.Sqrt(e.Squared / float64(e.Samples)) }

// MAE returns the mean absolute error.
func (e *Errors) MAE() float64 { return e.Absolute / float64(e.Samples) }

// R2 returns the share of the targets' variance that the model explains. One sample has no variance, and so no value.
// Where all targets are equal, it is 1 for a perfect model and 0 for any other, as in scikit-learn.
func (e *Errors) R2() (r2 float64, defined bool) {
	switch {
	case e.Samples < 2:
		return 0, false
	case e.Squared == 0:
		return 1, true
	case e.Spread == 0:
		return 0, true
	}
	return max(1-e.Squared/e.Spread, -maxMagnitude), true
}

// GuessRMSE returns the RMSE of always guessing the mean.
func (e *Errors) GuessRMSE() float64 { return math.Sqrt(e.Spread / float64(e.Samples)) }

// maxMagnitude is above any target or error that float32 outputs and scalings give, and keeps every sum finite.
const maxMagnitude = 1e90

func (e *Errors) check() error {
	const maxSum = maxMagnitude * maxMagnitude
	inRange := func(sum float64) bool { return sum >= 0 && sum <= maxSum } // which NaN is not
	if e.Samples < 1 || e.Samples > maxCount {
		return errors.New("the number of samples is out of range")
	}
	if !inRange(e.Squared) || !inRange(e.Absolute) || !inRange(e.Spread) || !inRange(e.Mean*e.Mean) {
		return errors.New("a sum is out of range")
	}
	return nil
}
