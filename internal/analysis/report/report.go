// Package report turns run folders into one offline HTML page, and into figures for papers.
// It only reads the folders, so it also works on runs that are under way.
package report

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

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
	// Rows compares the settings. It is nil in the report of a single run.
	Rows []Row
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

// table holds plain text, which the page's template escapes.
type table struct {
	Caption string
	Head    []string
	Rows    [][]string
}

// Load reads the folders of runs and sweeps. One run is shown in depth; several are compared.
func Load(dirs ...string) (*Report, error) {
	var c comparison
	var loose []*run
	seen := map[string]bool{}
	for _, dir := range dirs {
		info, err := os.Stat(dir)
		if err != nil {
			return nil, textfile.Blame(dir, err)
		}
		if !info.IsDir() {
			return nil, fmt.Errorf("%s is a file; name the folder of a run or a sweep", dir)
		}
		if seen[absolute(dir)] {
			continue
		}
		seen[absolute(dir)] = true
		p, err := plan.Read(dir)
		if err == nil {
			c.addSweep(dir, p)
			continue
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		r, err := openRun(dir)
		if err != nil {
			return nil, err
		}
		loose = append(loose, r)
	}
	if len(loose) == 1 && c.groups == nil {
		return loose[0].report(), nil
	}
	c.addRuns(loose)
	return c.report(), nil
}

func absolute(dir string) string {
	if whole, err := filepath.Abs(dir); err == nil {
		return whole
	}
	return dir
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
