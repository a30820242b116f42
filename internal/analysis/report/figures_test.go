package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/recorder"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

func TestNoSettingIsDroppedWithoutAWord(t *testing.T) {
	var cells []madeUpCell
	var names []string
	for i := range 26 {
		names = append(names, fmt.Sprintf("S%02d", i))
		cells = append(cells, named(names[i], float64(50+(i+23)%26))) // the fourth and fifth are the worst
	}
	dir := madeUpSweep(t, plan.Plan{}, cells...)
	expectAll(t, textOf(t, load(t, plan.View{Only: names[:20]}, dir), "accuracy-rounds"), names[:20]...)
	page := load(t, plan.View{}, dir)
	expectAll(t, textOf(t, page, "final-accuracy-bytes"), names...)
	expectAll(t, textOf(t, page, "accuracy-rounds"), "S02 S05", "S25",
		"Of 26 settings, these are the 24 with the highest final accuracy.")
}

func TestLabelsNameWhatDiffersAndWasUsed(t *testing.T) {
	one := named("", 50)
	graphs := []string{"graph.kind", "graph.degree"}
	alphas := []string{"data.alpha", "sharing.alpha"}
	fulls := []string{"graph.kind", "sharing.strategy"}
	for _, c := range []struct {
		keys  []string
		cells []madeUpCell
		want  []string
	}{
		{graphs, []madeUpCell{
			one.with([]string{"ring", "3"}, graphs[0]), one.with([]string{"ring", "6"}, graphs[0]),
			one.with([]string{"regular", "3"}, graphs...), one.with([]string{"regular", "6"}, graphs...),
		}, []string{"ring", "regular, degree=3", "regular, degree=6"}},
		{alphas, []madeUpCell{one.with([]string{"1", "2"}, alphas...), one.with([]string{"2", "1"}, alphas...)},
			[]string{"data.alpha=1, sharing.alpha=2", "data.alpha=2, sharing.alpha=1"}},
		{fulls, []madeUpCell{one.with([]string{"full", "topk"}, fulls...), one.with([]string{"ring", "full"}, fulls...)},
			[]string{"graph.kind=full, topk", "ring, strategy=full"}},
		// A config may leave out a key whose value turns something off.
		{[]string{"graph.sample"}, []madeUpCell{one.with([]string{"0"}), one.with([]string{"2"}, "graph.sample")},
			[]string{"sample=0", "sample=2"}},
	} {
		expectEqual(t, labels(load(t, plan.View{}, madeUpSweep(t, plan.Plan{Keys: c.keys}, c.cells...))), c.want...)
	}
}

func TestABlownUpLossDoesNotFlattenTheRest(t *testing.T) {
	blown := func(name string) madeUpCell {
		cell := named(name, 10)
		cell.loss = 3e30
		return cell
	}
	dir := madeUpSweep(t, plan.Plan{}, named("Sound", 70, 71, diverges), blown("B"), blown("C"))
	text := textOf(t, load(t, plan.View{}, dir), "loss-rounds")
	// The sound loss falls from 1 to 0.5, and the ticks are those of that range.
	expectAll(t, text, " 0.5 0.6 0.7 0.8 0.9 1 ", "B (off scale, to 3e30)",
		"Sound (1 of 3 diverged)", "leave out the runs that diverged")

	// A slow starter is cut too, but the axis reaches its end.
	ch := chart{y: axis{sane: saneError}, series: []series{
		{points: []point{{1, 1, 1, 1}, {2, 0.5, 0.5, 0.5}}}, {points: []point{{1, 50, 50, 50}, {2, 3, 3, 3}}},
	}}
	if top := ch.frame().Y.Max; top < 3 || top > 4 {
		t.Errorf("the axis ends at %v", top)
	}
}

func TestTheViewChoosesAndKeepsColours(t *testing.T) {
	dir := madeUpSweep(t, plan.Plan{}, named("A", 20, 30), named("B", 60, 64), named("C", 70, 80))
	expectAll(t, textOf(t, load(t, plan.View{}, dir), "accuracy-rounds"), "mean of 2 seeds. Bands: lowest to highest seed.")
	page := load(t, plan.View{
		Only: []string{"C,A"}, Labels: map[string]string{"C": "Ours"}, Band: "ci95", Width: 3,
		Metrics: []string{"accuracy", "shard_loss"}, X: []string{"node-bytes"},
		Axes: map[string]plan.Axis{"accuracy": {Label: "Score", Min: new(50.0), Max: new(90.0)}, "node-bytes": {Scale: "log"}},
	}, dir)
	expectAll(t, textOf(t, page, "accuracy-node-bytes"),
		" Ours A (off scale) ", " Score 50 60 70 80 90 ", "per node (log scale)", "95% interval")
	expectAll(t, textOf(t, page, "shard-loss-node-bytes"), "Shard loss")
	// C is green and A blue, as with all three. B's vermilion is not passed on.
	const blue, vermilion, green = "#0072B2", "#D55E00", "#009E73"
	for _, svg := range []string{
		svgOf(t, page, "accuracy-node-bytes"), svgOf(t, page, "final-accuracy-node-bytes"),
		svgOf(t, load(t, plan.View{}, filepath.Join(dir, "setting=c")), "loss-rounds"),
	} {
		isFirst := strings.Index(svg, green) < strings.Index(svg+blue, blue)
		if !strings.Contains(svg, green) || !isFirst || strings.Contains(svg, vermilion) {
			t.Errorf("the colours have changed:\n%.1500s", svg)
		}
	}
	expectAll(t, svgOf(t, page, "accuracy-node-bytes"), `width="216pt"`)

	for want, view := range map[string]plan.View{
		`only: unknown setting "Dee"`:     {Only: []string{"Dee"}},
		`baseline: unknown setting "Dee"`: {Baseline: "Dee"},
		`is called "Dee"`:                 {Labels: map[string]string{"Dee": "x"}},
		`did you mean "loss"`:             {Metrics: []string{"los"}},
		`did you mean "rounds"`:           {Axes: map[string]plan.Axis{"round": {Scale: "log"}}},
		`lines: unknown key "train.lrr"`:  {Lines: "train.lrr"},
		"no run uses the key train.lr":    {Lines: "train.lr"},
	} {
		_, err := LoadAs(view, dir)
		expectAll(t, fmt.Sprint(err), want)
	}
}

