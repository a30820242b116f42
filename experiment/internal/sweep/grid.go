package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/configdiff"
	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/internal/runlog"
)

// cell is one of the study's, with its run for each seed.
type cell struct {
	study.Cell
	runs []*variant
}

// text returns the cell's value for a key, or "" if it does not vary that key.
func (c *cell) text(key string) string {
	if i := slices.IndexFunc(c.Values, func(a study.Assignment) bool { return a.Key == key }); i >= 0 {
		return c.Values[i].Text
	}
	return ""
}

// apartFrom returns a text that two cells share if they differ only in some keys.
func (c *cell) apartFrom(keys ...string) string {
	parts := []string{c.Setting}
	for _, a := range c.Values {
		if !slices.Contains(keys, a.Key) {
			parts = append(parts, a.String())
		}
	}
	return strings.Join(parts, "\n")
}

// variant is a cell with one seed.
type variant struct {
	cell     *cell
	config   *configs.Config
	resolved *configs.Config
	text     string // resolved, in TOML
	identity string // the same for equal runs
	job      *job
}

// job is one run that is really done. It stands for all the variants that are equal.
type job struct {
	*variant // the one whose config is run
	equals   []*variant
	folder   string // within the sweep's, with forward slashes
	outcome  outcome
	summary  *runlog.Summary
}

// expand gives each of the study's cells its configs. Those that leave data.rules open get the given ones.
func (s *Sweep) expand(base *configs.Config, rules int) error {
	cells, err := s.study.Cells()
	if err != nil {
		return err
	}
	seeds := s.study.Seeds
	if len(cells)*seeds.Len() > study.MaxRuns {
		return fmt.Errorf("%d cells with %d seeds: %w", len(cells), seeds.Len(), study.ErrTooLarge)
	}
	for _, each := range cells {
		c := &cell{Cell: each}
		config, err := c.Config(base)
		if err == nil {
			err = s.checkCell(c, config)
		}
		if err != nil {
			return err
		}
		config.Data.Rules = cmp.Or(config.Data.Rules, &rules)
		for i := range seeds.Len() {
			run := &variant{cell: c, config: config.Clone()}
			run.config.Seed = seeds.At(i, config.Seed)
			if run.resolved, err = run.config.Resolved(); err != nil {
				return fmt.Errorf("%s: %w", run.name(), err)
			}
			run.text = run.resolved.TOML()
			run.identity = configdiff.Identity(run.resolved)
			c.runs = append(c.runs, run)
		}
		s.cells = append(s.cells, c)
	}
	s.keys = study.Keys(cells)
	if s.study.HasFile() { // a grid from the command line has a row for each combination
		for _, key := range s.keys {
			s.cells = collapse(s.cells, key)
		}
	}
	s.jobs = gather(s.cells)
	return nil
}

// checkCell refuses a config that does not go with the rest of the sweep.
func (s *Sweep) checkCell(c *cell, config *configs.Config) error {
	seedsName := "the study's seeds"
	if s.options.choosesSeeds() {
		seedsName = "--seeds"
	}
	if err := s.study.Seeds.CheckAgainst(c.Cell, seedsName); err != nil {
		return err
	}
	regression := config.Data.Task == "regression"
	switch {
	case len(config.Cluster.Machines) > 1:
		return config.Blame("cluster.machines", errors.New("a sweep runs on one machine; leave cluster.machines empty"))
	case len(config.Cluster.Sites) > 0:
		return config.Blame("cluster.sites", errors.New("a sweep runs on one machine; leave cluster.sites empty"))
	case regression && s.options.Target != nil:
		return errors.New(`--target is an accuracy, and data.task = "regression" has none; leave --target out`)
	case regression && s.study.Target != nil:
		return s.study.Blame(errors.New(`target is an accuracy, and data.task = "regression" has none`), "target")
	case len(c.Tuned) > 0:
		return s.checkTuned(c, config)
	}
	return nil
}

// collapse makes one cell, without the key, of those that differ only in a key that has no effect on them.
// Cells that compete in tuning stay together, so a key of the grid must have no effect on any of them.
func collapse(cells []*cell, key string) []*cell {
	families := map[string][]*cell{}
	for _, c := range cells {
		if c.text(key) == "" {
			continue
		}
		family := c.apartFrom(key)
		if !slices.Contains(c.Tuned, key) {
			family = c.apartFrom(append(slices.Clone(c.Tuned), key)...)
		}
		families[family] = append(families[family], c)
	}
	dropped := map[*cell]bool{}
	for _, family := range families {
		if !isIdle(family, key) {
			continue
		}
		kept := family[0].text(key)
		for _, c := range family {
			dropped[c] = c.text(key) != kept
			c.Values = slices.DeleteFunc(slices.Clone(c.Values), func(a study.Assignment) bool { return a.Key == key })
			c.Tuned = slices.DeleteFunc(slices.Clone(c.Tuned), func(tuned string) bool { return tuned == key })
		}
	}
	return slices.DeleteFunc(cells, func(c *cell) bool { return dropped[c] })
}

// isIdle reports whether the cells have several values for a key, and the same runs with each.
func isIdle(family []*cell, key string) bool {
	identities := map[string][]string{} // by the key's value
	for _, c := range family {
		identities[c.text(key)] = append(identities[c.text(key)], c.runs[0].identity)
	}
	for _, others := range identities {
		if !slices.Equal(others, identities[family[0].text(key)]) {
			return false
		}
	}
	return len(identities) > 1
}

// gather makes a job of each set of equal runs.
// It goes seed by seed, so that a sweep that is cut short has compared every cell.
func gather(cells []*cell) (jobs []*job) {
	byIdentity := map[string]*job{}
	for seed := range cells[0].runs {
		for _, c := range cells {
			run := c.runs[seed]
			if byIdentity[run.identity] == nil {
				byIdentity[run.identity] = &job{variant: run}
				jobs = append(jobs, byIdentity[run.identity])
			}
			run.job = byIdentity[run.identity]
			run.job.equals = append(run.job.equals, run)
		}
	}
	return jobs
}
