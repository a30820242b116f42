package report

import (
	"fmt"
	"image/color"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/starling-learn/starling/internal/runlog"
)

const maxClasses = 50 // in the figure of labels

// shownNodes returns the nodes that get a row or column of their own.
func (r *run) shownNodes() (nodes []runlog.NodeSummary, names []string) {
	if r.summary == nil {
		return nil, nil
	}
	nodes = slices.Clone(evenly(r.summary.Nodes, maxNodes))
	if len(nodes) < len(r.summary.Nodes) {
		r.note("Figures and tables by node show %d of the %d nodes.", len(nodes), len(r.summary.Nodes))
	}
	for _, n := range nodes {
		names = append(names, strconv.Itoa(n.ID))
	}
	return nodes, names
}

// namesFor returns the classes' names if there are count of them, and else their numbers.
func namesFor(count int, names []string) []string {
	if len(names) == count {
		return names
	}
	numbers := make([]string, count)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i)
	}
	return numbers
}

// labels maps each node's training samples by class. It is nil if the nodes have no labels.
func (r *run) labels(classes []string) *figure {
	nodes, names := r.shownNodes()
	count := 0
	for _, n := range nodes {
		count = max(count, len(n.Labels))
	}
	if count == 0 {
		return nil
	}
	perRow := (count-1)/maxClasses + 1
	caption := "Training samples of each class. White is none."
	h := heatmap{
		x: "Node", unit: "Samples", cells: grid((count-1)/perRow+1, len(nodes)),
		xTicks: nameTicks(names, 16), yTicks: nameTicks(namesFor(count, classes), 20),
	}
	if perRow > 1 {
		h.y = "Class"
		h.yTicks = spanTicks(count, float64(perRow))
		caption += fmt.Sprintf(" A row adds up %d classes.", perRow)
	}
	for column, n := range nodes {
		for class, samples := range n.Labels {
			h.cells[class/perRow][column] += float64(samples)
		}
	}
	return h.figure("labels", "Labels that each node holds", caption)
}

// confusion adds up the matrices in some lines, and shows each true class's row as shares of its samples.
func confusion(last []runlog.Metrics, classes []string) *figure {
	if len(last) == 0 || len(last[0].Confusion) == 0 {
		return nil
	}
	n := len(last[0].Confusion)
	ticks := nameTicks(namesFor(n, classes), 12)
	h := heatmap{
		x: "Predicted class", y: "True class", unit: "% of the true class",
		cells: grid(n, n), xTicks: ticks, yTicks: ticks, numbers: n <= 12,
	}
	for _, m := range last {
		for i, row := range m.Confusion[:min(n, len(m.Confusion))] {
			for j, count := range row[:min(n, len(row))] {
				h.cells[i][j] += float64(count)
			}
		}
	}
	for _, row := range h.cells {
		floats.Scale(100/max(1, floats.Sum(row)), row)
	}
	caption := "At the latest evaluation."
	if len(last) > 1 {
		caption = fmt.Sprintf("At the latest evaluation, over the models of %d nodes.", len(last))
	}
	return h.figure("confusion", "Confusion matrix", caption)
}

// timeSpent draws a stacked bar for each node.
func (r *run) timeSpent() *figure {
	nodes, names := r.shownNodes()
	if len(nodes) == 0 {
		return nil
	}
	ticks := nameTicks(names, 16)
	caption := "Time on a core, by task. For the rest, a node waited for peers or for a core."
	tasks := []string{"training", "sharing", "evaluating", "waiting"}
	unit := "Seconds"
	if r.simulated() { // a node's own seconds are then on another clock than its tasks'
		caption = "Real time on a core, by task. It has no bearing on the simulated time."
		tasks = tasks[:3]
		unit = "Real seconds"
	}
	if c := r.summary.Coordinator; c != nil {
		nodes = append(nodes, runlog.NodeSummary{}, *c) // after a gap
		caption += " C is the coordinator."
		ticks = append(ticks, plot.Tick{Value: float64(len(nodes)) - 0.5, Label: "C"})
	}
	colours := []color.Color{palette[0], palette[4], palette[2], color.Gray{Y: 0xdd}}
	// A stack holds where each part of a bar begins, and last where the bar ends.
	stacks := make([][]float64, len(nodes))
	top := 0.0
	for i, n := range nodes {
		stacks[i] = floats.CumSum(make([]float64, 5), []float64{0, n.Time.Train, n.Time.Share, n.Time.Evaluate, 0})
		if !r.simulated() {
			stacks[i][4] = max(stacks[i][4], n.Seconds)
		}
		top = max(top, stacks[i][4])
	}
	p := newPlot("Node", unit)
	span(&p.X, len(nodes), ticks)
	axis{}.fit(&p.Y, 0, top)
	p.Add(layer(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		for task, colour := range colours {
			var bars vg.Path
			for i, stack := range stacks {
				bars = box(bars, at(float64(i)+0.1, stack[task]), at(float64(i)+0.9, stack[task+1]))
			}
			c.SetColor(colour)
			c.Fill(bars)
		}
	}))
	f := &figure{Name: "time", Title: "Where the time went", Caption: caption, paint: p.Draw}
	for i, task := range tasks {
		f.legend = append(f.legend, entry{name: task, key: func(c draw.Canvas, at vg.Point) {
			c.SetColor(colours[i])
			c.Fill(around(at, 6, 3.5).Path())
		}})
	}
	return f
}

// nodeTable gives each node's final scores and traffic.
func (r *run) nodeTable() *table {
	nodes, names := r.shownNodes()
	if len(nodes) == 0 {
		return nil
	}
	if c := r.summary.Coordinator; c != nil {
		nodes = append(nodes, *c)
		names = append(names, runlog.Coordinator)
	}
	t := &table{Head: []string{"Node"}}
	var sets []map[string]float64
	for i, n := range nodes {
		t.Rows = append(t.Rows, []string{names[i]})
		sets = append(sets, runlog.OwnMetrics(n.Metrics))
	}
	column := func(head string, cell func(runlog.NodeSummary) string) {
		t.Head = append(t.Head, head)
		for i, n := range nodes {
			t.Rows[i] = append(t.Rows[i], cell(n))
		}
	}
	metrics := shown(MetricNames(sets...))
	hasAccuracy := slices.ContainsFunc(nodes, func(n runlog.NodeSummary) bool { return n.Accuracy != nil })
	hasLoss := slices.ContainsFunc(nodes, func(n runlog.NodeSummary) bool { return n.Loss != nil })
	otherScores := hasLoss || len(metrics) > 0

	if slices.ContainsFunc(nodes, func(n runlog.NodeSummary) bool { return n.Site != "" }) {
		column("Site", func(n runlog.NodeSummary) string { return n.Site })
	}
	column("Rounds", func(n runlog.NodeSummary) string { return strconv.Itoa(n.Rounds) })
	if hasAccuracy || !otherScores {
		column("Accuracy (%)", func(n runlog.NodeSummary) string { return optional("%.2f", n.Accuracy) })
	}
	column("Loss", func(n runlog.NodeSummary) string { return optional("%.4g", n.Loss) })
	for _, name := range metrics {
		column(Printable(name), func(n runlog.NodeSummary) string { return metricText(n.Metrics, name) })
	}
	column("Sent", func(n runlog.NodeSummary) string { return size(float64(n.BytesSent)) })
	column("Missed messages", func(n runlog.NodeSummary) string { return strconv.Itoa(n.Missed) })
	return t
}
