package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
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
	c := newComparison(sources{sweeps: []*sweep{{plan: p, parts: []string{""}}}}, plan.View{})
	return c.check(*p.View)
}

// Published is the outcome of a sweep.
type Published struct {
	// Rows has one for each cell that is not a trial.
	Rows []Row
	// Table is the shown settings as aligned lines, for people to read.
	Table string
	// Warnings say which of the view's choices could not be followed.
	Warnings []string
}

// Publish writes the page, the tables and the figures of the sweep in dir, as its plan's view asks.
// The result is nil only if the sweep could not be read.
func Publish(dir string) (*Published, error) {
	p, err := plan.Read(dir)
	if err != nil {
		return nil, err
	}
	page, err := Load(dir)
	if err != nil {
		return nil, err
	}
	c := page.comparison()
	published := &Published{Rows: []Row{}, Table: page.Outcome.text(), Warnings: page.Warnings}
	for _, g := range c.cells {
		if !g.trial {
			published.Rows = append(published.Rows, g.row())
		}
	}
	written, err := page.SaveTables(filepath.Join(dir, TablesDir))
	err = errors.Join(err, saveResults(filepath.Join(dir, plan.ResultsFile), p.Keys, published.Rows),
		page.Save(filepath.Join(dir, runlog.ReportFile)))
	for _, format := range Formats {
		paths, saveErr := page.SaveFigures(filepath.Join(dir, FiguresDir), format)
		written = append(written, paths...)
		err = errors.Join(err, saveErr)
	}
	if err != nil {
		return published, err
	}
	return published, errors.Join(
		removeStale(filepath.Join(dir, TablesDir), written, isTableFile),
		removeStale(filepath.Join(dir, FiguresDir), written, isFigureFile))
}

// text returns the table as aligned lines, and then the sentences of its caption.
func (t *table) text() string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, line := range append([][]string{t.Head}, t.Rows...) {
		fmt.Fprintln(aligned, strings.Join(line, "\t"))
	}
	_ = aligned.Flush() // a builder takes every write
	const width = 110
	column := width
	for word := range strings.FieldsSeq(t.Caption) {
		if column+len(word) >= width {
			text.WriteString("\n")
			column = 0
		} else {
			text.WriteString(" ")
		}
		text.WriteString(word)
		column += len(word) + 1
	}
	return text.String() + "\n"
}

var tableNames = []string{"summary", "paired", "runs", "curves", "tuning"}

// SaveTables writes each table to dir, as CSV and for LaTeX, and returns their paths. One without rows is left out.
func (r *Report) SaveTables(dir string) (paths []string, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, textfile.Blame(dir, err)
	}
	c := r.comparison()
	m := c.sheetMaker()
	// Both are in the order of tableNames.
	sheets := [][]*record{m.summarySheet(), m.pairedSheet(), m.runSheet(), m.curveSheet(), m.tuningSheet()}
	tables := []*table{c.summary(true), c.pairedTable(), c.runTable(true), c.curveTable(), c.tuningTable()}
	save := func(file string, write func(io.Writer) error) {
		if err == nil {
			paths = append(paths, filepath.Join(dir, file))
			err = atomicfile.Write(filepath.Join(dir, file), write)
		}
	}
	for i, name := range tableNames {
		if len(sheets[i]) > 0 {
			save(name+".csv", func(w io.Writer) error { return writeCSV(w, sheets[i]) })
		}
		if tables[i] != nil {
			save(name+".tex", tables[i].writeLaTeX)
		}
	}
	return paths, err
}

// removeStale removes what an earlier command of the sweep wrote and this one has not, as it shows other runs.
// A file with a name that no report gives is the user's, and stays.
func removeStale(dir string, written []string, isOurs func(stem, extension string) bool) (err error) {
	entries, _ := os.ReadDir(dir) // it has just been written to
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		stem, extension, _ := strings.Cut(entry.Name(), ".")
		if isOurs(stem, extension) && !slices.Contains(written, path) {
			err = errors.Join(err, atomicfile.Remove(path))
		}
	}
	return err
}

func isTableFile(stem, extension string) bool {
	return slices.Contains(tableNames, stem) && (extension == "csv" || extension == "tex")
}

func isFigureFile(stem, extension string) bool {
	isScore := func(id string) bool {
		_, builtIn := builtInScore(strings.ReplaceAll(id, "-", "_"))
		name, own := strings.CutPrefix(id, "metric-")
		return builtIn || own && !strings.Contains(name, "-")
	}
	isCurve := func(x string) bool {
		id, found := strings.CutSuffix(strings.TrimPrefix(stem, "final-"), "-"+x)
		return found && isScore(id)
	}
	id, isFrontier := strings.CutPrefix(stem, "frontier-")
	isTopology := strings.TrimRight(stem, "-0123456789") == "topology"
	known := isTopology || isFrontier && isScore(id) || isCurve(gapCost.id) || slices.ContainsFunc(plan.Costs, isCurve)
	return known && slices.Contains(Formats, extension)
}
