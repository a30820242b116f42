package report

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// difference compares a setting with its baseline, seed by seed. A seed chooses the partition, the graph and the first
// model for both, so most of the spread between seeds cancels, and the interval is far narrower than either's own.
type difference struct {
	Estimate
	higher, lower int // how many of the pairs
	// p is that of the two-sided paired t-test. It is nil if the differences have no spread.
	p *float64
}

// difference has no pairs if the group has no baseline. A seed counts only if both its runs have finished.
func (g *group) difference(s score) (d difference) {
	if g.baseline == nil {
		return d
	}
	var values []float64
	for _, r := range g.runs {
		other := partner(r, g.runs, g.baseline.runs)
		if other == nil {
			continue
		}
		if ours, theirs := s.final(r), s.final(other); ours != nil && theirs != nil {
			values = append(values, *ours-*theirs)
		}
	}
	d.Estimate = estimate(values)
	for _, v := range values {
		if v > 0 {
			d.higher++
		} else if v < 0 {
			d.lower++
		}
	}
	if d.Margin > 0 {
		n := float64(d.N)
		t := math.Abs(d.Mean) / stat.StdErr(stat.StdDev(values, nil), n)
		d.p = new(2 * distuv.StudentsT{Sigma: 1, Nu: n - 1}.Survival(t))
	}
	return d
}

// partner returns the one of the others that has the seed of r, or nil.
// Where either side has that seed twice, the seeds of the data and of the graph must agree too.
func partner(r *run, own, others []*run) *run {
	alike := func(runs []*run, keys []string) []*run {
		return slices.DeleteFunc(slices.Clone(runs), func(other *run) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return other.settings[key] != r.settings[key] })
		})
	}
	for _, keys := range [][]string{seedKeys[:1], seedKeys} {
		if found := alike(others, keys); len(found) == 1 && len(alike(own, keys)) == 1 {
			return found[0]
		}
	}
	return nil
}

// text gives the difference with its sign.
func (d difference) text(s score) string {
	if d.N > 0 && d.Mean > 0 {
		return "+" + s.text(d.Estimate)
	}
	return s.text(d.Estimate)
}
