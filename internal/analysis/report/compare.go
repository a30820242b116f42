package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

const (
	maxLines      = 24 // in one figure
	maxTopologies = 6
)

// comparison is several runs or sweeps, as groups that are set side by side.
type comparison struct {
	titles []string
	notes  []string
	view   plan.View
	namer  namer
	// cells has every group. Of those, groups are the ones that can be compared, and shown the ones that are.
	cells, groups, shown []*group
	// These say what a look tells of a group. If neither is set, each has a colour of its own.
	coloursAreLines, shapesAreVariants bool
	// measured has all scores of the shown groups, and scores those that they are compared by, the main one first.
	measured, scores []score
}

// newComparison takes what a view leaves open from the views of the sweeps.
func newComparison(from sources, view plan.View) *comparison {
	c := &comparison{view: view}
	for _, s := range from.sweeps {
		c.addSweep(s)
		if s.plan.View == nil || s.plan.View.Check() != nil {
			continue
		}
		stored := *s.plan.View
		if !from.isOneSweep() { // its list would hide all other folders' settings
			stored.Only = nil
		}
		c.view = c.view.Over(stored)
	}
	c.addRuns(from.runs)
	c.name()
	c.dress()
	c.choose()
	c.measured = measuredIn(c.shown)
	c.scores = chosen(c.view, c.measured)
	if c.scores == nil {
		c.scores = c.usualScores()
	}
	return c
}

func (s sources) isOneSweep() bool {
	return len(s.runs) == 0 && len(s.sweeps) == 1 && s.sweeps[0].isWhole()
}

// usualScores are the accuracy, or what stands for it, and a learner's own metrics.
// A built-in classifier's others would crowd the tables, and are left to the CSV files.
func (c *comparison) usualScores() []score {
	wanted := []string{
		learning.Accuracy, learning.AveragePrefix + learning.Accuracy, learning.RMSE, learning.MAE, learning.R2,
	}
	// A built-in regression's RMSE tells the same as its loss, in the user's own units.
	if slices.ContainsFunc(c.shown, func(g *group) bool { return !g.row().BuiltIn && g.row().lacksAccuracy() }) {
		wanted = append(wanted, learning.Loss)
	}
	return slices.DeleteFunc(usual(c.measured), func(s score) bool { return !s.own && !slices.Contains(wanted, s.name) })
}

// report sets the groups side by side.
func (c *comparison) report() *Report {
	page := &Report{Title: strings.Join(c.titles, ", "), Status: runlog.Complete, Outcome: c.summary(false)}
	page.comparison = func() *comparison { return c }
	if slices.ContainsFunc(c.shown, func(g *group) bool { return len(g.finished())+g.diverged() < g.planned }) {
		page.Status = "unfinished"
	}
	if own := namesIn(curvesOf(c.shown)); len(own) > MaxMetrics && len(c.view.Metrics) == 0 {
		c.note(metricsNote, MaxMetrics, len(own))
	}
	c.noteTuning()
	page.add(section{Title: "Results", Figures: append([]*figure{c.frontier()}, c.finals()...)})
	page.add(section{Title: "Paired differences", Tables: []*table{c.pairedTable()}})
	page.add(section{Title: "Learning", Figures: c.learning()})
	page.add(section{Title: "Topologies", Figures: c.topologies()})
	page.add(section{Title: "Tuning", Tables: []*table{c.tuningTable()}})
	page.add(section{Title: "Each run", Folded: page.Status == runlog.Complete, Tables: []*table{c.runTable(false)}})
	page.Notes = c.allNotes()
	return page
}

func (c *comparison) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// noteTuning speaks of the runs that the comparison hides, or shows though tuning has passed them over.
func (c *comparison) noteTuning() {
	lost := slices.DeleteFunc(c.rivals(), func(g *group) bool { return !g.trial })
	if slices.ContainsFunc(lost, func(g *group) bool { return g.diverged() > 0 }) {
		c.note("Of the runs with values that tuning has not chosen, %s.", shortfall(lost...)[0])
	}
	if slices.ContainsFunc(c.shown, func(g *group) bool { return g.cell.Trial && !g.trial }) {
		c.note("This shows values that tuning has not chosen. Choose among them by the validation split, not by a test score.")
	}
}

