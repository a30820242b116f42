package report

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is the mean of N runs. If N is above 1, Mean ± Margin is its 95% interval, by Student's t.
type Estimate struct {
	N            int
	Mean, Margin float64
}

func estimate(values []float64) Estimate {
	e := Estimate{N: len(values)}
	if e.N > 0 {
		e.Mean = stat.Mean(values, nil)
	}
	// Equal values have no spread, though rounding in their mean might suggest one.
	if e.N > 1 && slices.Min(values) < slices.Max(values) {
		n := float64(e.N)
		e.Margin = studentsT(e.N) * stat.StdDev(values, nil) / math.Sqrt(n)
	}
	return e
}

// quantiles holds the results of studentsT, which is slow, and needed for every point of every curve.
var quantiles sync.Map

// studentsT returns how many standard errors the 95% interval of n values reaches.
func studentsT(n int) float64 {
	if t, known := quantiles.Load(n); known {
		return t.(float64)
	}
	t := distuv.StudentsT{Sigma: 1, Nu: float64(n - 1)}.Quantile(0.975)
	quantiles.Store(n, t)
	return t
}

// text words the estimate with a fixed number of decimals.
func (e Estimate) text(decimals int) string {
	switch e.N {
	case 0:
		return absent
	case 1:
		return fmt.Sprintf("%.*f", decimals, e.Mean)
	}
	return fmt.Sprintf("%.*f ± %.*f", decimals, e.Mean, decimals, e.Margin)
}

// significant words an estimate whose scale is not known beforehand.
func (e Estimate) significant() string {
	switch e.N {
	case 0:
		return absent
	case 1:
		return Quantity(e.Mean)
	}
	if e.Margin >= 100 { // which two digits would write with an exponent
		return Quantity(e.Mean) + " ± " + Quantity(math.Round(e.Margin))
	}
	return fmt.Sprintf("%s ± %.2g", Quantity(e.Mean), e.Margin)
}

// meanOnly words the mean to three digits, or to more where that avoids an exponent.
func (e Estimate) meanOnly() string {
	if e.N == 0 {
		return absent
	}
	wholeDigits := int(math.Log10(max(1, e.Mean))) + 1
	return fmt.Sprintf("%.*g", max(3, wholeDigits), e.Mean)
}

// meanSize is bytes without the interval.
func (e Estimate) meanSize() string {
	e.N = min(e.N, 1)
	return e.bytes()
}

// bytes words the estimate as a size, to three digits.
func (e Estimate) bytes() string {
	if e.N == 0 {
		return absent
	}
	unit, name := byteUnit(e.Mean)
	scaled := Estimate{e.N, e.Mean / unit, e.Margin / unit}
	decimals := 0
	if unit > 1 {
		decimals = max(0, 2-int(math.Log10(scaled.Mean)))
	}
	return scaled.text(decimals) + " " + name
}
