package report

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// FiguresDir and TablesDir are the folders that Publish fills, within a sweep's.
const (
	FiguresDir = "figures"
	TablesDir  = "tables"
)

// CheckView refuses a plan whose view cannot be followed, as far as that shows before any run.
func CheckView(p *plan.Plan) error {
	if p.View == nil {
		return nil
	}
	if err := p.View.Check(); err != nil {
		return fmt.Errorf("[report]: %w", err)
	}
	return nil
}

// Publish writes the page, the tables and the figures of the sweep in dir, as its plan's view asks.
// It returns a row for each cell that is not a trial. They are nil only if the sweep could not be read.
func Publish(dir string) ([]Row, error) {
	p, err := plan.Read(dir)
	if err != nil {
		return nil, err
	}
	page, err := Load(dir)
	if err != nil {
		return nil, err
	}
	err = errors.Join(saveCSV(filepath.Join(dir, plan.ResultsFile), p.Keys, page.Rows),
		page.Save(filepath.Join(dir, runlog.ReportFile)))
	for _, format := range Formats {
		_, saveErr := page.SaveFigures(filepath.Join(dir, FiguresDir), format)
		err = errors.Join(err, saveErr)
	}
	return page.Rows, err
}