// allNotes returns the comparison's notes and its runs', each once. Reading a run adds to them, so it comes last.
func (c *comparison) allNotes() (notes []string) {
	all := slices.Clone(c.notes)
	degraded, asked := 0, 0
	for _, g := range c.shown {
		for _, r := range g.runs {
			all = append(all, r.notes...)
			if r.status() == runlog.Degraded {
				degraded++
			}
			if r.askedLosses() != "" {
				asked++
			}
		}
	}
	if degraded > 0 {
		notes = append(notes,
			fmt.Sprintf("Degraded runs, which went on without some messages, count as finished. There are %d.", degraded))
	}
	if asked > 0 {
		notes[0] += fmt.Sprintf(" In %d of them the config asks for such losses, with faults.drop or faults.churn.", asked)
	}
	for _, note := range all {
		if len(notes) < maxNotes && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// series returns a group as one, without points.
func (c *comparison) series(g *group) series {
	s := series{name: g.label, remarks: shortfall(g), look: g.look}
	if c.isSplit(g) {
		s.family = g.line
		s.member = g.variant
	}
	return s
}

// isSplit reports whether a legend may give a group's line and variant in place of its label.
func (c *comparison) isSplit(g *group) bool {
	return c.coloursAreLines && (g.variant == "" || c.view.Labels[g.name] == "")
}

// caveats are what a figure of some groups must say, beyond its legend.
func caveats(groups []*group) (notes []string) {
	if slices.ContainsFunc(groups, func(g *group) bool { return g.diverged() > 0 && len(g.finished()) > 0 }) {
		notes = append(notes, "Means leave out the runs that diverged.")
	}
	return notes
}

// plotter has a line for each shown setting, or for the best of them if they are too many.
func (c *comparison) plotter() plotter {
	p := plotter{view: c.view, over: "seed", clock: clockName(c.shown...), timed: c.timed()}
	groups := c.shown
	if len(groups) > maxLines {
		var which string
		groups, which = c.best(maxLines)
		p.notes = append(p.notes, fmt.Sprintf("Of %d settings, these are the %s.", len(c.shown), which))
	}
	p.notes = append(p.notes, caveats(groups)...)
	if slices.ContainsFunc(runsOf(groups), func(r listedRun) bool { return r.curves().sampled }) {
		p.notes = append(p.notes, sampledNote)
	}
	for _, g := range groups {
		p.traces = append(p.traces, trace{c.series(g), g.curves()})
	}
	return p
}

func (c *comparison) timed() bool { return slices.ContainsFunc(runsOf(c.shown), listedRun.timed) }

// best returns some of the shown settings, in their order, and says which.
func (c *comparison) best(count int) (groups []*group, which string) {
	if len(c.scores) == 0 {
		return c.shown[:count], fmt.Sprint("first ", count)
	}
	s := c.scores[0]
	merits := map[*group]float64{}
	for _, g := range c.shown {
		merits[g] = math.Inf(-1)
		if e := s.over(g); e.N > 0 {
			merits[g] = s.merit(e.Mean)
		}
	}
	ranked := slices.SortedStableFunc(slices.Values(c.shown), func(a, b *group) int { return cmp.Compare(merits[b], merits[a]) })
	groups = slices.DeleteFunc(slices.Clone(c.shown), func(g *group) bool { return !slices.Contains(ranked[:count], g) })
	end := "highest"
	if s.falls {
		end = "lowest"
	}
	return groups, fmt.Sprintf("%d with the %s final %s", count, end, s.words())
}

// learning draws a line for each setting, which is the mean over its seeds.
func (c *comparison) learning() []*figure {
	if len(c.shown) > maxLines {
		c.note("The curves show %d of the %d settings. Choose others with `starling report --only`.", maxLines, len(c.shown))
	}
	all := curvesOf(c.shown)
	if !slices.ContainsFunc(all, func(c curves) bool { return c.evaluations() > 1 }) {
		c.note("No run has been evaluated twice, so there are no curves of %s. eval.every sets how often they are.",
			scoresOf(all...))
	}
	return c.plotter().figures(c.measured)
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
	for _, g := range c.shown {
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
