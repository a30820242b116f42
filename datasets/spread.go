package datasets

import "math"

// moments gives a column's mean and standard deviation in one pass.
//
// The sums are taken about the first value, so that a large offset costs no precision. Each product is
// converted before it is added, which forbids fusing the two: that would differ between processors.
type moments struct {
	count        float64
	origin       float64
	sum, squares float64
}

// add skips a missing value, which is NaN.
func (m *moments) add(x float64) {
	if math.IsNaN(x) {
		return
	}
	if m.count == 0 {
		m.origin = x
	}
	m.count++
	x -= m.origin
	m.sum += x
	m.squares += float64(x * x)
}

func (m *moments) spread() spread {
	if m.count == 0 {
		return spread{}
	}
	shift := m.sum / m.count
	variance := m.squares/m.count - float64(shift*shift)
	return spread{Count: int(m.count), Mean: m.origin + shift, Variance: max(0, variance)} // rounding can pass 0
}

// spread sums up some numbers. The zero value stands for none.
type spread struct {
	Count    int     `json:"count"`
	Mean     float64 `json:"mean"`
	Variance float64 `json:"variance"`
}

func spreadOf(values []float64) spread {
	var m moments
	for _, v := range values {
		m.add(v)
	}
	return m.spread()
}

func (s spread) deviation() float64 { return math.Sqrt(s.Variance) }

// divisor is the deviation, or 1 for a constant column, so that it can be divided by.
func (s spread) divisor() float32 {
	deviation := float32(s.deviation())
	if !(deviation > 0) {
		return 1
	}
	return deviation
}

// plus returns the spread of two sets of numbers together. It works with the gap between the means,
// and not with sums of squares, so that a large offset costs no precision.
func (s spread) plus(t spread) spread {
	if s.Count == 0 {
		return t
	}
	count := s.Count + t.Count
	ours := float64(s.Count) / float64(count)
	theirs := float64(t.Count) / float64(count)
	gap := t.Mean - s.Mean
	within := float64(ours*s.Variance) + float64(theirs*t.Variance)
	between := float64(ours * theirs * gap * gap)
	return spread{Count: count, Mean: s.Mean + float64(theirs*gap), Variance: within + between}
}

// plausible reports whether at most so many finite numbers can have this spread.
func (s spread) plausible(most int) bool {
	finite := math.Abs(s.Mean) <= math.MaxFloat64 && s.Variance <= math.MaxFloat64 // false for NaN
	return finite && s.Variance >= 0 && s.Count >= 0 && s.Count <= most
}
