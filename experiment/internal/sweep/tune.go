package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/study"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// candidate is a tuned cell, in competition with those that differ from it only in the tuned keys.
type candidate struct {
	*cell
	planned *plan.Cell
	lost    int // its runs that diverged or failed
}

// checkTuned refuses a tuned cell whose runs are known to lack the score to go by.
// A user's learner may hold samples out by itself, so what it scores shows only when its first run has ended.
func (s *Sweep) checkTuned(c *cell, config *configs.Config) error {
	if s.options.HasOwnLearner(config) {
		return nil
	}
	tuned, _ := c.Find(c.Tuned[0])
	by := s.study.TuneBy
	switch {
	case config.Mode == "coded-serve":
		return fmt.Errorf("%s: coded-serve has no validation split, so %s cannot be tuned; put it in a grid",
			tuned.Place, tuned.Key)
	case config.Data.Validation == 0:
		return fmt.Errorf("%s: tuning %s needs a validation split, as it must not see the test set; "+
			"set data.validation, as to 0.1, or put the key in a grid", tuned.Place, tuned.Key)
	case by != nil && by.Task != "" && by.Task != config.Data.Task:
		err := fmt.Errorf(`data.task = %q has no %s to tune by; use another metric, such as "loss"`,
			config.Data.Task, by.Name)
		return s.study.Blame(err, "tune_by")
	}
	return nil
}

// tunedPlan returns the plan with the choices that the runs' outcomes allow so far. With an error, none is made.
// It reads no score on the test set.
func (s *Sweep) tunedPlan() (*plan.Plan, error) {
	p := s.plan()
	contests := s.contests(p)
	if len(contests) == 0 {
		return p, nil
	}
	metric := s.tuningMetric()
	p.TunedBy = metric.OnValidation()
	for _, c := range s.cells {
		for _, run := range c.runs {
			if len(c.Tuned) > 0 && run.job.lacks(metric) {
				return p, s.errUnscored(run.job, metric)
			}
		}
	}
	for _, contest := range contests {
		choose(contest, metric)
	}
	return p, nil
}

// errUnscored is the error of a run that has finished without the score that tuning goes by.
func (s *Sweep) errUnscored(j *job, metric study.Metric) error {
	advice := "name another metric in tune_by"
	if s.options.HasOwnLearner(j.config) {
		advice += ", or remove that run and have the learner's evaluation return that score"
	}
	if j.config.Data.Validation == 0 {
		advice += ", or set data.validation and choose another --out"
	}
	return fmt.Errorf("nothing can be tuned, as the run %s has no %s; %s", s.dir(j), metric.OnValidation(), advice)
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
func (j *job) lacks(metric study.Metric) bool {
	if j.outcome != finished {
		return false
	}
	_, has := j.summary.Metrics[metric.OnValidation()]
	return !has
}

func (s *Sweep) tuningMetric() study.Metric {
	if s.study.TuneBy != nil {
		return *s.study.TuneBy
	}
	noAccuracy := func(run *variant) bool {
		return run.config.Data.Task == "regression" || run.job.lacks(study.Accuracy)
	}
	for _, c := range s.cells {
		if len(c.Tuned) > 0 && slices.ContainsFunc(c.runs, noAccuracy) {
			return study.Loss
		}
	}
	return study.Accuracy
}

// choose scores the candidates, and marks the best. It goes by the seeds that have ended for all of them,
// since seeds differ by more than close values do. If there are none yet, all stay trials.
func choose(contest []*candidate, metric study.Metric) {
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

func (c *candidate) score(seeds []int, metric study.Metric) {
	var sum float64
	for _, seed := range seeds {
		if j := c.runs[seed].job; j.outcome == finished {
			sum += j.summary.Metrics[metric.OnValidation()]
		} else {
			c.lost++
		}
	}
	if scored := len(seeds) - c.lost; scored > 0 && !math.IsInf(sum, 0) {
		c.planned.Validation = new(sum / float64(scored))
	}
}

// cost is lowest for the best score.
func (c *candidate) cost(metric study.Metric) float64 {
	switch {
	case c.planned.Validation == nil:
		return math.Inf(1)
	case metric.HigherIsBetter:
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
