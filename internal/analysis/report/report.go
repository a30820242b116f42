// Package report turns run folders into one offline HTML page, and into tables and figures for papers.
// It only reads the folders, so it also works on runs that are under way.
package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"gonum.org/v1/plot/vg"

	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Report is a page, ready to be written.
type Report struct {
	Title    string
	Status   string
	Problem  string
	Warnings []string
	Facts    []fact
	Outcome  *table
	Notes    []string
	Sections []section
	// comparison is what the saved tables are of. A single run is a comparison with one setting.
	comparison func() *comparison
}

// fact is a headline figure at the top of the page.
type fact struct{ Name, Value, Detail string }

// section is a part of the page. One that is folded opens at a click.
type section struct {
	Title   string
	Folded  bool
	Figures []*figure
	Tables  []*table
}

// Load is LoadAs with no choices.
func Load(dirs ...string) (*Report, error) { return LoadAs(plan.View{}, dirs...) }

// LoadAs reads the folders of runs, sweeps and sweeps' settings. One run is shown in depth; several are compared.
//
// The view wins over those of the sweeps, and is refused if it names something that the runs lack.
// In a sweep's own view that is only a warning, since its runs are done and their results wanted.
func LoadAs(view plan.View, dirs ...string) (*Report, error) {
	if err := view.Check(); err != nil {
		return nil, err
	}
	var from sources
	for _, dir := range dirs {
		if err := from.open(dir); err != nil {
			return nil, err
		}
	}
	if len(from.runs) == 1 && from.sweeps == nil {
		page, err := from.runs[0].report(view)
		if err == nil {
			page.setWidth(view.Width)
		}
		return page, err
	}
	c := newComparison(from, view)
	if err := c.check(view); err != nil {
		return nil, err
	}
	page := c.report()
	page.setWidth(c.view.Width)
	if from.isOneSweep() && from.sweeps[0].plan.View != nil {
		if err := c.check(*from.sweeps[0].plan.View); err != nil {
			page.Warnings = append(page.Warnings, fmt.Sprintf("A choice in [report] is passed over: %v", err))
		}
	}
	return page, nil
}

func (r *Report) setWidth(inches float64) {
	for _, s := range r.Sections {
		for _, f := range s.Figures {
			f.width = vg.Length(inches) * vg.Inch
		}
	}
}

// add appends a section, without the figures and tables that are nil, unless that is all of them.
func (r *Report) add(s section) {
	s.Figures = slices.DeleteFunc(s.Figures, func(f *figure) bool { return f == nil })
	s.Tables = slices.DeleteFunc(s.Tables, func(t *table) bool { return t == nil })
	if len(s.Figures)+len(s.Tables) > 0 {
		r.Sections = append(r.Sections, s)
	}
}

//go:embed page.html
var pageText string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{"svg": inline}).Parse(pageText))
})

// inline returns a figure as an element. The SVG canvas has escaped every text in it.
func inline(f *figure) (template.HTML, error) {
	var svg bytes.Buffer
	err := f.writeSVG(&svg)
	_, element, _ := bytes.Cut(svg.Bytes(), []byte("<svg"))
	return template.HTML("<svg" + string(element)), err
}

// Save replaces the file at path with the page.
func (r *Report) Save(path string) error {
	return atomicfile.Write(path, func(w io.Writer) error { return page().Execute(w, r) })
}

// Formats are those that SaveFigures takes.
var Formats = []string{"svg", "pdf"}

// SaveFigures writes each figure to a file in dir, and returns their paths.
func (r *Report) SaveFigures(dir, format string) (paths []string, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, textfile.Blame(dir, err)
	}
	for _, s := range r.Sections {
		for _, f := range s.Figures {
			path := filepath.Join(dir, f.Name+"."+format)
			write := f.writeSVG
			if format == "pdf" {
				write = f.writePDF
			}
			if err := atomicfile.Write(path, write); err != nil {
				return paths, err
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}
