package sweep

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/starling-learn/starling/internal/analysis/report"
)

// Text returns the rows as aligned lines, for people to read.
func Text(rows []report.Row) string {
	head, lines := report.Table(rows)
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, line := range append([][]string{head}, lines...) {
		fmt.Fprintln(aligned, strings.Join(line, "\t"))
	}
	_ = aligned.Flush() // a builder takes every write
	return text.String()
}
