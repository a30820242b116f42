package report

import (
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// heatmap is a grid of values from 0 up. Cell (row, column) spans row to row+1 on the y axis, from the top.
type heatmap struct {
	x, y, unit     string // without a unit, there is no scale
	cells          [][]float64
	xTicks, yTicks []plot.Tick
	numbers        bool // cells show their value
}

// shades is the number of colours. Cells of one colour make one path, which keeps the file small.
const shades = 24

// shade goes from white to dark blue, and so also reads in grey.
func shade(level int) color.Color {
	if level == 0 {
		return color.White
	}
	stops := [][3]float64{{232, 242, 250}, {86, 170, 222}, {8, 48, 107}}
	t := 2 * float64(level-1) / (shades - 1)
	i := min(int(t), 1)
	mix := func(k int) uint8 { return uint8(stops[i][k] + (t-float64(i))*(stops[i+1][k]-stops[i][k])) }
	return color.RGBA{mix(0), mix(1), mix(2), 0xff}
}

// nameTicks puts at most limit of the names at the middle of their cells.
func nameTicks(names []string, limit int) (ticks []plot.Tick) {
	for i := 0; i < len(names); i += (len(names)-1)/limit + 1 {
		ticks = append(ticks, plot.Tick{Value: float64(i) + 0.5, Label: shorten(names[i], 14)})
	}
	return ticks
}

// spanTicks marks round numbers up to last, on an axis whose cells each stand for perCell.
func spanTicks(last int, perCell float64) []plot.Tick {
	ticks := axis{whole: true}.ticks(0, float64(max(1, last)))
	for i := range ticks {
		ticks[i].Value /= perCell
	}
	return ticks
}

// figure returns nil if there are no cells.
func (h heatmap) figure(name, title, caption string) *figure {
	if len(h.cells) == 0 || len(h.cells[0]) == 0 {
		return nil
	}
	top := 0.0
	for _, row := range h.cells {
		for _, v := range row {
			top = max(top, v)
		}
	}
	if top == 0 {
		top = 1
	}
	p := newPlot(h.x, h.y)
	span(&p.X, len(h.cells[0]), h.xTicks)
	span(&p.Y, len(h.cells), h.yTicks)
	p.Y.Scale = plot.InvertedScale{Normalizer: plot.LinearScale{}}
	tooWide := func(t plot.Tick) bool { return p.X.Tick.Label.Width(t.Label) > 200/vg.Length(len(h.xTicks)) }
	if slices.ContainsFunc(h.xTicks, tooWide) {
		p.X.Tick.Label.Rotation = math.Pi / 4
		p.X.Tick.Label.XAlign = text.XRight
		p.X.Tick.Label.YAlign = text.YCenter
	}
	p.Add(layer(func(c draw.Canvas, at func(x, y float64) vg.Point) {
		h.drawCells(c, at, top)
		if h.unit != "" {
			h.drawScale(c, top)
		}
	}))
	return &figure{Name: name, Title: title, Caption: caption, paint: func(c draw.Canvas) {
		if h.unit != "" {
			c.Max.X -= 42
		}
		p.Draw(c)
	}}
}

// drawCells draws each run of equal shades in a row as one box. top is the value of the darkest shade.
func (h heatmap) drawCells(c draw.Canvas, at func(x, y float64) vg.Point, top float64) {
	// Rounding up leaves white for exactly zero.
	level := func(v float64) int { return min(shades, max(0, int(math.Ceil(v/top*shades)))) }
	var paths [shades + 1]vg.Path
	for y, row := range h.cells {
		for from, to := 0, 0; from < len(row); from = to {
			l := level(row[from])
			for to < len(row) && level(row[to]) == l {
				to++
			}
			paths[l] = box(paths[l], at(float64(from), float64(y)), at(float64(to), float64(y+1)))
		}
	}
	for l, path := range paths {
		if l > 0 && path != nil {
			c.SetColor(shade(l))
			c.Fill(path)
		}
	}
	for y, row := range h.cells {
		for x, v := range row {
			if h.numbers && v >= 0.5 {
				style := lettering(7, text.XCenter, text.YCenter)
				if level(v) > shades*3/5 {
					style.Color = color.White
				}
				c.FillText(style, at(float64(x)+0.5, float64(y)+0.5), strconv.Itoa(int(math.Round(v))))
			}
		}
	}
}

// drawScale draws the colours and their values to the right of c.
func (h heatmap) drawScale(c draw.Canvas, top float64) {
	left := c.Max.X + 6
	height := c.Max.Y - c.Min.Y
	for l := range shades {
		c.SetColor(shade(l + 1))
		// Each shade reaches the top and is covered by the next, which leaves no seams between them.
		bottom := c.Min.Y + height*vg.Length(l)/shades
		c.Fill(box(nil, vg.Point{X: left, Y: bottom}, vg.Point{X: left + 6, Y: c.Max.Y}))
	}
	for _, t := range (axis{}).ticks(0, top) {
		at := vg.Point{X: left + 8, Y: c.Min.Y + height*vg.Length(t.Value/top)}
		c.FillText(lettering(7, text.XLeft, text.YCenter), at, t.Label)
	}
	style := lettering(8, text.XCenter, text.YCenter)
	style.Rotation = math.Pi / 2
	c.FillText(style, vg.Point{X: left + 36, Y: c.Center().Y}, h.unit)
}
