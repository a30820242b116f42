// Package interval reads ranges of numbers as mathematics writes them, such as "(0,1]" or "[1,∞)", and
// puts them into words for error messages.
package interval

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Interval is a range of numbers.
type Interval struct{ low, high end }

// end is one bound of an Interval.
type end struct {
	value float64
	text  string // as it was written
	open  bool   // the bound itself is left out
}

// Parse reads an interval. A square bracket includes its bound, and a round one does not.
func Parse(text string) (Interval, error) {
	low, high, _ := strings.Cut(text, ",")
	lowEnd, lowOK := parseEnd(low, strings.CutPrefix, "(", "[")
	highEnd, highOK := parseEnd(high, strings.CutSuffix, ")", "]")
	if !lowOK || !highOK {
		return Interval{}, fmt.Errorf("%q is not an interval, such as (0,1] or [1,∞)", text)
	}
	return Interval{lowEnd, highEnd}, nil
}

func parseEnd(text string, cut func(s, bracket string) (string, bool), round, square string) (end, bool) {
	text, open := cut(strings.TrimSpace(text), round)
	text, closed := cut(text, square)
	value, err := strconv.ParseFloat(strings.Replace(text, "∞", "inf", 1), 64)
	return end{value, text, open}, err == nil && open != closed
}

// Contains reports whether x lies in the interval.
func (i Interval) Contains(x float64) bool {
	aboveLow := x > i.low.value || (x == i.low.value && !i.low.open)
	belowHigh := x < i.high.value || (x == i.high.value && !i.high.open)
	return aboveLow && belowHigh
}

// Words returns the interval as in "above 0 and at most 1". The unit follows each number.
func (i Interval) Words(unit string) string {
	var limits []string
	if !math.IsInf(i.low.value, -1) {
		limits = append(limits, i.low.words("above ", "at least ")+unit)
	}
	if !math.IsInf(i.high.value, 1) {
		limits = append(limits, i.high.words("below ", "at most ")+unit)
	}
	return strings.Join(limits, " and ")
}

func (e end) words(ifOpen, ifClosed string) string {
	if e.open {
		return ifOpen + e.text
	}
	return ifClosed + e.text
}
