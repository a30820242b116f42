package datasets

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

var (
	// A whole part in groups, in the Western way or the Indian, and then the rest.
	groupedNumber = regexp.MustCompile(`^([+-]?[1-9]\d{0,2}(?:(?:_\d{3})+|(?:_\d\d)+_\d{3}))(\.\d*)?$`)
	numberSigns   = strings.NewReplacer("−", "-", " ", "_", "\u00a0", "_", "\u202f", "_", "\u2009", "_", "'", "_", "’", "_", "_", "?")
	withPoint     = strings.NewReplacer(",", "_")
	withComma     = strings.NewReplacer(".", "_", ",", ".")
)

func parseNumber(cell string) (n number, ok bool) {
	marks, mark := 0, 0
	for i := range len(cell) {
		switch c := cell[i]; {
		case c >= '0' && c <= '9', c == '-', c == '+', c == 'e', c == 'E':
		case c == '.' || c == ',':
			marks, mark = marks+1, i
		default:
			marks = 2
		}
	}
	if marks > 1 {
		return parseUnusualNumber(cell)
	}
	// What follows is parseUnusualNumber for at most one mark, without its cost.
	comma := marks == 1 && cell[mark] == ','
	if comma {
		cell = cell[:mark] + "." + cell[mark+1:]
	}
	v, err := strconv.ParseFloat(cell, 64)
	if err != nil && !math.IsInf(v, 0) {
		return n, false
	}
	if marks == 0 {
		return number{v, v}, true
	}
	grouped := math.NaN()
	if whole := strings.TrimLeft(cell[:mark], "+-"); len(cell)-mark == 4 && len(whole) >= 1 && len(whole) <= 3 && whole[0] != '0' &&
		!strings.ContainsAny(cell[mark:], "eE") {
		grouped = math.Round(v * 1000)
	}
	if comma {
		return number{grouped, v}, true
	}
	return number{v, grouped}, true
}

func parseUnusualNumber(cell string) (n number, ok bool) {
	switch {
	case strings.EqualFold(cell, "true"):
		return number{1, 1}, true
	case strings.EqualFold(cell, "false"):
		return number{0, 0}, true
	}
	read := func(text string) float64 {
		if groupedNumber.MatchString(text) {
			text = strings.ReplaceAll(text, "_", "")
		}
		v, err := strconv.ParseFloat(text, 64)
		if err != nil && !math.IsInf(v, 0) || strings.Trim(text, "0123456789+-.eE") != "" || strings.ContainsAny(text, "_xX") {
			return math.NaN()
		}
		return v
	}
	cell = numberSigns.Replace(width.Fold.String(cell))
	n = number{read(withPoint.Replace(cell)), read(withComma.Replace(cell))}
	return n, !math.IsNaN(n.point) || !math.IsNaN(n.comma)
}

func isNumber(cell string) bool {
	_, ok := parseNumber(cell)
	return ok
}

// isMissing reports whether a cell is one of the usual ways to write that there is no value.
func isMissing(cell string) bool {
	if cell == "" || len(cell) > 4 {
		return cell == ""
	}
	switch strings.ToLower(cell) {
	case "?", "na", "n/a", "#n/a", "<na>", "nan", "null", `\n`:
		return true
	}
	return false
}

// isMissingNumber adds the spellings that, in a column of text, may well be values.
func isMissingNumber(cell string) bool {
	return isMissing(cell) || cell == "-" || cell == "." || strings.EqualFold(cell, "none")
}
