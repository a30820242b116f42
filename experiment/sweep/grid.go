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
	"github.com/starling-learn/starling/internal/store/plan"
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
	p.Target, p.Cells = o.Target, []plan.Cell{{Values: []string{}}}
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
			return p, nil, fmt.Errorf("the grid is over the limit of %d runs; vary fewer values, or split the sweep", maxRuns)
		}
		var crossed []plan.Cell
		for _, cell := range p.Cells {
			for _, value := range values {
				crossed = append(crossed, plan.Cell{Values: append(slices.Clone(cell.Values), value)})
			}
		}
		p.Keys, p.Cells = append(p.Keys, key), crossed
	}
	// Seed by seed, so that a sweep that is cut short has compared every cell.
	for s := range o.Seeds {
		for i := range p.Cells {
			j, err := newJob(base, p.Keys, p.Cells[i].Values, s)
			if err != nil {
				return p, nil, err
			}
			j.cell, p.Cells[i].Runs, jobs = i, append(p.Cells[i].Runs, j.folder), append(jobs, j)
		}
	}
	return p, jobs, nil
}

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
	return &job{name: strings.Join(name, " "), folder: path.Join(folderName(assignments), fmt.Sprint("seed-", config.Seed)), config: config}, nil
}

// parseVary splits "key=a,b" at the commas that are outside brackets, braces and quotes.
func parseVary(text string) (key string, values []string, err error) {
	key, list, found := strings.Cut(text, "=")
	if key = strings.TrimSpace(key); !found || key == "" {
		return "", nil, errors.New("write a key and its values, as in graph.kind=ring,full")
	}
	depth, start, quote, escaped := 0, 0, rune(0), false
	for i, r := range list + "," {
		switch {
		case escaped:
			escaped = false
		case quote != 0:
			if escaped = r == '\\' && quote == '"'; r == quote {
				quote = 0
			}
		case (r == '"' || r == '\'') && (depth > 0 || strings.TrimSpace(list[start:i]) == ""):
			quote = r
		case r == '[' || r == '{':
			depth++
		case r == ']' || r == '}':
			depth--
		case r == ',' && depth == 0:
			value := strings.TrimSpace(list[start:i])
			if value == "" {
				return "", nil, fmt.Errorf(`value %d is empty; write "" for empty text`, len(values)+1)
			} else if slices.Contains(values, value) {
				return "", nil, fmt.Errorf("%s is listed twice", value)
			}
			values, start = append(values, value), i+1
		}
	}
	if start <= len(list) {
		return "", nil, fmt.Errorf("the brackets or quotes in %s do not match", list[start:])
	}
	return key, values, nil
}

// folderName names a cell on any file system. It does not depend on the order of the keys or on the
// other cells, so a sweep that grows finds its runs. A name that had to be changed ends in a hash.
func folderName(assignments []string) string {
	const maxLength = 100
	exact := strings.Join(slices.Sorted(slices.Values(assignments)), ",")
	safe := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || strings.ContainsRune("=,._-", r) {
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
