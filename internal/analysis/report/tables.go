package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/text/plural"
)

// This file has the tables of a comparison that are for people: on the page, in a terminal and in LaTeX.

// table holds plain text, which the page's template escapes.
type table struct {
	Caption string
	Head    []string
	Rows    [][]string
}

// builder makes a table with a row for each item.
type builder[T any] struct {
	*table
	items []T
}

func tableOf[T any](items []T) builder[T] {
	return builder[T]{&table{Rows: make([][]string, len(items))}, items}
}

// column adds one, and reports that it has, unless no row has a value for it.
func (b builder[T]) column(head string, cell func(T) string) bool {
	var cells []string
	for _, item := range b.items {
		cells = append(cells, cmp.Or(cell(item), absent))
	}
	if !slices.ContainsFunc(cells, func(text string) bool { return text != absent }) {
		return false
	}
	b.Head = append(b.Head, head)
	for i, text := range cells {
		b.Rows[i] = append(b.Rows[i], text)
	}
	return true
}

// say adds a sentence to the caption.
func (t *table) say(format string, args ...any) {
	t.Caption = strings.TrimSpace(t.Caption + " " + fmt.Sprintf(format, args...))
}

func labelOf(g *group) string { return g.label }

// summary has a row for each shown setting. For a paper it leaves out the edges, the seconds, and some columns that do not vary.
func (c *comparison) summary(forPaper bool) *table {
	t := tableOf(c.shown)
	seconds := secondsWords(clockName(c.shown...))
	t.column("setting", labelOf)
	t.say("Means over the finished runs, ± their 95%% interval (Student's t).")
	if c.tunedColumns(t) {
		t.say("Tuning chose %s on the validation split.", c.tunedNames())
	}
	if slices.ContainsFunc(c.shown, func(g *group) bool { return len(g.tuned) > 0 && len(g.cell.Edge) > 0 }) {
		t.say("A star marks the lowest or highest value tried.")
	}
	runs := func(g *group) string { return fmt.Sprintf("%d/%d", g.row().Finished, g.planned) }
	usual := fmt.Sprintf("%d/%[1]d", c.shown[0].planned)
	if forPaper && !slices.ContainsFunc(c.shown, func(g *group) bool { return runs(g) != usual }) {
		t.say("Each setting has %s.", plural.Count(c.shown[0].planned, "seed"))
	} else {
		t.column("runs", runs)
	}
	divergedColumn(t)
	if !forPaper {
		t.column("edges", func(g *group) string { return g.row().Edges.meanOnly() })
	}
	if !forPaper || c.differ(gapCost.of) {
		t.column("spectral gap", func(g *group) string { return g.row().Gap.meanOnly() })
	}
	for i, s := range c.scores {
		t.column(s.heading(c.view), func(g *group) string { return s.text(s.over(g)) })
		if i == 0 {
			c.differenceColumns(t, s)
		}
		if s.id == learning.Accuracy {
			t.column("over all samples (%)", func(g *group) string { return g.row().PooledAccuracy.text(2) })
		}
	}
	if forPaper {
		t.column("bytes per node", func(g *group) string { return g.row().NodeBytes.meanSize() })
	} else if t.column("bytes", func(g *group) string { return g.row().Bytes.bytes() }) {
		t.say("Bytes are those of all nodes.")
		t.column(seconds, func(g *group) string { return g.row().Seconds.text(1) })
	}
	t.column("reached", func(g *group) string {
		if g.target() == nil {
			return absent
		}
		return fmt.Sprintf("%g%% in %d/%d", *g.target(), g.row().RoundsToTarget.N, g.row().Finished)
	})
	t.column("rounds to target", func(g *group) string { return g.row().RoundsToTarget.text(1) })
	t.column("bytes to target", func(g *group) string { return g.row().BytesToTarget.bytes() })
	if !forPaper || c.timed() || anySimulated(c.shown) {
		t.column(seconds+" to target", func(g *group) string { return g.row().SecondsToTarget.text(1) })
	}
	if clockName(c.shown...) == "mixed" {
		t.column("clock", func(g *group) string { return g.row().Clock })
	}
	if slices.ContainsFunc(runsOf(c.shown), func(r listedRun) bool { return r.unaligned() && r.cell.target() != nil }) {
		t.say("Without the barrier, the rounds to the target are the mean over the nodes.")
	}
	return t.table
}

func divergedColumn(t builder[*group]) {
	if slices.ContainsFunc(t.items, func(g *group) bool { return g.diverged() > 0 }) {
		t.column("diverged", func(g *group) string { return strconv.Itoa(g.diverged()) })
		t.say("Runs that diverged are left out of the means.")
	}
}

// tunedKeys lists those of some groups.
func tunedKeys(groups []*group) (keys []string) {
	for _, g := range groups {
		for _, a := range g.tuned {
			if !slices.Contains(keys, a.key) {
				keys = append(keys, a.key)
			}
		}
	}
	return keys
}

// tunedNames words the tuned keys for a sentence.
func (c *comparison) tunedNames() string {
	var names []string
	for _, key := range tunedKeys(c.shown) {
		names = append(names, c.namer.key(key))
	}
	return strings.Join(names, " and ")
}

