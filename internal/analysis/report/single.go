package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// report shows one run in depth.
func (r *run) report(view plan.View) (*Report, error) {
	l := r.readLogs()
	classes, builtIn := r.savedModel()
	c := l.curves()
	r.read = &c
	scores := measured([]curves{c}, nil)
	if err := checkForOne(view, scores); err != nil {
		return nil, err
	}
	page := &Report{Title: r.name, Status: r.status()}
	page.comparison = func() *comparison { return newComparison(sources{runs: []*run{r}}, view) }
	if r.summary != nil {
		page.Problem = r.summary.Error
	}
	page.Warnings = r.warnings()
	r.noteGaps(c)
	page.Facts = slices.Concat(r.results(c, builtIn), r.modeResults(), r.costs(l), []fact{r.setup(builtIn)})

	p := plotter{view: view, traces: []trace{{curves: c}}, over: "node", clock: r.clockName(), timed: r.timed()}
	if c.sampled {
		p.notes = []string{sampledNote}
	}
	events := "Faults"
	if len(r.sites) > 0 {
		events = "Faults and changes of the roster"
	}
	page.add(section{Title: events, Tables: []*table{r.faults()}})
	page.add(section{Title: "Results", Figures: slices.Concat(
		[]*figure{r.latency()},
		p.figures(scores),
		[]*figure{
			l.perModel(view, "level", learning.Accuracy, func(m runlog.Metrics) []float64 { return m.LevelAccuracy }),
			l.perModel(view, "model", learning.Accuracy, func(m runlog.Metrics) []float64 { return m.ModelAccuracy }),
			l.perModel(view, "level", learning.RMSE, func(m runlog.Metrics) []float64 { return m.LevelRMSE }),
			l.perModel(view, "model", learning.RMSE, func(m runlog.Metrics) []float64 { return m.ModelRMSE }),
			confusion(l.lastEvaluations(), classes),
		},
	)})
	system := []*figure{
		r.pace(l, view), r.staleness(l),
		r.topology("topology", "Topology"), r.labels(classes), r.sharedIndices(), r.stragglers(l),
	}
	if !r.serves() { // its nodes do not time their tasks
		system = append(system, r.timeSpent())
	}
	page.add(section{Title: "Nodes and network", Figures: system})
	page.add(section{Title: "Left out", Tables: []*table{r.leftOutTable()}})
	page.add(section{Title: "Sites", Tables: []*table{r.siteTable()}})
	page.add(section{Title: "Each node", Folded: true, Tables: []*table{r.nodeTable()}})
	page.add(section{Title: "Config", Folded: true, Tables: []*table{r.settingsTable()}})
	page.Notes = r.notes
	return page, nil
}

// checkForOne refuses the choices of a view that do not suit a single run.
func checkForOne(view plan.View, scores []score) error {
	switch {
	case view.Baseline != "" || view.Lines != "" || len(view.Only)+len(view.Labels) > 0:
		return errors.New("only, baseline, lines and labels are for comparisons, and this is a single run")
	case view.Band == "ci95":
		return errors.New("the band ci95 is over seeds, and this is a single run, whose nodes are not independent")
	}
	return checkQuantities(view, scores)
}

// noteGaps says what the page cannot show, and why.
func (r *run) noteGaps(c curves) {
	if r.summary == nil {
		r.note("There is no summary yet: the run is under way, or was killed. " +
			"This is what its logs hold so far; labels and times come at the end.")
	} else if r.summary.MissingMachines != nil {
		r.note("%s did not report, so the nodes there are not counted.", r.nameMachines(r.summary.MissingMachines))
	}
	if r.summary != nil && r.summary.CutOff != nil {
		r.note("%s trained cut off from the majority, so the models there may be far from the rest.",
			r.nameMachines(r.summary.CutOff))
	}
	if losses := r.askedLosses(); losses != "" {
		r.note("The run counts as degraded: %s.", losses)
	}
	if nodes, _ := strconv.Atoi(r.settings["nodes"]); len(r.ids) < nodes {
		r.note("This folder holds %d of the %d nodes, and the curves cover only those. "+
			"Copy the other machines' folders into it to see all.", len(r.ids), nodes)
	}
	if r.partial && len(r.sites) > 0 {
		r.note("The whole run's summary is at the first site that has nodes. The totals cover only the sites whose files are here.")
	} else if r.partial {
		r.note("Machine 0's summary is not here, so the totals cover only the other machines that are.")
	}
	if s := r.whole(); s.Pooled && r.gossips() {
		r.note("The scores above are %s. In the curves every node counts alike, however few it has.", Pooling(s))
	}
	if c.evaluations() == 1 && r.summary != nil {
		r.note("The run was evaluated only once. Set eval.every for curves of %s.", scoresOf(c))
	}
	if len(c.named) > MaxMetrics {
		r.note(metricsNote, MaxMetrics, len(c.named))
	}
}

