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

// Format is the newest version of the file. The second added settings, tuning and the view.
const Format = 2

// Plan is a grid of runs.
type Plan struct {
	Format int      `json:"format"`
	Keys   []string `json:"keys"`
	Target *float64 `json:"target,omitempty"` // an accuracy, in percent
	Cells  []Cell   `json:"cells"`
	// View is how a study asks for its tables and figures to be made.
	View *View `json:"view,omitempty"`
	// TunedBy is the metric that the cells' Validation is of, such as "validation_accuracy".
	TunedBy string `json:"tuned_by,omitempty"`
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
	// Edge lists the tuned keys of a chosen cell whose value is the lowest or the highest that was tried.
	Edge []string `json:"edge,omitempty"`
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

// oldestFormat returns the first version that can hold the plan, so that older releases read all that they can.
func (p *Plan) oldestFormat() int {
	ofStudy := func(c Cell) bool { return c.Setting != "" || len(c.Tuned) > 0 || slices.Contains(c.Values, "") }
	if p.View != nil || slices.ContainsFunc(p.Cells, ofStudy) {
		return 2
	}
	return 1
}

// Write replaces the plan in a folder.
func (p Plan) Write(dir string) error {
	p.Format = p.oldestFormat()
	text, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteDurable(filepath.Join(dir, File), atomicfile.Bytes(append(text, '\n')))
}
