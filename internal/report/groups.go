package report

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/starling-learn/starling/internal/sweep/plan"
)

// group is the runs that differ only in their seeds.
type group struct {
	label   string
	origin  string // tells it from another group with the same label
	values  []string
	target  *float64
	planned int
	runs    []*run
}

func (g *group) finished() []*run {
	return slices.DeleteFunc(slices.Clone(g.runs), func(r *run) bool { return !r.finished() })
}

type comparison struct {
	titles []string
	groups []*group
	notes  []string
}

func (c *comparison) addSweep(dir string, p *plan.Plan) {
	name := filepath.Base(absolute(dir))
	c.titles = append(c.titles, name)
	for _, cell := range p.Cells {
		g := &group{label: cmp.Or(describe(p.Keys, cell.Values), name), origin: name, values: cell.Values, target: p.Target, planned: len(cell.Runs)}
		for _, folder := range cell.Runs {
			path := filepath.Join(dir, filepath.FromSlash(folder))
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			if r, err := openRun(path); err != nil {
				c.notes = append(c.notes, fmt.Sprintf("A run is left out: %v.", err))
			} else {
				r.name, g.runs = folder, append(g.runs, r)
			}
		}
		c.groups = append(c.groups, g)
	}
}

// addRuns groups runs by their config, and names the groups by the keys that tell them apart if those are few.
func (c *comparison) addRuns(runs []*run) {
	if len(runs) == 0 {
		return
	}
	c.titles = append(c.titles, fmt.Sprint(len(runs), " runs"))
	var groups []*group
	var configs []map[string]string
	for _, r := range runs {
		config := maps.Clone(r.settings)
		maps.DeleteFunc(config, func(key, _ string) bool { return key == "seed" || key == "data.seed" || key == "graph.seed" })
		i := slices.IndexFunc(configs, func(other map[string]string) bool { return maps.Equal(config, other) })
		// A repeat of one seed is no new sample, and would narrow the interval.
		if i < 0 || slices.ContainsFunc(groups[i].runs, func(other *run) bool { return maps.Equal(r.settings, other.settings) }) {
			i, groups, configs = len(groups), append(groups, &group{label: r.name, origin: r.name}), append(configs, config)
		}
		groups[i].runs, groups[i].planned = append(groups[i].runs, r), groups[i].planned+1
	}
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(configs[0])), func(key string) bool {
		differs := slices.ContainsFunc(configs, func(other map[string]string) bool { return other[key] != configs[0][key] })
		return !differs || slices.ContainsFunc(configs, func(other map[string]string) bool { return other[key] == "" })
	})
	for i, g := range groups {
		if len(keys) == 0 || len(keys) > 2 {
			break
		}
		var values []string
		for _, key := range keys {
			values = append(values, configs[i][key])
		}
		g.label = describe(keys, values)
	}
	c.groups = append(c.groups, groups...)
}

// describe names a setting briefly. A word such as ring speaks for itself; a number needs its key.
func describe(keys, values []string) string {
	parts := slices.Clone(values)
	for i, value := range values {
		if strings.IndexFunc(value, unicode.IsLetter) != 0 || slices.Contains([]string{"true", "false", "none", "all"}, value) {
			parts[i] = keys[i][strings.LastIndex(keys[i], ".")+1:] + "=" + value
		}
	}
	return strings.Join(parts, ", ")
}

// separateLabels adds their origin to the labels that occur twice.
func (c *comparison) separateLabels() {
	count := map[string]int{}
	for _, g := range c.groups {
		count[g.label]++
	}
	for _, g := range c.groups {
		if count[g.label] > 1 && g.origin != g.label {
			g.label += " (" + g.origin + ")"
		}
	}
}
