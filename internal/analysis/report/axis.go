package report

import (
	"cmp"
	"math"
	"strconv"

	"gonum.org/v1/plot"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

// logRatio is how many times the lowest value the highest must be, for a logarithmic axis.
const logRatio = 5

// errorLogRatio is the same for a loss or an error, which is linear over its usual range.
const errorLogRatio = 100

// axis says how values are laid out and labelled along one side of a figure.
type axis struct {
	quantity string // its name among a view's axes
	label    string
	bytes    bool // ticks have units
	whole    bool // ticks are whole numbers
	fromZero bool
	mayLog   bool    // it is logarithmic if the range is wide
	room     float64 // left free at each end, as a share of the range; 0 for the default
	// sane, if set, returns the range outside which a series counts as blown up.
	sane func([]series) (low, high float64)
	// chosen has the user's limits and scale, which win over all the above.
	chosen plan.Axis
}

// as returns the axis with a view's choices for its quantity.
func (a axis) as(view plan.View) axis {
	a.chosen = view.Axes[a.quantity]
	a.label = oneLine(cmp.Or(a.chosen.Label, a.label))
	return a
}

// admits reports whether a value is within the user's limits, and has a place on the user's scale.
func (a axis) admits(v float64) bool {
	tooLow := a.chosen.Min != nil && v < *a.chosen.Min
	tooHigh := a.chosen.Max != nil && v > *a.chosen.Max
	return !tooLow && !tooHigh && (a.chosen.Scale != "log" || v > 0)
}

// fit sets a plot's axis to cover the values from low to high, and returns where on it a value goes.
// A logarithmic axis is a linear one of logarithms, because plot.LogScale wastes room on its label.
func (a axis) fit(dst *plot.Axis, low, high float64) (place func(float64) float64) {
	if limit := a.chosen.Min; limit != nil {
		low = *limit
		high = max(high, low)
	}
	if limit := a.chosen.Max; limit != nil {
		high = *limit
		low = min(low, high)
	}
	wide := a.mayLog && high > logRatio*low || a.sane != nil && !a.fromZero && high > errorLogRatio*low
	if low > 0 && (a.chosen.Scale == "log" || a.chosen.Scale == "" && wide) {
		a.fitLog(dst, low, high)
		return func(v float64) float64 { return math.Log10(max(v, math.SmallestNonzeroFloat64)) }
	}
	a.fitLinear(dst, low, high)
	return func(v float64) float64 { return v }
}

// padded leaves room around the values, except at an end that the user has chosen.
// level is the room for values that are all the same, but for rounding.
func (a axis) padded(low, high, level float64) (float64, float64) {
	pad := (high - low) * max(a.room, 0.04)
	if high-low <= 1e-9*math.Abs(high) {
		pad = level
	}
	if a.chosen.Min == nil {
		low -= pad
	}
	if a.chosen.Max == nil {
		high += pad
	}
	return low, high
}

func (a axis) fitLog(dst *plot.Axis, low, high float64) {
	dst.Min, dst.Max = a.padded(math.Log10(low), math.Log10(high), 0.05)
	const rounding = 1e-12 // which must not cost a chosen limit its tick
	low = math.Pow(10, dst.Min-rounding)
	high = math.Pow(10, dst.Max+rounding)
	ticks := a.logTicks(low, high)
	if high < logRatio*low { // too narrow to hold two of those
		ticks = a.ticks(low, high)
		for i := range ticks {
			ticks[i].Value = math.Log10(ticks[i].Value)
		}
	}
	dst.Tick.Marker = plot.ConstantTicks(ticks)
	dst.Label.Text = a.label + " (log scale)"
}

func (a axis) fitLinear(dst *plot.Axis, low, high float64) {
	if a.fromZero && a.chosen.Min == nil {
		low = min(low, 0)
	}
	dst.Min, dst.Max = a.padded(low, high, cmp.Or(math.Abs(high)/20, 1))
	firstTick := dst.Min
	if low >= 0 && dst.Max > 0 {
		// The axis of a measure that is never negative starts at zero.
		// A scatter plot keeps its room below that, without ticks.
		firstTick = max(0, dst.Min)
		if a.room == 0 {
			dst.Min = firstTick
		}
	}
	dst.Tick.Marker = plot.ConstantTicks(a.ticksFrom(firstTick, dst.Min, dst.Max))
}

// ticks marks the multiples of 1, 2 or 5 times a power of ten.
func (a axis) ticks(low, high float64) []plot.Tick { return a.ticksFrom(low, low, high) }

// ticksFrom is ticks, without those below from.
func (a axis) ticksFrom(from, low, high float64) (ticks []plot.Tick) {
	const most = 6
	step := math.Pow(10, math.Floor(math.Log10((high-low)/most)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > most {
			step *= factor
		}
	}
	if a.whole || a.bytes {
		step = max(step, 1)
	}
	for i := range most + 1 {
		v := (math.Ceil(from/step) + float64(i)) * step
		if v <= high {
			ticks = append(ticks, plot.Tick{Value: v, Label: a.format(v)})
		}
	}
	return ticks
}

// logTicks marks each digit of each decade, or only the decades if there are many. Few of the marks
// get a label: about six of the decades, and the digit 3, or 2 and 5, where the range is narrow.
func (a axis) logTicks(low, high float64) (ticks []plot.Tick) {
	const largestPower = 308 // of a float64
	decades := math.Log10(high / low)
	lastDigit := 9.0
	if decades >= 7 {
		lastDigit = 1
	}
	for power := math.Floor(math.Log10(low)); power <= min(largestPower, math.Log10(high)); power++ {
		for digit := 1.0; digit <= lastDigit; digit++ {
			value := digit * math.Pow(10, power)
			if value < low || value > high {
				continue
			}
			tick := plot.Tick{Value: math.Log10(value)}
			labelledDecade := digit == 1 && math.Mod(power, math.Ceil(decades/6)) == 0
			labelledDigit := decades < 2.2 && (digit == 2 || digit == 5) || decades >= 2.2 && decades < 3.2 && digit == 3
			if labelledDecade || labelledDigit {
				tick.Label = a.format(value)
			}
			ticks = append(ticks, tick)
		}
	}
	return ticks
}

func (a axis) format(v float64) string {
	if a.bytes {
		unit, name := byteUnit(v)
		return strconv.FormatFloat(v/unit, 'g', 6, 64) + " " + name
	}
	return strconv.FormatFloat(v, 'g', 7, 64)
}

// byteUnit returns the largest decimal unit of which a size is at least one.
func byteUnit(v float64) (unit float64, name string) {
	unit = 1
	name = "B"
	for _, larger := range []string{"kB", "MB", "GB", "TB"} {
		if v >= 1000*unit {
			unit *= 1000
			name = larger
		}
	}
	return unit, name
}
