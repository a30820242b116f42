package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// perModel draws a line for each entry of a list of scores that the coordinator logs. It is nil if there is none.
func (l *logs) perModel(view plan.View, noun, name string, list func(runlog.Metrics) []float64) *figure {
	count := 0
	for _, m := range l.others[0] {
		count = max(count, len(list(m)))
	}
	if count == 0 {
		return nil
	}
	s, _ := builtInScore(name)
	title := s.title + " of each " + noun
	ch := chart{x: byRounds.axis.as(view), y: s.y.as(view)}
	if count > maxLines {
		ch.note("These are the first %d of %d %ss.", maxLines, count, noun)
	}
	for i := range min(count, maxLines) {
		c := l.curve(l.others[:1], func(m runlog.Metrics) *float64 {
			if values := list(m); i < len(values) {
				return &values[i]
			}
			return nil
		})
		ch.series = append(ch.series, series{name: fmt.Sprint(noun, " ", i), look: nthLook(i), points: c.points(byRounds)})
	}
	if len(ch.series[0].points) == 1 { // evaluated once: side by side
		for i, s := range ch.series {
			for j := range s.points {
				s.points[j].x = float64(i)
			}
		}
		ch.x = axis{label: capital(noun), whole: true}
		return ch.scatter(noun+"s", title)
	}
	return ch.lines(noun+"s", title)
}

// stragglers maps the workers that were late in each slot of coded training.
func (r *run) stragglers(l *logs) *figure {
	slots := l.others[0]
	workers, _ := strconv.Atoi(r.settings["nodes"])
	if r.settings["mode"] != "coded-train" || len(slots) == 0 || workers < 1 {
		return nil
	}
	caption := "Dark: the worker's reply was late. " +
		"The last row marks the slots in which the code was not enough, and the coordinator waited."
	rows := min(workers, maxNodes)
	if rows < workers || l.stride > 1 {
		caption += fmt.Sprintf(" It shows %d of %d workers, in one slot of every %d.", rows, workers, l.stride)
	}
	last := max(1, slots[len(slots)-1].Round)
	perColumn := max(l.stride, (last-1)/maxPoints+1)
	h := heatmap{
		x: "Slot", y: "Worker", cells: grid(rows+1, (last-1)/perColumn+1),
		xTicks: spanTicks(last, float64(perColumn)), yTicks: nameTicks(namesFor(rows, nil), 16),
	}
	waited := nameTicks([]string{"waited"}, 1)[0]
	waited.Value += float64(rows)
	h.yTicks = append(h.yTicks, waited)
	for _, m := range slots {
		column := max(0, m.Round-1) / perColumn
		for _, worker := range m.Late {
			if worker >= 0 && worker < rows {
				h.cells[worker][column] = 1
			}
		}
		if m.Waited {
			h.cells[rows][column] = 1
		}
	}
	return h.figure("stragglers", "Stragglers", caption)
}

// maxQueryBytes is how much of queries.jsonl is decoded: about 100,000 queries.
const maxQueryBytes = 5 << 20

// latency draws the share of queries that took at least a given time, which shows the tail.
func (r *run) latency() *figure {
	path := r.path(runlog.Client, runlog.QueriesFile)
	stride := fileSize(path)/maxQueryBytes + 1
	seen := int64(0)
	var all, reconstructed []float64
	r.eachLine(path, func(line []byte) bool {
		var q runlog.Query
		if seen%stride == 0 && json.Unmarshal(line, &q) == nil {
			all = append(all, q.LatencyMS)
			if q.Reconstructed {
				reconstructed = append(reconstructed, q.LatencyMS)
			}
		}
		seen++
		return true
	})
	ch := chart{
		x:      axis{label: "Latency in ms", mayLog: true},
		y:      axis{label: "% at least this slow", mayLog: true},
		series: []series{tail("all queries", nthLook(0), all)},
	}
	if reconstructed != nil {
		ch.series = append(ch.series, tail("reconstructed answers", nthLook(1), reconstructed))
	}
	if stride > 1 {
		ch.note("From one in %d of the %d queries.", stride, seen)
	} else {
		ch.note("Of %d queries.", seen)
	}
	return ch.lines("latency", "Latency distribution")
}

// tail returns the share of the latencies that are at least each of them. It sorts them in place.
func tail(name string, l look, latencies []float64) series {
	slices.Sort(latencies)
	s := series{name: name, look: l}
	n := len(latencies)
	for left := n; left > 0; left -= left/25 + 1 { // denser towards the slowest
		share := 100 * float64(left) / float64(n)
		s.points = append(s.points, point{latencies[n-left], share, share, share})
	}
	return s
}