func (r *run) modeResults() (facts []fact) {
	s := r.summary
	if s == nil {
		return nil
	}
	if n := len(s.LevelAccuracy); n > 0 {
		accuracies := strings.Trim(fmt.Sprintf("%.1f", s.LevelAccuracy), "[]")
		facts = append(facts, fact{"Levels", strconv.Itoa(n), accuracies + " %"})
	}
	if n := len(s.LevelRMSE); n > 0 {
		facts = append(facts, fact{"Levels", strconv.Itoa(n), "RMSE " + Quantities(s.LevelRMSE)})
	}
	if s.Waits != nil {
		facts = append(facts, fact{"Waits", strconv.Itoa(*s.Waits), "for stragglers"})
	}
	if l := s.LatencyMS; l != nil {
		tail := fmt.Sprintf("p99 %.1f, p99.9 %.1f", l.P99, l.P999)
		facts = append(facts, fact{"Median latency", fmt.Sprintf("%.1f ms", l.P50), tail})
	}
	if s.Reconstructed != nil {
		detail := ""
		if s.ReconstructedAccuracy != nil {
			detail = fmt.Sprintf("%.1f%% of them right", *s.ReconstructedAccuracy)
		}
		facts = append(facts, fact{"Reconstructed", strconv.Itoa(*s.Reconstructed), detail})
	}
	return facts
}

// costs gives the traffic and the time: the summary's, or else what the logs hold so far.
func (r *run) costs(l *logs) []fact {
	bytes, seconds := l.cost(math.MaxInt)
	rounds := 0
	nodes := len(r.ids)
	for _, log := range slices.Concat(l.nodes, l.others) {
		if len(log) > 0 {
			rounds = max(rounds, log[len(log)-1].Round)
		}
	}
	done := strconv.Itoa(rounds)
	taken := fmt.Sprintf("%.1f s", seconds)
	if r.simulated() {
		taken += " simulated"
	}
	if s := r.summary; s != nil {
		bytes = float64(s.BytesSent)
		done = RoundsDone(s)
		taken = TimeTaken(s)
		nodes = len(s.Nodes)
	}
	unit := "Rounds"
	planned := r.settings["rounds"]
	if r.serves() {
		unit = "Queries"
		planned = r.settings["serve.queries"]
	}
	if planned != "" && planned != done && !r.whole().TimeUp {
		done += " of " + planned
	}
	return []fact{
		{"Traffic", size(bytes), size(bytes/float64(max(1, nodes))) + " a node"},
		{unit, done, "in " + taken},
	}
}

// setup says what was run.
func (r *run) setup(builtIn bool) fact {
	data := ""
	if builtIn { // a user's learner may have data of its own, and data.name is then only a default
		data = r.settings["data.name"]
	}
	if path := r.settings["data.path"]; path != "" {
		data = filepath.Base(path)
	}
	s := r.settings
	learner := s["python.learner"]
	learner = learner[strings.LastIndexAny(learner, `/\`)+1:]
	parts := []string{s["mode"], s["sharing.strategy"], s["serve.scheme"], s["model.name"], learner, data}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return fact{"Nodes", cmp.Or(r.settings["nodes"], strconv.Itoa(len(r.ids))), strings.Join(parts, ", ")}
}

func (r *run) settingsTable() *table {
	if len(r.settings) == 0 {
		return nil
	}
	t := &table{Head: []string{"Key", "Value"}}
	for _, key := range slices.Sorted(maps.Keys(r.settings)) {
		t.Rows = append(t.Rows, []string{key, shorten(r.settings[key], 400)})
	}
	return t
}

// absent stands in a table for a value that does not apply, or was not measured.
const absent = "-"

func optional[T any](format string, v *T) string {
	if v == nil {
		return absent
	}
	return fmt.Sprintf(format, *v)
}

func size(bytes float64) string { return Estimate{N: 1, Mean: bytes}.bytes() }
