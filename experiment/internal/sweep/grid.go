package sweep

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// maxRuns bounds a grid, so that a slip is refused and does not run for a month.
const maxRuns = 2000

// job is one run of the grid.
type job struct {
	cell     int
	name     string // for people
	folder   string // within the sweep's, with forward slashes
	config   *configs.Config
	finished bool
}

// expand crosses the varied keys and the seeds. The last key changes fastest.
func expand(base *configs.Config, o Options) (p plan.Plan, jobs []*job, err error) {
	if o.Seeds < 1 || o.Seeds > maxRuns {
		return p, nil, fmt.Errorf("--seeds must be 1 to %d, not %d", maxRuns, o.Seeds)
	}
	if t := o.Target; t != nil && (math.IsNaN(*t) || *t <= 1 || *t > 100) {
		return p, nil, fmt.Errorf("--target is an accuracy in percent, above 1 and at most 100, not %v", *t)
	}
	p.Target = o.Target
	p.Cells = []plan.Cell{{Values: []string{}}}
	for _, vary := range o.Vary {
		key, values, err := parseVary(vary)
		switch {
		case err != nil:
			return p, nil, fmt.Errorf("--vary %s: %w", vary, err)
		case slices.Contains(p.Keys, key):
			return p, nil, fmt.Errorf("--vary names %s twice; list all its values in one", key)
		case key == "seed" && o.Seeds > 1:
			return p, nil, fmt.Errorf("--vary %s and --seeds both choose the seed; use one of them", vary)
		case len(p.Cells)*len(values)*o.Seeds > maxRuns:
			return p, nil, fmt.Errorf(
				"the grid is over the limit of %d runs; vary fewer values, or split the sweep", maxRuns)
		}
		p.Keys = append(p.Keys, key)
		p.Cells = cross(p.Cells, values)
	}
	// Seed by seed, so that a sweep that is cut short has compared every cell.
	for s := range o.Seeds {
		for i := range p.Cells {
			j, err := newJob(base, p.Keys, p.Cells[i].Values, s)
			if err != nil {
				return p, nil, err
			}
			if o.Target != nil && j.config.Data.Task == "regression" {
				return p, nil, errors.New(`--target is an accuracy, and data.task = "regression" has none; leave --target out`)
			}
			j.cell = i
			p.Cells[i].Runs = append(p.Cells[i].Runs, j.folder)
			jobs = append(jobs, j)
		}
	}
	return p, jobs, nil
}

// cross extends each cell by each value of one more key.
func cross(cells []plan.Cell, values []string) (crossed []plan.Cell) {
	for _, cell := range cells {
		for _, value := range values {
			crossed = append(crossed, plan.Cell{Values: append(slices.Clone(cell.Values), value)})
		}
	}
	return crossed
}

// newJob returns the run of a cell whose seed is so many after the config's.
func newJob(base *configs.Config, keys, values []string, seed int) (*job, error) {
	config := base.Clone()
	var assignments []string
	for i, key := range keys {
		assignments = append(assignments, key+"="+values[i])
		if err := config.Set(assignments[i]); err != nil {
			return nil, fmt.Errorf("--vary %s: %w", key, err)
		}
	}
	config.Seed += int64(seed)
	name := slices.Clone(assignments)
	if !slices.Contains(keys, "seed") {
		name = append(name, fmt.Sprint("seed=", config.Seed))
	}
	folder := path.Join(folderName(assignments), fmt.Sprint("seed-", config.Seed))
	return &job{name: strings.Join(name, " "), folder: folder, config: config}, nil
}

// folderName names a cell on any file system. It does not depend on the order of the keys or on the
// other cells, so a sweep that grows finds its runs. A name that had to be changed ends in a hash.
func folderName(assignments []string) string {
	const maxLength = 100
	exact := strings.Join(slices.Sorted(slices.Values(assignments)), ",")
	safe := strings.Map(func(r rune) rune {
		if (r >= 'a' && r <= 'z') || (r >= '0' && r <= '9') || strings.ContainsRune("=,._-", r) {
			return r
		}
		return '_'
	}, strings.ToLower(exact))
	if safe == exact && len(safe) <= maxLength && !strings.HasSuffix(safe, ".") {
		return safe
	}
	hash := sha256.Sum256([]byte(exact))
	return fmt.Sprintf("%.*s-%x", maxLength, safe, hash[:5])
}
