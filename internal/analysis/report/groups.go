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

	"github.com/starling-learn/starling/internal/store/plan"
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

const maxNamingKeys = 3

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
	for i, g := range groups {
		g.label = cmp.Or(distinguish(configs[i], configs), g.label)
	}
	c.groups = append(c.groups, groups...)
}

// distinguish names a config by the keys that all have and that differ, and then likewise among those
// that agree with it so far, such as the runs of one strategy. It returns "" if that takes too many keys.
func distinguish(config map[string]string, rivals []map[string]string) string {
	var keys, values []string
	for before := -1; before < len(keys); {
		before = len(keys)
		for _, key := range slices.Sorted(maps.Keys(config)) {
			lacks := func(other map[string]string) bool { return other[key] == "" }
			differs := func(other map[string]string) bool { return other[key] != config[key] }
			if !slices.ContainsFunc(rivals, lacks) && slices.ContainsFunc(rivals, differs) {
				keys, values = append(keys, key), append(values, config[key])
			}
		}
		rivals = slices.DeleteFunc(slices.Clone(rivals), func(other map[string]string) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return other[key] != config[key] })
		})
	}
	if len(keys) > maxNamingKeys {
		return ""
	}
	return describe(keys, values)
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
