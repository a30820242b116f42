package datasets

import (
	"slices"

	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// reader reads the files of one data set, and holds what they must have in common.
// A schema sets that, or else the first file, so a test set is always read as its training set was.
type reader struct {
	options    Options
	tables     table.Reader
	imageShape [3]int // zero while it is open
	notes      []string
}

// newReader checks the options that name a choice, before any file is opened.
func newReader(o Options) (*reader, error) {
	r := &reader{options: o}
	if err := r.setUpTables(); err != nil {
		return nil, err
	}
	return r, r.setUpImages()
}

// checkChoice accepts one of the known choices, and "" for the default.
func checkChoice(kind, choice string, known ...string) error {
	if choice != "" && !slices.Contains(known, choice) {
		return suggest.Unknown(kind, choice, known)
	}
	return nil
}
