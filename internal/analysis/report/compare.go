package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/store/runlog"
)

const (
	maxLines      = 12 // in one figure
	maxSeeds      = 10 // behind one line
	maxTopologies = 6
	maxListedRuns = 500
)

func (c *comparison) report() *Report {
	c.separateLabels()
	page := &Report{Title: strings.Join(c.titles, ", "), Status: runlog.Complete}
	for _, g := range c.groups {
		row := g.row()
		if page.Rows = append(page.Rows, row); row.Finished < row.Planned {
			page.Status = "unfinished"
		}
	}
	page.Outcome = &table{Caption: "Means over the finished runs, ± their 95% interval (Student's t). Bytes are those of all nodes."}
	page.Outcome.Head, page.Outcome.Rows = Table(page.Rows)
	page.add(section{Title: "Results", Figures: finals(page.Rows)})
	page.add(section{Title: "Learning", Figures: c.learning()})
	page.add(section{Title: "Topologies", Figures: c.topologies()})
	page.add(section{Title: "Each run", Folded: page.Status == runlog.Complete, Tables: []*table{c.runTable()}})
	degraded := 0
	for _, g := range c.groups {
		for _, r := range g.runs {
			if c.notes = append(c.notes, r.notes...); r.status() == runlog.Degraded {
				degraded++
			}
		}
	}
	if degraded > 0 {
		page.Notes = append(page.Notes, fmt.Sprintf("Degraded runs, which went on without some messages, count as finished. There are %d.", degraded))
	}
	for _, note := range c.notes {
		if len(page.Notes) < maxNotes && !slices.Contains(page.Notes, note) {
			page.Notes = append(page.Notes, note)
		}
	}
	return page
}

// finals draws each setting's final accuracy against what it cost, and against its graph's gap where those differ.
func finals(rows []Row) []*figure {
	against := func(x axis, of func(Row) Estimate) (ch chart, distinct int) {
		ch, seen := chart{x: x, y: axis{label: "Final test accuracy (%)"}}, map[float64]bool{}
		for _, r := range rows {
			s := series{name: r.Label}
			if a := r.Accuracy; a.N > 0 && of(r).N > 0 {
				s.points, seen[of(r).Mean] = []point{{of(r).Mean, a.Mean, max(0, a.Mean-a.Margin), min(100, a.Mean+a.Margin)}}, true
			}
			ch.series = append(ch.series, s)
		}
		return ch, len(seen)
	}
	caption := "Bars are 95% intervals, where there are several seeds."
	if len(rows) > maxLabels {
		caption += " There are too many settings to name."
	}
	bytes, _ := against(axis{label: byBytes.axis.label, bytes: true, mayLog: true}, func(r Row) Estimate { return r.Bytes })
	seconds, _ := against(axis{label: "Seconds", mayLog: true}, func(r Row) Estimate { return r.Seconds })
	figures := []*figure{
		bytes.scatter("final-accuracy-bytes", "Final accuracy against bytes", caption),
		seconds.scatter("final-accuracy-seconds", "Final accuracy against seconds", caption),
	}
	if gaps, distinct := against(axis{label: "Spectral gap", mayLog: true}, func(r Row) Estimate { return r.Gap }); distinct > 1 {
		figures = append(figures, gaps.scatter("final-accuracy-gap", "Final accuracy against spectral gap", caption))
	}
	return figures
}

func (c *comparison) learning() []*figure {
	groups := evenly(c.groups, maxLines)
	if len(groups) < len(c.groups) {
		c.notes = append(c.notes, fmt.Sprintf("The curves show %d of the %d settings. Name some runs' folders to compare others.", len(groups), len(c.groups)))
	}
	var names []string
	var all []curves
	for _, g := range groups {
		runs := g.finished()
		if len(runs) == 0 {
			runs = g.runs
		}
		if len(runs) > maxSeeds {
			runs, c.notes = runs[:maxSeeds], append(c.notes, fmt.Sprintf("The curves come from the first %d seeds.", maxSeeds))
		}
		var seeds []curves
		for _, r := range runs {
			seeds = append(seeds, r.readLogs().curves())
		}
		names, all = append(names, g.label), append(all, overSeeds(seeds))
	}
	if !slices.ContainsFunc(all, func(c curves) bool { return len(c.accuracy) > 1 }) {
		c.notes = append(c.notes, "No run has been evaluated twice, so there are no curves of accuracy. eval.every sets how often they are.")
	}
	return learning(names, all, "Mean and range over seeds.")
}

// topologies draws the first seed's graph of each setting that has another kind, degree or size.
func (c *comparison) topologies() (figures []*figure) {
	seen := map[[5]string]bool{}
	for _, g := range c.groups {
		if len(g.runs) == 0 || !g.runs[0].gossips() {
			continue
		}
		r := g.runs[0]
		kind := [5]string{r.settings["nodes"], r.settings["graph.kind"], r.settings["graph.degree"], r.settings["graph.rewire"], r.settings["graph.file"]}
		if seen[kind] {
			continue
		}
		if seen[kind] = true; len(figures) == maxTopologies {
			c.notes = append(c.notes, fmt.Sprintf("Only the first %d topologies are drawn.", maxTopologies))
			break
		}
		figures = append(figures, r.topology(fmt.Sprint("topology-", len(figures)+1), g.label))
	}
	if len(figures) == 1 && figures[0] != nil {
		figures[0].Name, figures[0].Title = "topology", "Topology"
	}
	return figures
}

func (c *comparison) runTable() *table {
	t := &table{Head: []string{"folder", "setting", "status", "accuracy (%)", "rounds", "bytes", "seconds", ""}}
	for _, g := range c.groups {
		for _, r := range g.runs {
			if len(t.Rows) == maxListedRuns {
				t.Caption = fmt.Sprintf("The first %d runs.", maxListedRuns)
				return t
			}
			line := []string{r.name, g.label, r.status(), absent, absent, absent, absent, ""}
			if s := r.summary; s != nil {
				copy(line[3:], []string{optional("%.2f", s.AccuracyMean), strconv.Itoa(s.Rounds), size(float64(s.BytesSent)), fmt.Sprintf("%.1f", s.Seconds), s.Error})
			}
			t.Rows = append(t.Rows, line)
		}
	}
	return t
}
