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
	switch cell {
	case "-", ".", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NULL!", "#NAME?": // the last are formulas that failed
		return true
	}
	return isMissing(cell) || strings.EqualFold(cell, "none")
}

// isMissingText leaves out the spellings that the user has listed as values, as "NA" may be for Namibia.
func isMissingText(values *vocab.Vocabulary, cell string) bool {
	_, listed := values.Codes[cell]
	return !listed && isMissing(cell)
}

// isGap reports whether a cell is missing, even if its column turns out to be one of text.
func isGap(f raw.Field, cell string) bool { return isMissing(cell) && isMissingIn(f, cell) }

func (r *Reader) lacksLabel(cell string) bool {
	if r.Regression {
		return isMissingNumber(cell)
	}
	_, mapped := r.Relabel[cell]
	return !mapped && isMissingText(r.Classes, cell)
}

// lacksUser reports whether a row needs a user, and has none. An input to predict may lack its id.
func (r *Reader) lacksUser(columns layout, cells []string) bool {
	return columns.user != absent && cells[columns.user] == "" && !r.Unlabelled
}

// takesUnseen reports whether a file's cell counts as missing if it is none of a field's categories. It does after
// the training file, as the model has learnt nothing of that value; but at a site, another may have taught it.
func (r *Reader) takesUnseen(columns layout, categories *vocab.Vocabulary) bool {
	mayGrow := !categories.Closed && (r.FirstRules || r.AtSite)
	return !columns.isFirst && !mayGrow
}

// isMissingIn judges a cell by the kind of its column.
func isMissingIn(f raw.Field, cell string) bool {
	if f.IsCategorical() {
		return isMissingText(f.Categories, cell)
	}
	return isMissingNumber(cell)
}
