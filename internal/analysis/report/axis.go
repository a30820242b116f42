package report

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"
)

// logRatio is how many times the lowest value the highest must be, for a logarithmic axis.
const logRatio = 5

type axis struct {
	label    string
	bytes    bool // ticks have units
	whole    bool // ticks are whole numbers
	fromZero bool
	mayLog   bool    // it is logarithmic if the range is wide
	room     float64 // left free at each end, as a share of the range; 0 for the default
}

// fit sets a plot's axis to cover the values from low to high, and returns where on it a value goes.
// A logarithmic axis is a linear one of logarithms, because plot.LogScale wastes room on its label.
func (a axis) fit(dst *plot.Axis, low, high float64) (place func(float64) float64) {
	room := max(a.room, 0.04)
	if a.mayLog && low > 0 && high > logRatio*low {
		pad := math.Pow(high/low, room)
		dst.Min, dst.Max = math.Log10(low/pad), math.Log10(high*pad)
		dst.Tick.Marker, dst.Label.Text = plot.ConstantTicks(a.logTicks(low/pad, high*pad)), a.label+" (log scale)"
		return math.Log10
	}
	if a.fromZero {
		low = 0
	}
	pad := (high - low) * room
	if high-low <= 1e-9*math.Abs(high) {
		if pad = math.Abs(high) / 20; pad == 0 {
			pad = 1
		}
	}
	if dst.Min, dst.Max = low-pad, high+pad; low >= 0 && a.room == 0 { // a scatter plot needs its room below zero too
		dst.Min = max(dst.Min, 0)
	}
	firstTick := dst.Min
	if low >= 0 {
		firstTick = max(0, firstTick) // room below zero gets no ticks
	}
	dst.Tick.Marker = plot.ConstantTicks(a.ticksFrom(firstTick, dst.Min, dst.Max))
	return func(v float64) float64 { return v }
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

func (a axis) logTicks(low, high float64) (ticks []plot.Tick) {
	decades := math.Log10(high / low)
	for power := math.Floor(math.Log10(low)); power <= min(308, math.Log10(high)); power++ {
		for digit := 1.0; digit < 10 && (digit == 1 || decades < 7); digit++ {
			t := plot.Tick{Value: digit * math.Pow(10, power)}
			if digit == 1 && math.Mod(power, math.Ceil(decades/6)) == 0 || decades < 2.2 && (digit == 2 || digit == 5) {
				t.Label = a.format(t.Value)
			}
			if t.Value >= low && t.Value <= high {
				ticks = append(ticks, plot.Tick{Value: math.Log10(t.Value), Label: t.Label})
			}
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

func byteUnit(v float64) (unit float64, name string) {
	unit, name = 1, "B"
	for _, larger := range []string{"kB", "MB", "GB", "TB"} {
		if v >= 1000*unit {
			unit, name = 1000*unit, larger
		}
	}
	return unit, name
}
