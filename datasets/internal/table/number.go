package table

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

// number is a cell as read with a decimal point, and with a decimal comma. A reading that
// is impossible is NaN. "1.5" has one reading, "15" two equal ones, and "1,500" two that differ.
type number struct{ point, comma float64 }

// value returns the reading with a point, if there is one.
func (n number) value() float64 {
	if math.IsNaN(n.point) {
		return n.comma
	}
	return n.point
}

// parseAnyNumber rewrites a cell until "_" is its only separator of groups, and "." its decimal mark.
var (
	// plainSigns makes "_" of spaces and apostrophes. A "_" of the cell's own becomes "?", which no number holds.
	plainSigns = strings.NewReplacer(
		"−", "-", " ", "_", "\u00a0", "_", "\u202f", "_", "\u2009", "_", "'", "_", "’", "_", "_", "?")
	withPoint = strings.NewReplacer(",", "_")
	withComma = strings.NewReplacer(".", "_", ",", ".")
	// groupedNumber matches a whole part in groups, in the Western way or the Indian, and then the rest.
	groupedNumber = regexp.MustCompile(`^([+-]?[1-9]\d{0,2}(?:(?:_\d{3})+|(?:_\d\d)+_\d{3}))(\.\d*)?$`)
)

// parseNumber gives what parseAnyNumber does, but without its cost for the usual cell, which has
// plain digits and at most one point or comma, or is a word. FuzzNumber compares the two.
func parseNumber(cell string) (n number, ok bool) {
	mark := -1 // the place of the point or comma
	for i := range len(cell) {
		switch c := cell[i]; {
		case c >= '0' && c <= '9', c == '-', c == '+', c == 'e', c == 'E':
		case (c == '.' || c == ',') && mark < 0:
			mark = i
		case isLetter(c) && !strings.EqualFold(cell, "true") && !strings.EqualFold(cell, "false"):
			return number{}, false
		default:
			return parseAnyNumber(cell)
		}
	}
	hasComma := mark >= 0 && cell[mark] == ','
	if hasComma {
		cell = cell[:mark] + "." + cell[mark+1:]
	}
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil && !math.IsInf(v, 0) { // one that overflows is still a number, and is refused as too large
		return number{}, false
	}
	if mark < 0 {
		return number{point: v, comma: v}, true
	}
	grouped := math.NaN()
	if mayBeThousands(cell[:mark], cell[mark+1:]) {
		grouped = math.Round(v * 1000)
	}
	if hasComma {
		return number{point: grouped, comma: v}, true
	}
	return number{point: v, comma: grouped}, true
}

func isLetter(c byte) bool { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') }

// mayBeThousands reports whether a number's only mark can separate thousands, given the text on its two sides.
func mayBeThousands(before, after string) bool {
	if len(after) != 3 || strings.ContainsAny(after, "eE") {
		return false
	}
	digits := strings.TrimLeft(before, "+-")
	return len(digits) >= 1 && len(digits) <= 3 && digits[0] != '0'
}

// parseAnyNumber defines what a number is. It also takes grouped digits, wide digits, true and false.
func parseAnyNumber(cell string) (n number, ok bool) {
	switch {
	case strings.EqualFold(cell, "true"):
		return number{point: 1, comma: 1}, true
	case strings.EqualFold(cell, "false"):
		return number{point: 0, comma: 0}, true
	}
	cell = plainSigns.Replace(width.Fold.String(cell))
	n.point = parseGrouped(withPoint.Replace(cell))
	n.comma = parseGrouped(withComma.Replace(cell))
	return n, !math.IsNaN(n.point) || !math.IsNaN(n.comma)
}

// parseGrouped reads a number whose digits may be grouped by "_". It returns NaN for anything else.
func parseGrouped(text string) float64 {
	if groupedNumber.MatchString(text) {
		text = strings.ReplaceAll(text, "_", "")
	}
	// ParseFloat also takes "inf", "nan" and Go's hexadecimal numbers, which a table does not mean.
	if strings.Trim(text, "0123456789+-.eE") != "" || strings.ContainsAny(text, "_xX") {
		return math.NaN()
	}
	v, err := strconv.ParseFloat(text, 64)
	if err != nil && !math.IsInf(v, 0) {
		return math.NaN()
	}
	return v
}

func isNumber(cell string) bool {
	_, ok := parseNumber(cell)
	return ok
}
