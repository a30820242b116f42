package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// This file follows a view's choices of settings, and checks all its names.

// terms returns the words that a group answers to. They include the values that its runs ignore:
// a ring belongs to the slice degree=6 of a grid as much as to any other.
func (g *group) terms() []string {
	terms := []string{g.name, g.label}
	if g.cell.Setting != "" {
		terms = append(terms, g.cell.Setting)
	}
	for _, a := range slices.Concat(g.naming, g.tuned, g.ignored) {
		terms = append(terms, a.key+"="+a.value, lastPart(a.key)+"="+a.value, a.value)
	}
	return terms
}

// matching returns the groups that a user means by a name, or by some terms with commas between them.
// It takes the strictest reading that fits any, so a setting called Full is not taken for the graph of that name.
func (c *comparison) matching(selector string) []*group {
	selector = strings.TrimSpace(selector)
	having := func(equal func(a, b string) bool, terms ...string) func(*group) bool {
		return func(g *group) bool {
			own := g.terms()
			return !slices.ContainsFunc(terms, func(term string) bool {
				return !slices.ContainsFunc(own, func(known string) bool { return equal(known, strings.TrimSpace(term)) })
			})
		}
	}
	same := func(a, b string) bool { return a == b }
	for _, fits := range []func(*group) bool{
		func(g *group) bool {
			return selector != "" && slices.Contains([]string{g.name, g.label, g.cell.Setting}, selector)
		},
		having(same, selector), // a value may have commas of its own
		having(same, strings.Split(selector, ",")...),
		having(strings.EqualFold, strings.Split(selector, ",")...),
	} {
		if found := slices.DeleteFunc(slices.Clone(c.groups), func(g *group) bool { return !fits(g) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

// listed is matching, and also takes a list such as "Full,Delta", whose terms no one group has together.
func (c *comparison) listed(selector string) (groups []*group) {
	if found := c.matching(selector); len(found) > 0 {
		return found
	}
	for term := range strings.SplitSeq(selector, ",") {
		found := c.matching(term)
		if len(found) == 0 {
			return nil
		}
		groups = append(groups, found...)
	}
	return groups
}

// choose lists the groups to show, and gives each its baseline. A choice that fits nothing is passed over.
func (c *comparison) choose() {
	for _, selector := range c.view.Only {
		for _, g := range c.listed(selector) {
			if !g.outside && !slices.Contains(c.shown, g) {
				c.shown = append(c.shown, g)
			}
		}
	}
	within := slices.DeleteFunc(slices.Clone(c.groups), func(g *group) bool { return g.outside })
	if c.shown == nil {
		c.shown = within
	} else if len(c.shown) < len(within) {
		c.note("%d of the %d settings were chosen to be shown.", len(c.shown), len(within))
	}

	var baselines []*group
	if c.view.Baseline != "" {
		baselines = c.matching(c.view.Baseline)
	}
	if first := c.shown[0]; len(baselines) == 0 {
		baselines = []*group{first}
		if setting := first.cell.Setting; setting != "" && c.severalSettings() {
			baselines = slices.DeleteFunc(slices.Clone(c.shown), func(g *group) bool {
				return g.cell.Setting != setting || g.sweep != first.sweep
			})
		}
	}
	for _, g := range c.shown {
		if !slices.Contains(baselines, g) {
			// Where the baseline has a grid, like is compared with like. Of equals, MaxFunc takes the first.
			g.baseline = slices.MaxFunc(baselines, func(a, b *group) int { return g.agreement(a) - g.agreement(b) })
		}
	}
}

func (c *comparison) severalSettings() bool {
	return slices.ContainsFunc(c.shown, func(g *group) bool { return g.cell.Setting != c.shown[0].cell.Setting })
}

// agreement counts the values that name another group, and that this one has too.
func (g *group) agreement(other *group) (count int) {
	for _, a := range other.naming {
		if slices.Contains(g.naming, a) || g.value(a.key) == a.value {
			count++
		}
	}
	return count
}

// check refuses a view that names something which the comparison lacks.
func (c *comparison) check(view plan.View) error {
	if err := view.Check(); err != nil {
		return err
	}
	for _, selector := range view.Only {
		if !slices.ContainsFunc(c.listed(selector), func(g *group) bool { return !g.outside }) {
			return fmt.Errorf("only: %w", c.unknownSetting(selector))
		}
	}
	if view.Baseline != "" && len(c.matching(view.Baseline)) == 0 {
		return fmt.Errorf("baseline: %w", c.unknownSetting(view.Baseline))
	}
	if err := c.checkLabels(view.Labels); err != nil {
		return fmt.Errorf("labels: %w", err)
	}
	if err := c.checkLines(view.Lines); err != nil {
		return fmt.Errorf("lines: %w", err)
	}
	if len(view.Metrics)+len(view.Axes) == 0 {
		return nil
	}
	// Until a run has finished, there is no telling what a learner measures.
	if !slices.ContainsFunc(c.groups, func(g *group) bool { return len(g.finished()) > 0 }) {
		return nil
	}
	return checkQuantities(view, measuredIn(c.groups))
}

func (c *comparison) unknownSetting(selector string) error {
	var known []string
	for _, g := range c.groups {
		if name := cmp.Or(g.cell.Setting, g.name); !g.outside && !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	if !slices.ContainsFunc(known, func(name string) bool { return strings.Contains(name, ",") }) {
		return suggest.Unknown("setting", selector, evenly(known, maxLooks))
	}
	return fmt.Errorf("unknown setting %.80q; choose from %q, or give some of their parts", selector, evenly(known, maxLooks))
}

func (c *comparison) checkLabels(labels map[string]string) error {
	var known []string
	for _, g := range slices.Concat(c.groups, c.cells) {
		known = append(known, g.name, g.cell.Setting, g.value(c.view.Lines))
		for _, a := range slices.Concat(g.naming, g.tuned, g.ignored) {
			known = append(known, a.key, lastPart(a.key), a.key+"="+a.value, lastPart(a.key)+"="+a.value, a.value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if name == "" || !slices.Contains(known, name) {
			nearest, _ := suggest.Nearest(name, slices.DeleteFunc(known, func(k string) bool { return k == "" }))
			return fmt.Errorf("no setting, varied key or value is called %.80q; the nearest is %q", name, nearest)
		}
	}
	return nil
}

func (c *comparison) checkLines(key string) error {
	if key == "" || key == bySetting || slices.ContainsFunc(c.groups, func(g *group) bool { return g.value(key) != "" }) {
		return nil
	}
	if err := configs.Default().Set(key + "="); err != nil && strings.Contains(err.Error(), "unknown key") {
		return errors.New(strings.TrimPrefix(err.Error(), "--set "+key+": "))
	}
	if slices.ContainsFunc(c.groups, func(g *group) bool { return len(g.config()) == 0 }) {
		return nil // a run that has not begun may use it
	}
	return errors.New("no run uses the key " + key)
}

// checkQuantities refuses the metrics and axes of a view that are not among those of the runs.
func checkQuantities(view plan.View, scores []score) error {
	var names []string
	for _, s := range scores {
		names = append(names, s.name)
	}
	for _, name := range view.Metrics {
		if !slices.Contains(names, name) {
			return fmt.Errorf("metrics: %w", suggest.Unknown("metric", name, printable(names)))
		}
	}
	names = slices.Concat(plan.Costs, []string{gapCost.id}, names)
	for _, name := range slices.Sorted(maps.Keys(view.Axes)) {
		if !slices.Contains(names, name) {
			return fmt.Errorf("axes: %w", suggest.Unknown("axis", name, printable(names)))
		}
	}
	return nil
}

func printable(names []string) (texts []string) {
	for _, name := range names {
		texts = append(texts, Printable(name))
	}
	return texts
}
