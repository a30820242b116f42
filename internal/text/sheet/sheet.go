// Package sheet prepares users' text for CSV files that spreadsheets will open.
package sheet

import (
	"regexp"
	"strings"
)

var negativeNumber = regexp.MustCompile(`^-\d+(\.\d+)?(e[-+]?\d+)?$`)

// Cell returns text that a spreadsheet will not run as a formula. Numbers stay numbers.
func Cell(text string) string {
	startsFormula := strings.IndexAny(strings.TrimLeft(text, " \n"), "=+-@\t\r") == 0
	if startsFormula && !negativeNumber.MatchString(text) {
		return "'" + text
	}
	return text
}
