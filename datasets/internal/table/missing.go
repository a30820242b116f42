package table

import (
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// isMissing reports whether a cell is one of the usual ways to write that there is no value.
func isMissing(cell string) bool {
	if len(cell) > len("null") { // no spelling is longer, and this spares most cells the change of case
		return false
	}
	switch strings.ToLower(cell) {
	case "", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", `\n`:
		return true
	}
	return false
}

// isMissingNumber adds the spellings that, in a column of text, may well be values.
func isMissingNumber(cell string) bool {
	return isMissing(cell) || cell == "-" || cell == "." || strings.EqualFold(cell, "none")
}

// isMissingText leaves out the spellings that the user has listed as values, as "NA" may be for Namibia.
func isMissingText(values *vocab.Vocabulary, cell string) bool {
	_, listed := values.Codes[cell]
	return !listed && isMissing(cell)
}

// isMissingIn judges a cell by the kind of its column.
func isMissingIn(f raw.Field, cell string) bool {
	if f.IsCategorical() {
		return isMissingText(f.Categories, cell)
	}
	return isMissingNumber(cell)
}
