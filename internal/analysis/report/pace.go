package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// pace draws each node's rounds against time. It is nil if rounds say all about the run.
func (r *run) pace(l *logs, view plan.View) *figure {
	if !r.timed() && !r.has("faults.slow") && !r.has("faults.churn") {
		return nil
	}
	ch := chart{x: bySeconds.on(r.clockName()).axis.as(view), y: axis{label: "Rounds done", whole: true, fromZero: true}}
	named := len(l.nodes) <= len(palette)
	var ends []int
	for i, id := range l.ids {
		s := series{points: []point{{}}}
		if named {
			s.name = fmt.Sprint("node ", id)
			s.look = nthLook(i)
		}
		done := r.roundTimes(id)
		// Evenly spaced rounds keep the shape, with its spells of absence, in few points.
		stride := len(done)/maxPacePoints + 1
		for round := len(done) % stride; round <= len(done); round += stride {
			if y := float64(round); round > 0 {
				s.points = append(s.points, point{done[round-1], y, y, y})
			}
		}
		ch.series = append(ch.series, s)
		ends = append(ends, len(done))
	}
	if len(ends) == 0 || slices.Max(ends) == 0 {
		return nil
	}
	ch.note("A line for each of %d nodes, which did %s.", len(ends), howMany(ends, "round"))
	return ch.figure("pace", "Each node's rounds over time", strokeKey, ch.drawStrokes)
}

const maxPacePoints = 100 // on the line of one node

// roundTimes returns when a node ended each round that it took part in.
func (r *run) roundTimes(id int) (seconds []float64) {
	r.eachLine(r.path(id, runlog.MetricsFile), func(line []byte) bool {
		if at, found := secondsOf(line); found {
			seconds = append(seconds, at)
		}
		return true
	})
	return seconds
}

// drawStrokes is drawLines without the markers, which would bury many lines.
func (ch chart) drawStrokes(c draw.Canvas, at func(x, y float64) vg.Point) {
	for _, s := range ch.series {
		var line []vg.Point
		for _, p := range s.points {
			line = append(line, at(p.x, p.y))
		}
		c.StrokeLines(s.look.stroke(), c.ClipLinesXY(line)...)
	}
}

func strokeKey(l look) func(draw.Canvas, vg.Point) {
	return func(c draw.Canvas, at vg.Point) { c.StrokeLine2(l.stroke(), at.X-6, at.Y, at.X+6, at.Y) }
}

// countStaleness returns how many merged models or changes were behind by each number of rounds.
func (r *run) countStaleness(ids []int) map[int]int {
	nodes := []any{runlog.Coordinator}
	for _, id := range ids {
		nodes = append(nodes, id)
	}
	counts := map[int]int{}
	for _, node := range nodes {
		r.eachLine(r.path(node, runlog.MetricsFile), func(line []byte) bool {
			_, rest, found := bytes.Cut(line, []byte(`"staleness":[`))
			list, _, _ := bytes.Cut(rest, []byte("]"))
			var values []uint32
			if found && json.Unmarshal(slices.Concat([]byte("["), list, []byte("]")), &values) == nil {
				for _, rounds := range values {
					counts[int(rounds)]++
				}
			}
			return true
		})
	}
	return counts
}

const maxStalenessBars = 40

// staleness draws the share of the merged models that were so many rounds behind. It is nil if none was logged.
func (r *run) staleness(l *logs) *figure {
	if !r.ownPace() {
		return nil
	}
	counts := r.countStaleness(l.ids)
	if len(counts) == 0 {
		return nil
	}
	most := slices.Max(slices.Collect(maps.Keys(counts)))
	width := most/maxStalenessBars + 1
	bars := make([]int, most/width+1)
	merged, behind := 0, 0
	for rounds, count := range counts {
		bars[rounds/width] += count
		merged += count
		behind += rounds * count
	}
	share := func(count int) float64 { return 100 * float64(count) / float64(merged) }
	what := "changes"
	if r.gossips() {
		what = "models"
	}
	p := newPlot("Rounds behind", "% of merged "+what)
	axis{whole: true}.fit(&p.X, -0.5, float64(len(bars)*width)-0.5)
	axis{}.fit(&p.Y, 0, share(slices.Max(bars)))
	p.Add(layer(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		var path vg.Path
		for i, count := range bars {
			left := float64(i*width) - 0.5
			path = box(path, at(left+0.1*float64(width), 0), at(left+0.9*float64(width), share(count)))
		}
		c.SetColor(palette[0])
		c.Fill(path)
	}))
	note := fmt.Sprintf("Of %d %s. Rounds behind: %.2f on average, and at most %d.",
		merged, what, float64(behind)/float64(merged), most)
	return &figure{Name: "staleness", Title: "How stale the merged " + what + " were", paint: p.Draw, notes: []string{note}}
}
