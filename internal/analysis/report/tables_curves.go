package report

import (
	"fmt"
	"slices"
	"time"
)

// curveTable gives the main score at a few rounds. It is nil if there is no curve of that.
func (c *comparison) curveTable() *table {
	const maxRounds = 5
	if len(c.scores) == 0 {
		return nil
	}
	s := c.scores[0]
	if c.timed() {
		return c.timeTable(s)
	}
	var rounds []int
	for _, g := range c.shown {
		for _, at := range s.curve(g.curves()) {
			rounds = append(rounds, at.round)
		}
	}
	if rounds == nil {
		return nil
	}
	slices.Sort(rounds)
	rounds = slices.Compact(rounds)
	slices.Reverse(rounds) // so that the last is among those chosen
	t := tableOf(c.shown)
	t.column("setting", labelOf)
	t.say("The %s by round: the mean over seeds ± its 95%% interval (Student's t).", s.heading(c.view))
	divergedColumn(t)
	for _, round := range slices.Backward(evenly(rounds, maxRounds)) {
		t.column(fmt.Sprint("round ", round), func(g *group) string {
			for _, at := range s.curve(g.curves()) {
				if at.round == round && len(g.finished()) > 0 {
					return s.text(Estimate{at.count, at.mean, at.margin})
				}
			}
			return absent
		})
	}
	return t.table
}

// timeTable is curveTable for runs whose rounds do not compare. It gives the latest score at a few times.
func (c *comparison) timeTable(s score) *table {
	const columns = 5
	const rounding = 1e-9 // which must not hide an evaluation at that very time
	end := 0.0
	for _, g := range c.shown {
		if logged := s.curve(g.curves()); len(logged) > 0 {
			end = max(end, logged.last().seconds)
		}
	}
	if end == 0 {
		return nil
	}
	if limit, err := time.ParseDuration(c.shown[0].value("duration")); err == nil && limit > 0 {
		differs := func(g *group) bool { return g.value("duration") != c.shown[0].value("duration") }
		if !slices.ContainsFunc(c.shown, differs) { // all had this long, though some have ended a round later
			end = min(end, limit.Seconds())
		}
	}
	t := tableOf(c.shown)
	t.column("setting", labelOf)
	t.say("The latest %s after so many %s: the mean over seeds ± its 95%% interval (Student's t).",
		s.heading(c.view), secondsWords(clockName(c.shown...)))
	divergedColumn(t)
	for i := 1; i <= columns; i++ {
		moment := end*float64(i)/columns + rounding
		t.column(Quantity(moment)+" s", func(g *group) string {
			// Each seed counts with its own latest, as the seeds' evaluations need not be at the same times.
			var values []float64
			for _, r := range g.finished() {
				at, found := latest(s.curve(r.curves()), sampleTime, moment)
				if !found {
					return absent
				}
				values = append(values, at.mean)
			}
			return s.text(estimate(values))
		})
	}
	return t.table
}
