package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/text/plural"
)

// assignment is a config key and its value.
type assignment struct{ key, value string }

// group is the runs that differ only in their seeds. Users know it as a setting.
type group struct {
	runs    []*run
	planned int
	origin  string // its sweep's or its first run's folder
	// naming tells it from the others. The tuned values do not, as only the best are shown.
	naming, tuned, ignored []assignment

	// These are set in a sweep.
	sweep   *sweep
	cell    plan.Cell
	contest string // the same for cells that differ only in tuned keys
	trial   bool   // it has lost in tuning, or tuning has not chosen yet
	outside bool   // the user has named another part of the sweep

	// name is for users to choose it by. label is the same in the words that they have chosen.
	name, label string
	// line is the label of the groups that share its colour, and variant tells it from those.
	line, variant string
	look          look
	baseline      *group // nil if it has none, as a baseline itself

	// These are worked out once.
	summed   *Row
	averaged *curves
}

func (g *group) finished() []*run {
	return slices.DeleteFunc(slices.Clone(g.runs), func(r *run) bool { return !r.finished() })
}

func (g *group) diverged() (count int) {
	for _, r := range g.runs {
		if r.summary.Diverged() {
			count++
		}
	}
	return count
}

// config returns that of its first run. It is empty if none has begun.
func (g *group) config() map[string]string {
	if len(g.runs) == 0 {
		return nil
	}
	return g.runs[0].settings
}

// value returns what its runs have for a key, or "" if they do not use it.
func (g *group) value(key string) string {
	for _, a := range slices.Concat(g.naming, g.tuned) {
		if strings.EqualFold(a.key, key) {
			return a.value
		}
	}
	return g.config()[strings.ToLower(key)]
}

func (g *group) target() *float64 {
	if g.sweep == nil {
		return nil
	}
	return g.sweep.plan.Target
}

// shortfall says which of some groups' runs give no result. It is empty if all have finished.
func shortfall(groups ...*group) (remarks []string) {
	var planned, finished, diverged int
	for _, g := range groups {
		planned += g.planned
		finished += len(g.finished())
		diverged += g.diverged()
	}
	if diverged > 0 {
		remarks = append(remarks, fmt.Sprintf("%d of %d diverged", diverged, planned))
	}
	if left := planned - finished - diverged; left > 0 {
		remarks = append(remarks, fmt.Sprintf("%d of %d unfinished", left, planned))
	}
	return remarks
}

const maxNamingKeys = 3

var seedKeys = []string{"seed", "data.seed", "graph.seed"}

// addRuns groups runs by their config, and names the groups by the keys that tell them apart if those are few.
func (c *comparison) addRuns(runs []*run) {
	if len(runs) == 0 {
		return
	}
	c.titles = append(c.titles, plural.Count(len(runs), "run"))
	var groups []*group
	var configs []map[string]string
	for _, r := range runs {
		config := maps.Clone(r.settings)
		for _, key := range seedKeys {
			delete(config, key)
		}
		i := slices.IndexFunc(configs, func(other map[string]string) bool { return maps.Equal(config, other) })
		// A repeat of one seed is no new sample, and would narrow the interval.
		repeats := func(other *run) bool { return maps.Equal(r.settings, other.settings) }
		if i < 0 || slices.ContainsFunc(groups[i].runs, repeats) {
			i = len(groups)
			groups = append(groups, &group{origin: r.name})
			configs = append(configs, config)
		}
		groups[i].runs = append(groups[i].runs, r)
		groups[i].planned++
	}
	for i, g := range groups {
		g.naming = distinguish(configs[i], configs)
		if folder, _, inSweep := strings.Cut(g.origin, "/seed-"); inSweep && len(g.runs) > 1 {
			g.origin = folder
		}
	}
	c.cells = append(c.cells, groups...)
	c.groups = append(c.groups, groups...)
}

// distinguish names a config by the keys that all have and that differ, and then likewise among those that agree with
// it so far, such as the runs of one strategy. Last come the keys that those lack. It returns nil if all that is too many.
func distinguish(config map[string]string, rivals []map[string]string) (naming []assignment) {
	for {
		var common, own []assignment
		for _, key := range slices.Sorted(maps.Keys(config)) {
			lacks := func(other map[string]string) bool { return other[key] == "" }
			differs := func(other map[string]string) bool { return other[key] != config[key] }
			switch {
			case config[key] == "" || !slices.ContainsFunc(rivals, differs):
			case slices.ContainsFunc(rivals, lacks):
				own = append(own, assignment{key, config[key]})
			default:
				common = append(common, assignment{key, config[key]})
			}
		}
		naming = append(naming, common...)
		if common == nil {
			naming = append(naming, own...)
			break
		}
		rivals = slices.DeleteFunc(slices.Clone(rivals), func(other map[string]string) bool {
			return slices.ContainsFunc(common, func(a assignment) bool { return other[a.key] != a.value })
		})
	}
	if len(naming) > maxNamingKeys {
		return nil
	}
	return naming
}