func TestTheFrontierJoinsEachStrategysBestPoints(t *testing.T) {
	points := []point{{x: 4, y: 70}, {x: 1, y: 50}, {x: 2, y: 60}, {x: 2, y: 65}, {x: 3, y: 62}}
	expectEqual(t, front(points, score{}.merit), point{x: 1, y: 50}, point{x: 2, y: 65}, point{x: 4, y: 70})
	expectEqual(t, front(points, score{falls: true}.merit), point{x: 1, y: 50})

	keys := []string{"sharing.strategy", "sharing.alpha"}
	cell := func(strategy, alpha string, bytes int, accuracy float64) madeUpCell {
		c := named("", accuracy).with([]string{strategy, alpha}, keys...)
		c.bytes = bytes
		return c
	}
	page := load(t, plan.View{}, madeUpSweep(t, plan.Plan{Keys: keys},
		cell("topk", "0.1", 500, 60), cell("topk", "0.4", 50_000, 70),
		cell("choco", "0.1", 500, 65), cell("choco", "0.4", 50_000, 75)))
	expectAll(t, textOf(t, page, "frontier-accuracy"),
		" topk choco alpha=0.1 alpha=0.4 ", "per node (log scale) 1 kB ", "Lines join")
	// Each strategy's colour has a thick stroke in the legend, and one in the plot.
	for _, colour := range []string{"#0072B2", "#D55E00"} {
		if strokes := strings.Count(svgOf(t, page, "frontier-accuracy"), "stroke:"+colour+";stroke-width:1.2"); strokes != 2 {
			t.Errorf("%s has %d strokes", colour, strokes)
		}
	}

	alone := named("Alone", 40)
	alone.bytes = 0
	page = load(t, plan.View{}, madeUpSweep(t, plan.Plan{},
		alone, cell("a", "", 10, 60).without(), cell("b", "", 9000, 70).without()))
	expectAll(t, textOf(t, page, "frontier-accuracy"), "(log scale)", "sent nothing")
}

// without makes a named setting of a cell of a grid.
func (cell madeUpCell) without() madeUpCell {
	cell.Setting = cell.Values[0]
	cell.Values = nil
	return cell
}

func TestLegendsKeepEveryLetterWithinTheirWidth(t *testing.T) {
	const width = 172
	for _, family := range []string{"", "a", strings.Repeat("long name ", 8)} {
		var entries []entry
		for i := range 6 {
			member := fmt.Sprint(strings.Repeat("x", 12*i), "#", i)
			entries = append(entries, entry{name: family + member, family: family, member: member})
		}
		l := newLegend(entries, width)
		var text string
		for i, p := range l.pieces {
			text += p.text
			end := p.left + legendStyle().Width(p.text)
			covered := func(next piece) bool { return next.row == p.row && next.left < end }
			if end > width || slices.ContainsFunc(l.pieces[i+1:], covered) {
				t.Errorf("%+v has no room", p)
			}
		}
		for _, e := range entries {
			expectAll(t, text, e.member)
		}
	}
}

func TestAPDFDrawsGreekAsShapes(t *testing.T) {
	face := font.DefaultCache.Lookup(legendStyle().Font, 10)
	var canvas recorder.Canvas
	pdfCanvas{&canvas}.FillString(face, vg.Point{X: 100, Y: 50}, "α")
	fill, drawn := canvas.Actions[0].(*recorder.Fill)
	if !drawn || len(fill.Path) < 10 {
		t.Fatalf("got %v", canvas.Actions)
	}
	for _, part := range fill.Path { // a small letter of 10 points is about 6 wide and high
		if at := part.Pos; at.X < 100 || at.X > 106 || at.Y < 49.5 || at.Y > 56 {
			t.Errorf("the outline reaches %v", at)
		}
	}
}
