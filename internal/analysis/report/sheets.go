package report

import (
	"slices"
	"strconv"
)

// This file has the tables of a comparison that are for programs. docs/analysis.md lists their columns.

// sheetMaker starts each line of a CSV file with the columns that say which setting it is of.
type sheetMaker struct {
	*comparison
	keys      []string
	named     bool // some cell is of a study's setting
	simulates bool // some run is on the virtual clock
}

func (c *comparison) sheetMaker() sheetMaker {
	m := sheetMaker{comparison: c, simulates: anySimulated(c.shownCells())}
	for _, g := range c.shownCells() {
		m.named = m.named || g.cell.Setting != ""
		for _, a := range slices.Concat(g.naming, g.tuned) {
			if a.key != "seed" && !slices.Contains(m.keys, a.key) { // a run's seed has a column anyway
				m.keys = append(m.keys, a.key)
			}
		}
	}
	return m
}

func (m sheetMaker) start(g *group) *record {
	r := new(record)
	r.add("label", g.label)
	if m.named {
		r.add("setting", g.cell.Setting)
	}
	for _, key := range m.keys {
		r.add(key, g.value(key))
	}
	return r
}

// addClock ends a line with the clock that its seconds are on, unless all are on the real one.
func (m sheetMaker) addClock(r *record, clock string) {
	if m.simulates {
		r.add("clock", clock)
	}
}

// column keeps a learner's names apart from the fixed ones.
func (s score) column() string {
	if s.own {
		return "metrics." + s.name
	}
	return s.name
}

func (r *record) addCount(name string, count int) { r.add(name, strconv.Itoa(count)) }

func (r *record) addOptional(name string, value *float64) {
	if value == nil {
		r.add(name, "")
	} else {
		r.add(name, number(*value, true))
	}
}

func (m sheetMaker) summarySheet() (records []*record) {
	withTarget := slices.ContainsFunc(m.shown, func(g *group) bool { return g.target() != nil })
	for _, g := range m.shown {
		row := g.row()
		r := m.start(g)
		r.addCount("planned", row.Planned)
		r.addCount("runs", row.Finished)
		r.addCount("diverged", row.Diverged)
		for _, s := range m.measured {
			r.addEstimate(s.column(), s.over(g))
		}
		r.addEstimate("bytes", row.Bytes)
		r.addEstimate("node_bytes", row.NodeBytes)
		r.addEstimate("seconds", row.Seconds)
		if withTarget {
			r.addOptional("target", row.Target)
			r.addCount("reached", row.RoundsToTarget.N)
			r.addEstimate("rounds_to_target", row.RoundsToTarget)
			r.addEstimate("bytes_to_target", row.BytesToTarget)
			r.addEstimate("seconds_to_target", row.SecondsToTarget)
		}
		m.addClock(r, row.Clock)
		records = append(records, r)
	}
	return records
}

func (m sheetMaker) runSheet() (records []*record) {
	tuned := len(m.rivals()) > 0
	for _, listed := range runsOf(m.shownCells()) {
		r := m.start(listed.cell)
		r.add("seed", listed.settings["seed"])
		if tuned {
			r.add("trial", strconv.FormatBool(listed.cell.cell.Trial))
		}
		r.add("status", listed.outcome())
		for _, s := range m.measured {
			r.addOptional(s.column(), s.final(listed.run))
		}
		known := listed.summary != nil && !listed.partial
		whole := listed.whole()
		r.add("rounds_done", number(float64(whole.Rounds), known))
		r.add("bytes", number(float64(whole.BytesSent), known))
		r.add("node_bytes", number(listed.nodeBytes(), known))
		r.add("seconds", number(whole.Seconds, known))
		r.add("run", listed.name)
		m.addClock(r, listed.clockName())
		if m.simulates {
			r.addOptional("real_seconds", whole.RealSeconds)
		}
		records = append(records, r)
	}
	return records
}

// curveSheet has the points of the figures.
func (m sheetMaker) curveSheet() (records []*record) {
	scores := chosen(m.view, m.measured)
	if scores == nil {
		scores = usual(m.measured)
	}
	for _, g := range m.shown {
		for _, s := range scores {
			for _, at := range s.curve(g.curves()) {
				r := m.start(g)
				r.add("metric", s.column())
				r.addCount("round", at.round)
				r.add("bytes", number(at.bytes, true))
				r.add("node_bytes", number(at.nodeBytes, true))
				r.add("seconds", number(at.seconds, true))
				r.addCount("runs", at.count)
				r.addCount("diverged", g.diverged())
				r.add("mean", number(at.mean, true))
				r.add("ci95", number(at.margin, at.count > 1))
				r.add("min", number(at.low, true))
				r.add("max", number(at.high, true))
				m.addClock(r, g.row().Clock)
				records = append(records, r)
			}
		}
	}
	return records
}

func (m sheetMaker) pairedSheet() (records []*record) {
	groups, _ := m.paired()
	for _, g := range groups {
		for _, s := range m.scores {
			d := g.difference(s)
			r := m.start(g)
			r.add("baseline", g.baseline.label)
			r.add("metric", s.column())
			r.addCount("pairs", d.N)
			r.addCount("diverged", g.diverged())
			r.addCount("baseline_diverged", g.baseline.diverged())
			r.addEstimate("difference", d.Estimate)
			r.addOptional("p", d.p)
			r.addCount("higher", d.higher)
			r.addCount("lower", d.lower)
			r.addOptional("times_fewer_bytes", g.fewerBytes())
			records = append(records, r)
		}
	}
	return records
}

func (m sheetMaker) tuningSheet() (records []*record) {
	for _, g := range m.rivals() {
		r := m.start(g)
		r.addCount("planned", g.planned)
		r.addCount("runs", len(g.finished()))
		r.addCount("diverged", g.diverged())
		r.add("metric", g.sweep.plan.TunedBy)
		r.addOptional("mean", g.cell.Validation)
		r.add("chosen", strconv.FormatBool(!g.cell.Trial))
		r.add("at_edge", strconv.FormatBool(len(g.cell.Edge) > 0))
		records = append(records, r)
	}
	return records
}
