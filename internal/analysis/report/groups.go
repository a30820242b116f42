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

	"github.com/starling-learn/starling/internal/runlog/plan"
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

// comparison is several runs or sweeps, as groups that are set side by side.
type comparison struct {
	titles []string
	groups []*group
	notes  []string
}

// addSweep adds a group for each cell of a plan, with those of its runs that have begun.
func (c *comparison) addSweep(dir string, p *plan.Plan) {
	name := filepath.Base(absolute(dir))
	c.titles = append(c.titles, name)
	for _, cell := range p.Cells {
		g := &group{
			label: cmp.Or(describe(p.Keys, cell.Values), name), origin: name,
			values: cell.Values, target: p.Target, planned: len(cell.Runs),
		}
		for _, folder := range cell.Runs {
			path := filepath.Join(dir, filepath.FromSlash(folder))
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			r, err := openRun(path)
			if err != nil {
				c.note("A run is left out: %v.", err)
				continue
			}
			r.name = folder
			g.runs = append(g.runs, r)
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
		for _, key := range []string{"seed", "data.seed", "graph.seed"} {
			delete(config, key)
		}
		i := slices.IndexFunc(configs, func(other map[string]string) bool { return maps.Equal(config, other) })
		// A repeat of one seed is no new sample, and would narrow the interval.
		repeats := func(other *run) bool { return maps.Equal(r.settings, other.settings) }
		if i < 0 || slices.ContainsFunc(groups[i].runs, repeats) {
			i = len(groups)
			groups = append(groups, &group{label: r.name, origin: r.name})
			configs = append(configs, config)
		}
		groups[i].runs = append(groups[i].runs, r)
		groups[i].planned++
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
	for {
		before := len(keys)
		for _, key := range slices.Sorted(maps.Keys(config)) {
			lacks := func(other map[string]string) bool { return other[key] == "" }
			differs := func(other map[string]string) bool { return other[key] != config[key] }
			if !slices.ContainsFunc(rivals, lacks) && slices.ContainsFunc(rivals, differs) {
				keys = append(keys, key)
				values = append(values, config[key])
			}
		}
		if len(keys) == before {
			break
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
		isWord := strings.IndexFunc(value, unicode.IsLetter) == 0
		if !isWord || slices.Contains([]string{"true", "false", "none", "all"}, value) {
			lastPart := keys[i][strings.LastIndex(keys[i], ".")+1:]
			parts[i] = lastPart + "=" + value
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