// tunedColumns gives the values that tuning has tried, and reports whether there are any.
func (c *comparison) tunedColumns(t builder[*group]) bool {
	keys := tunedKeys(t.items)
	for _, key := range keys {
		t.column(Printable(c.namer.key(key)), func(g *group) string {
			i := slices.IndexFunc(g.tuned, func(a assignment) bool { return a.key == key })
			if i < 0 {
				return absent
			}
			value := Printable(cmp.Or(c.view.Labels[g.tuned[i].value], g.tuned[i].value))
			if slices.Contains(g.cell.Edge, key) {
				return value + "*"
			}
			return value
		})
	}
	return len(keys) > 0
}

// paired returns the shown settings that have a baseline, and the label of that if it is the same for all.
func (c *comparison) paired() (groups []*group, common string) {
	groups = slices.DeleteFunc(slices.Clone(c.shown), func(g *group) bool { return g.baseline == nil })
	if len(groups) > 0 && !slices.ContainsFunc(groups, func(g *group) bool { return g.baseline != groups[0].baseline }) {
		common = groups[0].baseline.label
	}
	return groups, common
}

func baselineOf(g *group) string {
	if g.baseline == nil {
		return absent
	}
	return g.baseline.label
}

func (c *comparison) differenceColumns(t builder[*group], s score) {
	if !t.column("difference", func(g *group) string { return g.difference(s).text(s) }) {
		return
	}
	if _, common := c.paired(); common != "" {
		t.say("The difference in %s, paired by seed, is from %s.", s.words(), common)
	} else {
		t.column("from", baselineOf)
		t.say("The difference in %s is paired by seed.", s.words())
	}
}

// pairedTable is nil if no seed has finished for both a setting and its baseline.
func (c *comparison) pairedTable() *table {
	groups, common := c.paired()
	if len(c.scores) == 0 || !slices.ContainsFunc(groups, func(g *group) bool { return g.difference(c.scores[0]).N > 0 }) {
		return nil
	}
	main := c.scores[0]
	t := tableOf(groups)
	t.column("setting", labelOf)
	if common == "" {
		t.column("baseline", baselineOf)
	}
	t.column("pairs", func(g *group) string { return strconv.Itoa(g.difference(main).N) })
	if slices.ContainsFunc(groups, func(g *group) bool { return g.diverged()+g.baseline.diverged() > 0 }) {
		t.column("diverged", func(g *group) string { return fmt.Sprint(g.diverged(), " vs ", g.baseline.diverged()) })
	}
	t.say("Each setting minus its baseline, over the seeds that both have finished: the mean ± its 95%% interval (Student's t).")
	if common != "" {
		t.say("The baseline is %s.", common)
	}
	for i, s := range c.scores {
		t.column("Δ "+strings.Replace(s.heading(c.view), "(%)", "(points)", 1), func(g *group) string {
			return g.difference(s).text(s)
		})
		if i == 0 && t.column("p", func(g *group) string { return pText(g.difference(s).p) }) {
			t.say("The p-value is that of the two-sided paired t-test, with no correction for several comparisons.")
		}
	}
	t.column("times fewer bytes", func(g *group) string {
		if ratio := g.fewerBytes(); ratio != nil {
			return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(*ratio)))), *ratio) // to three digits
		}
		return absent
	})
	return t.table
}

func pText(p *float64) string {
	if p != nil && *p < 0.001 {
		return "<0.001"
	}
	return optional("%.3f", p)
}

// fewerBytes returns the baseline's bytes a node over the group's, or nil if either has none.
func (g *group) fewerBytes() *float64 {
	ours := g.row().NodeBytes.Mean
	theirs := g.baseline.row().NodeBytes.Mean
	if ours == 0 || theirs == 0 {
		return nil
	}
	return new(theirs / ours)
}

// rivals returns the cells that competed in tuning for the shown settings.
func (c *comparison) rivals() []*group {
	return slices.DeleteFunc(c.shownCells(), func(g *group) bool { return len(g.cell.Tuned) == 0 })
}

// shownCells returns the cells behind the shown settings, with those that lost to them in tuning.
func (c *comparison) shownCells() (cells []*group) {
	for _, g := range c.shown {
		if len(g.cell.Tuned) == 0 || len(g.tuned) == 0 && !g.trial {
			cells = append(cells, g)
			continue
		}
		for _, other := range c.cells {
			if other.sweep == g.sweep && other.contest == g.contest {
				cells = append(cells, other)
			}
		}
	}
	return cells
}

// tuningTable has what each tuned value scored on the validation split. It is nil if nothing was tuned.
func (c *comparison) tuningTable() *table {
	cells := c.rivals()
	if len(cells) == 0 {
		return nil
	}
	t := tableOf(cells)
	t.column("setting", labelOf)
	c.tunedColumns(t)
	t.say("What tuning went by: means over the seeds, on the validation split.")
	t.column("runs", func(g *group) string { return fmt.Sprintf("%d/%d", len(g.finished()), g.planned) })
	divergedColumn(t)
	for _, s := range c.measured {
		t.column(s.heading(c.view), func(g *group) string {
			if g.sweep.plan.TunedBy != s.name || g.cell.Validation == nil {
				return absent
			}
			return s.text(Estimate{N: 1, Mean: *g.cell.Validation})
		})
	}
	t.column("chosen", func(g *group) string {
		if g.cell.Trial {
			return absent
		}
		return "yes"
	})
	if slices.ContainsFunc(cells, func(g *group) bool { return len(g.tuned) > 0 && len(g.cell.Edge) > 0 }) {
		t.say("A star marks a choice at an end of its list.")
	}
	return t.table
}
