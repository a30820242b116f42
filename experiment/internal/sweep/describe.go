package sweep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/internal/text/plural"
)

// Describe returns headings and texts that say what the sweep would do.
func (s *Sweep) Describe() (lines [][2]string) {
	var seeds []string
	for _, run := range s.cells[0].runs {
		seeds = append(seeds, fmt.Sprint(run.config.Seed))
	}
	runs := fmt.Sprintf("%s × %s", plural.Count(len(s.cells), "cell"), plural.Count(len(seeds), "seed"))
	if repeats := len(s.cells)*len(seeds) - len(s.jobs); repeats > 0 {
		runs += fmt.Sprintf(", less %d equal to others", repeats)
	}
	lines = append(lines, [2]string{"runs", fmt.Sprintf("%d: %s", len(s.jobs), runs)})
	if !slices.Contains(s.keys, "seed") {
		lines = append(lines, [2]string{"seeds", strings.Join(seeds, ", ")})
	}
	for _, cells := range s.bySetting() {
		text := cmp.Or(cells[0].Setting, "the base") + ": " + plural.Count(len(cells), "cell")
		for _, key := range s.keys {
			text += describeKey(cells, key)
		}
		lines = append(lines, [2]string{"setting", text})
	}
	if s.study.Keep == study.KeepLogs {
		lines = append(lines, [2]string{"keep", "only logs: each run's models and checkpoints are removed when it ends"})
	}
	return lines
}

func describeKey(cells []*cell, key string) string {
	var values []string
	verb := "with"
	for _, c := range cells {
		if text := c.text(key); text != "" && !slices.Contains(values, text) {
			values = append(values, text)
		}
		if slices.Contains(c.Tuned, key) {
			verb = "tuning"
		}
	}
	if values == nil {
		return ""
	}
	return fmt.Sprintf("; %s %s = %s", verb, key, strings.Join(values, ", "))
}

func (s *Sweep) bySetting() (groups [][]*cell) {
	for i, c := range s.cells {
		if i == 0 || c.Setting != s.cells[i-1].Setting {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], c)
	}
	return groups
}

// Idle is keys that the user has set in vain.
type Idle struct {
	Setting string // whose own keys they are, or "" if no run of the sweep uses them
	Keys    []string
	Config  *configs.Config // one that ignores them
}

// Ignored lists the keys that no run of the sweep uses, and then those of a setting that none of its runs uses.
func (s *Sweep) Ignored() []Idle {
	everywhere := ignoredByAll(s.cells)
	idle := []Idle{{Keys: everywhere, Config: s.cells[0].runs[0].config}}
	for _, cells := range s.bySetting() {
		keys := slices.DeleteFunc(ignoredByAll(cells), func(key string) bool {
			return slices.Contains(everywhere, key) || !s.study.IsOwn(cells[0].Setting, key)
		})
		idle = append(idle, Idle{cells[0].Setting, keys, cells[0].runs[0].config})
	}
	return idle
}

func ignoredByAll(cells []*cell) []string {
	common := cells[0].runs[0].config.Ignored()
	for _, c := range cells[1:] {
		ignored := c.runs[0].config.Ignored()
		common = slices.DeleteFunc(common, func(key string) bool { return !slices.Contains(ignored, key) })
	}
	return common
}
