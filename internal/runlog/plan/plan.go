// Package plan is the format of sweep.json, which says what runs a sweep's folder holds.
package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// File is the plan's name in a sweep's folder.
const File = "sweep.json"

// ResultsFile is the name of the table beside it.
const ResultsFile = "results.csv"

// Format is the version of the file that is written, and the newest that is read.
const Format = 1

// Plan is a grid of runs.
type Plan struct {
	Format int      `json:"format"`
	Keys   []string `json:"keys"`
	Target *float64 `json:"target,omitempty"` // an accuracy, in percent
	Cells  []Cell   `json:"cells"`
	// View is how a study asks for its tables and figures to be made.
	View *View `json:"view,omitempty"`
}

// Cell is one value for each key, and a run for each seed.
type Cell struct {
	// Setting is the name that a study gives to this cell and those that differ from it only by its grid.
	Setting string `json:"setting,omitempty"`
	// Values has "" for a key that this cell's setting does not vary.
	Values []string `json:"values"`
	// Runs are folders within the sweep's, with forward slashes. Cells with equal runs name the same folders.
	Runs []string `json:"runs"`
	// Tuned lists the keys whose values compete, on the validation split, among the cells that are otherwise alike.
	Tuned []string `json:"tuned,omitempty"`
	// Trial marks a tuned cell that has not been chosen. It is left out of comparisons.
	Trial bool `json:"trial,omitempty"`
	// Validation is a tuned cell's mean score on the validation split, once it has one.
	Validation *float64 `json:"validation,omitempty"`
}

// Read returns the plan in a folder. If there is none, the error matches fs.ErrNotExist.
func Read(dir string) (*Plan, error) {
	p := new(Plan)
	path := filepath.Join(dir, File)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, p)
	}
	if p.Format > Format {
		err = fmt.Errorf("the file has format %d, and this Starling reads up to %d; use a newer one", p.Format, Format)
	} else if err == nil && (len(p.Cells) == 0 || slices.ContainsFunc(p.Cells, p.damaged)) {
		err = errors.New("the plan is damaged; remove it and repeat the sweep, which keeps the finished runs")
	}
	if err != nil {
		return nil, textfile.Blame(path, err)
	}
	return p, nil
}

// damaged reports whether a cell does not fit the keys, or names a run outside the sweep's folder.
func (p *Plan) damaged(c Cell) bool {
	outside := func(run string) bool { return !filepath.IsLocal(run) }
	return len(c.Values) != len(p.Keys) || slices.ContainsFunc(c.Runs, outside)
}

// Write replaces the plan in a folder.
func (p Plan) Write(dir string) error {
	p.Format = Format
	text, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteDurable(filepath.Join(dir, File), atomicfile.Bytes(append(text, '\n')))
}
