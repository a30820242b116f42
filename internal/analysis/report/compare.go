package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/runlog"
)

const (
	maxLines      = 12 // in one figure
	maxSeeds      = 10 // behind one line
	maxTopologies = 6
	maxListedRuns = 500
)

// report sets the groups side by side.
func (c *comparison) report() *Report {
	c.separateLabels()
	page := &Report{Title: strings.Join(c.titles, ", "), Status: runlog.Complete}
	for _, g := range c.groups {
		row := g.row()
		page.Rows = append(page.Rows, row)
		if row.Finished < row.Planned {
			page.Status = "unfinished"
		}
	}
	page.Outcome = &table{
		Caption: "Means over the finished runs, ± their 95% interval (Student's t). Bytes are those of all nodes.",
	}
	page.Outcome.Head, page.Outcome.Rows = Table(page.Rows)
	c.noteMetrics(MetricsOf(page.Rows))
	page.add(section{Title: "Results", Figures: finals(page.Rows)})
	page.add(section{Title: "Learning", Figures: c.learning()})
	page.add(section{Title: "Topologies", Figures: c.topologies()})
	page.add(section{Title: "Each run", Folded: page.Status == runlog.Complete, Tables: []*table{c.runTable(page.Rows)}})
	page.Notes = c.allNotes()
	return page
}

func (c *comparison) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *comparison) noteMetrics(names []string) {
	if len(names) > MaxMetrics {
		c.note(metricsNote, MaxMetrics, len(names))
	}
}

// allNotes returns the comparison's notes and its runs', each once. Reading a run adds to them, so it comes last.
func (c *comparison) allNotes() (notes []string) {
	all := slices.Clone(c.notes)
	degraded := 0
	for _, g := range c.groups {
		for _, r := range g.runs {
			all = append(all, r.notes...)
			if r.status() == runlog.Degraded {
				degraded++
			}
		}
	}
	if degraded > 0 {
		notes = append(notes,
			fmt.Sprintf("Degraded runs, which went on without some messages, count as finished. There are %d.", degraded))
	}
	for _, note := range all {
		if len(notes) < maxNotes && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// learning draws a line for each setting, which is the mean over its seeds.
func (c *comparison) learning() []*figure {
	groups := evenly(c.groups, maxLines)
	if len(groups) < len(c.groups) {
		c.note("The curves show %d of the %d settings. Name some runs' folders to compare others.",
			len(groups), len(c.groups))
	}
	var names []string
	var all []curves
	for _, g := range groups {
		runs := g.finished()
		if len(runs) == 0 {
			runs = g.runs
		}
		if len(runs) > maxSeeds {
			runs = runs[:maxSeeds]
			c.note("The curves come from the first %d seeds.", maxSeeds)
		}
		var seeds []curves
		for _, r := range runs {
			seeds = append(seeds, r.readLogs().curves())
		}
		names = append(names, g.label)
		all = append(all, overSeeds(seeds))
	}
	if !slices.ContainsFunc(all, func(c curves) bool { return c.evaluations() > 1 }) {
		c.note("No run has been evaluated twice, so there are no curves of %s. eval.every sets how often they are.",
			scoresOf(all...))
	}
	c.noteMetrics(namesIn(all))
	return learningFigures(names, all, "Mean and range over seeds.")
}

// scoresOf says in a word what the runs' evaluations give.
func scoresOf(runs ...curves) string {
	if slices.ContainsFunc(runs, func(c curves) bool { return len(c.accuracy) == 0 && c.evaluations() > 0 }) {
		return "test scores"
	}
	return "accuracy"
}

// topologies draws the first seed's graph of each setting that has another kind, degree or size.
func (c *comparison) topologies() (figures []*figure) {
	seen := map[[5]string]bool{}
	for _, g := range c.groups {
		if len(g.runs) == 0 || !g.runs[0].gossips() {
			continue
		}
		r := g.runs[0]
		s := r.settings
		kind := [5]string{s["nodes"], s["graph.kind"], s["graph.degree"], s["graph.rewire"], s["graph.file"]}
		if seen[kind] {
			continue
		}
		seen[kind] = true
		if len(figures) == maxTopologies {
			c.note("Only the first %d topologies are drawn.", maxTopologies)
			break
		}
		figures = append(figures, r.topology(fmt.Sprint("topology-", len(figures)+1), g.label))
	}
	if len(figures) == 1 && figures[0] != nil {
		figures[0].Name = "topology"
		figures[0].Title = "Topology"
	}
	return figures
}

// runColumn is a column of the table of runs, for those that have a summary.
type runColumn struct {
	head string
	cell func(*runlog.Summary) string
}

// runColumns returns the scores that the rows are compared by, and the costs.
func runColumns(rows []Row) (columns []runColumn) {
	add := func(head string, cell func(*runlog.Summary) string) {
		columns = append(columns, runColumn{head, cell})
	}
	metrics := tabled(rows)
	otherScores := shownByLoss(rows) || len(metrics) > 0
	if !otherScores || slices.ContainsFunc(rows, func(r Row) bool { return r.Accuracy.N > 0 }) {
		add("accuracy (%)", func(s *runlog.Summary) string { return optional("%.2f", s.AccuracyMean) })
	}
	if shownByLoss(rows) {
		add("loss", func(s *runlog.Summary) string { return optional("%.4g", FinalLoss(s)) })
	}
	for _, name := range metrics {
		add(Printable(name), func(s *runlog.Summary) string { return metricText(FinalMetrics(s), name) })
	}
	add("rounds", func(s *runlog.Summary) string { return strconv.Itoa(s.Rounds) })
	add("bytes", func(s *runlog.Summary) string { return size(float64(s.BytesSent)) })
	add("seconds", func(s *runlog.Summary) string { return fmt.Sprintf("%.1f", s.Seconds) })
	return columns
}

// runTable has a line for each run. Its last column, which has no heading, holds the error of one that failed.
func (c *comparison) runTable(rows []Row) *table {
	columns := runColumns(rows)
	t := &table{Head: []string{"folder", "setting", "status"}}
	for _, column := range columns {
		t.Head = append(t.Head, column.head)
	}
	t.Head = append(t.Head, "")
	for _, g := range c.groups {
		for _, r := range g.runs {
			if len(t.Rows) == maxListedRuns {
				t.Caption = fmt.Sprintf("The first %d runs.", maxListedRuns)
				return t
			}
			t.Rows = append(t.Rows, append([]string{r.name, g.label, r.status()}, r.cells(columns)...))
		}
	}
	return t
}

func (r *run) cells(columns []runColumn) (cells []string) {
	if r.summary == nil {
		return append(slices.Repeat([]string{absent}, len(columns)), "")
	}
	for _, column := range columns {
		cells = append(cells, column.cell(r.summary))
	}
	return append(cells, r.summary.Error)
}
