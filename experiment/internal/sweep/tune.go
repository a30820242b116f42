package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

// The metrics that tuning may go by. No score on the test set is read in this file.
const (
	validationPrefix   = "validation_"
	validationAccuracy = validationPrefix + "accuracy"
	validationLoss     = validationPrefix + "loss"
)

// candidate is a tuned cell, in competition with those that differ from it only in the tuned keys.
type candidate struct {
	*cell
	planned *plan.Cell
	lost    int // its runs that diverged or failed
}

// tunedPlan returns the plan with the choices that the runs' outcomes allow so far. With an error, none is made.
func (s *Sweep) tunedPlan() (*plan.Plan, error) {
	p := s.plan()
	contests := s.contests(p)
	if len(contests) == 0 {
		return p, nil
	}
	p.TunedBy = s.tuningMetric()
	for _, c := range s.cells {
		for _, run := range c.runs {
			if len(c.Tuned) > 0 && run.job.lacks(p.TunedBy) {
				return p, fmt.Errorf("nothing can be tuned, as the run %s has no %s", s.dir(run.job), p.TunedBy)
			}
		}
	}
	for _, contest := range contests {
		choose(contest, p.TunedBy)
	}
	return p, nil
}

// contests groups the tuned cells of a plan.
func (s *Sweep) contests(p *plan.Plan) (contests [][]*candidate) {
	index := map[string]int{}
	for i, c := range s.cells {
		if len(c.Tuned) == 0 {
			continue
		}
		key := c.apartFrom(c.Tuned...)
		if _, known := index[key]; !known {
			index[key] = len(contests)
			contests = append(contests, nil)
		}
		contests[index[key]] = append(contests[index[key]], &candidate{cell: c, planned: &p.Cells[i]})
	}
	return contests
}

// lacks reports whether the run has finished without a metric.
func (j *job) lacks(metric string) bool {
	if j.outcome != finished {
		return false
	}
	_, has := j.summary.Metrics[metric]
	return !has
}

func (s *Sweep) tuningMetric() string {
	if s.study.TuneBy != "" {
		return validationPrefix + s.study.TuneBy
	}
	for _, c := range s.cells {
		noAccuracy := func(run *variant) bool {
			return run.config.Data.Task == "regression" || run.job.lacks(validationAccuracy)
		}
		if len(c.Tuned) > 0 && slices.ContainsFunc(c.runs, noAccuracy) {
			return validationLoss
		}
	}
	return validationAccuracy
}

// choose scores the candidates, and marks the best. It goes by the seeds that have ended for all of them,
// since seeds differ by more than close values do. If there are none yet, all stay trials.
func choose(contest []*candidate, metric string) {
	var seeds []int
	for seed := range contest[0].runs {
		open := func(c *candidate) bool {
			outcome := c.runs[seed].job.outcome
			return outcome == pending || outcome == short
		}
		if !slices.ContainsFunc(contest, open) {
			seeds = append(seeds, seed)
		}
	}
	if len(seeds) == 0 {
		return
	}
	for _, c := range contest {
		c.score(seeds, metric)
	}
	best := slices.MinFunc(contest, func(a, b *candidate) int { // of equals, it returns the first
		return cmp.Or(a.lost-b.lost, cmp.Compare(a.cost(metric), b.cost(metric)))
	})
	best.planned.Trial = false
	for _, key := range best.Tuned {
		if best.planned.Validation != nil && end(contest, best, key) != "" {
			best.planned.Edge = append(best.planned.Edge, key)
		}
	}
}

func (c *candidate) score(seeds []int, metric string) {
	var sum float64
	for _, seed := range seeds {
		if j := c.runs[seed].job; j.outcome == finished {
			sum += j.summary.Metrics[metric]
		} else {
			c.lost++
		}
	}
	if scored := len(seeds) - c.lost; scored > 0 && !math.IsInf(sum, 0) {
		c.planned.Validation = new(sum / float64(scored))
	}
}

// cost is lowest for the best score.
func (c *candidate) cost(metric string) float64 {
	switch {
	case c.planned.Validation == nil:
		return math.Inf(1)
	case metric == validationAccuracy:
		return -*c.planned.Validation
	}
	return *c.planned.Validation
}

// end says whether the best candidate has the "lowest" or the "highest" number that was tried for a key.
// It is "" if the number lies between others, or is the only one, or is a 0 with nothing below to try.
func end(contest []*candidate, best *candidate, key string) string {
	chosen, err := strconv.ParseFloat(best.text(key), 64)
	if err != nil {
		return ""
	}
	var lower, higher bool
	for _, c := range contest {
		if other, err := strconv.ParseFloat(c.text(key), 64); err == nil {
			lower = lower || other < chosen
			higher = higher || other > chosen
		}
	}
	switch {
	case lower && !higher:
		return "highest"
	case higher && !lower && chosen != 0:
		return "lowest"
	}
	return ""
}

// announceChoices says what tuning has chosen in a plan.
func (s *Sweep) announceChoices(p *plan.Plan) {
	for _, contest := range s.contests(p) {
		i := slices.IndexFunc(contest, func(c *candidate) bool { return !c.planned.Trial })
		if i < 0 {
			continue
		}
		best := contest[i]
		if best.planned.Validation == nil {
			name := strings.Join(strings.Fields(best.apartFrom(best.Tuned...)), " ")
			s.options.notice("tuning %s: every value of %s diverged or failed",
				cmp.Or(name, "the study"), strings.Join(best.Tuned, " and "))
			continue
		}
		text := fmt.Sprintf("tuning chose %s, with a %s of %.4g", best.name(), p.TunedBy, *best.planned.Validation)
		for _, key := range best.planned.Edge {
			text += fmt.Sprintf("; that is the %s %s tried, so a better one may lie beyond the edge of the grid",
				end(contest, best, key), key)
		}
		s.options.notice("%s", text)
	}
}
