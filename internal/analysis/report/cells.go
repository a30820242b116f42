package report

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

// This file turns the cells of a sweep's plan into groups.

// covers reports whether a cell has a run in a part of the sweep that the user has named.
func (s *sweep) covers(cell plan.Cell) bool {
	inPart := func(run string) bool {
		return slices.ContainsFunc(s.parts, func(part string) bool { return strings.HasPrefix(run, part) })
	}
	return s.isWhole() || slices.ContainsFunc(cell.Runs, inPart)
}

// addSweep adds a group for each cell of a plan, with those of its runs that have begun.
func (c *comparison) addSweep(s *sweep) {
	title := s.name
	if len(s.parts) == 1 && !s.isWhole() {
		title += "/" + strings.TrimSuffix(s.parts[0], "/")
	}
	c.titles = append(c.titles, title)
	// Whoever names the folder of a tuned setting wants to see what was tried.
	withTrials := !s.isWhole() && slices.ContainsFunc(s.plan.Cells, func(cell plan.Cell) bool {
		return cell.Trial && s.covers(cell)
	})
	var cells []*group
	opened := map[string]*run{}
	for _, cell := range s.plan.Cells {
		if withTrials && !s.covers(cell) {
			continue
		}
		g := &group{
			origin: s.name, sweep: s, cell: cell, planned: len(cell.Runs), outside: !s.covers(cell),
			trial: cell.Trial && !withTrials,
		}
		g.contest = g.apartFrom(cell.Tuned...)
		for _, folder := range cell.Runs {
			if _, tried := opened[folder]; !tried {
				opened[folder] = c.openPlanned(s, folder)
			}
			if r := opened[folder]; r != nil {
				g.runs = append(g.runs, r)
			}
		}
		cells = append(cells, g)
	}
	assign(cells, s.plan.Keys, withTrials)
	c.cells = append(c.cells, cells...)
	c.groups = append(c.groups, compared(cells)...)
}

// openPlanned returns nil for a run that has not begun, or cannot be read.
func (c *comparison) openPlanned(s *sweep, folder string) *run {
	if s.dir == "" { // the plan is only being checked
		return nil
	}
	path := filepath.Join(s.dir, filepath.FromSlash(folder))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	r, err := openRun(path)
	if err != nil {
		c.note("A run is left out: %v.", err)
		return nil
	}
	r.name = folder
	return r
}

// assign sorts each cell's values into those that name it, those that were tuned, and those that its runs ignore.
func assign(cells []*group, keys []string, withTrials bool) {
	for i, key := range keys {
		families := map[string][]*group{}
		for _, g := range cells {
			if g.cell.Values[i] != "" {
				family := g.apartFrom(key)
				families[family] = append(families[family], g)
			}
		}
		for _, family := range families {
			idle := isIdle(key, family)
			for _, g := range family {
				a := assignment{key, g.cell.Values[i]}
				switch {
				case idle:
					g.ignored = append(g.ignored, a)
				case slices.Contains(g.cell.Tuned, key) && !withTrials:
					g.tuned = append(g.tuned, a)
				default:
					g.naming = append(g.naming, a)
				}
			}
		}
	}
}

// apartFrom returns a text that two cells of a sweep share if they differ only in some keys.
func (g *group) apartFrom(keys ...string) string {
	values := slices.Clone(g.cell.Values)
	for i, key := range g.sweep.plan.Keys {
		if slices.Contains(keys, key) {
			values[i] = ""
		}
	}
	return fmt.Sprintf("%q %q", g.cell.Setting, values)
}

// isIdle reports whether a key has no effect on some cells that differ only in it.
// A run's config.toml has only the keys that the run uses, and equal runs share their folders.
func isIdle(key string, family []*group) bool {
	first := family[0]
	if len(family) > 1 && !slices.ContainsFunc(family, func(g *group) bool { return !first.sharesRuns(g) }) {
		return true
	}
	begun := slices.DeleteFunc(slices.Clone(family), func(g *group) bool { return len(g.config()) == 0 })
	matters := func(g *group) bool { return hasKey(g.config(), key) || !maps.Equal(g.config(), begun[0].config()) }
	return len(begun) > 0 && !slices.ContainsFunc(begun, matters)
}

func (g *group) sharesRuns(other *group) bool { return slices.Equal(g.cell.Runs, other.cell.Runs) }

// hasKey also finds a table, and an entry of a key's value.
func hasKey(config map[string]string, key string) bool {
	key = strings.ToLower(key) + "."
	for known := range config {
		known = strings.ToLower(known) + "."
		if strings.HasPrefix(known, key) || strings.HasPrefix(key, known) {
			return true
		}
	}
	return false
}

// compared returns the cells that enter comparisons. Those that differ only in what their runs ignore count once.
// Where tuning has chosen none yet, a group without runs holds the place, so that the setting is not simply missing.
func compared(cells []*group) (groups []*group) {
	decided := map[string]bool{}
	for _, g := range cells {
		if !g.trial {
			decided[g.contest] = true
		}
	}
	first := map[string]*group{}
	for _, g := range cells {
		if g.trial && decided[g.contest] {
			continue
		}
		if g.trial {
			waiting := *g
			waiting.runs = nil
			waiting.tuned = nil
			g = &waiting
		}
		identity := fmt.Sprintf("%q %q", g.cell.Setting, g.naming)
		if earlier := first[identity]; earlier != nil {
			earlier.ignored = slices.Concat(earlier.ignored, g.ignored)
			earlier.outside = earlier.outside && g.outside
			continue
		}
		first[identity] = g
		groups = append(groups, g)
	}
	return groups
}
