// Package graphdraw lays a graph out in the plane, and draws it as SVG, PNG or DOT.
package graphdraw

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

const (
	maxPivots = 64  // searches that the first placement makes; a power of two spaces them evenly on a ring
	maxRelax  = 500 // nodes above which comparing every pair costs too much
)

// Point is a place in the unit square.
type Point struct{ X, Y float64 }

// Layout places the nodes so that distances on the page follow distances in the graph.
// The same graph always gets the same places.
func Layout(g *graph.Graph) []Point {
	n, ends := g.Nodes(), 0
	neighbours := make([][]int, n)
	for i := range neighbours {
		neighbours[i] = g.Neighbours(i)
		ends += g.Degree(i)
	}
	if n < 4 || ends == 0 || ends > n*(n-1)/2 && n > 6 || ends == n*(n-1) {
		return fit(circle(n)) // all distances are much alike, so they say nothing
	}
	points := project(neighbours)
	separate(points)
	if n <= maxRelax {
		relax(points, neighbours)
	}
	return fit(points)
}

func circle(n int) []Point {
	points := make([]Point, n)
	for i := range points {
		points[i].X, points[i].Y = math.Sincos(2 * math.Pi * float64(i) / float64(n))
	}
	return points
}

// hops returns the distances from a node. Other components count as just beyond the farthest node.
func hops(neighbours [][]int, from int) []float64 {
	distance, queue := slices.Repeat([]float64{-1}, len(neighbours)), []int{from}
	distance[from] = 0
	for head := 0; head < len(queue); head++ {
		for _, next := range neighbours[queue[head]] {
			if distance[next] < 0 {
				distance[next], queue = distance[queue[head]]+1, append(queue, next)
			}
		}
	}
	beyond := distance[queue[len(queue)-1]] + 2
	for i, d := range distance {
		if d < 0 {
			distance[i] = beyond
		}
	}
	return distance
}

// project is multidimensional scaling on the distances to a few pivots that lie far apart.
func project(neighbours [][]int) []Point {
	n, k := len(neighbours), min(len(neighbours), maxPivots)
	squares, nearest, mean := mat.NewDense(k, n, nil), slices.Repeat([]float64{math.Inf(1)}, n), make([]float64, n)
	for pivot := range k {
		row := squares.RawRowView(pivot)
		for i, d := range hops(neighbours, floats.MaxIdx(nearest)) {
			row[i], nearest[i] = d*d, min(nearest[i], d)
		}
		floats.AddConst(-floats.Sum(row)/float64(n), row)
		floats.AddScaled(mean, 1/float64(k), row)
	}
	for pivot := range k {
		floats.Sub(squares.RawRowView(pivot), mean)
	}
	var product mat.SymDense
	var eigen mat.EigenSym
	if product.SymOuterK(1, squares); !eigen.Factorize(&product, true) {
		return circle(n)
	}
	var vectors, axes mat.Dense
	eigen.VectorsTo(&vectors)
	axes.Mul(vectors.Slice(0, k, k-2, k).T(), squares)
	points := make([]Point, n)
	for i := range points {
		points[i] = Point{axes.At(1, i), axes.At(0, i)}
	}
	return fit(points)
}

// separate spreads nodes that fell on one spot, as the leaves of a star do, along a spiral.
func separate(points []Point) {
	const goldenAngle = 2.399963229728653
	seen := map[Point]float64{}
	for i, p := range points {
		spot := Point{math.Round(p.X * 1e6), math.Round(p.Y * 1e6)}
		sin, cos := math.Sincos(seen[spot] * goldenAngle)
		radius := math.Sqrt(seen[spot]/float64(len(points))) / 2
		points[i] = Point{p.X + radius*cos, p.Y + radius*sin}
		seen[spot]++
	}
}

// relax lowers the stress: pair by pair, it moves two nodes towards their distance in the graph, by ever smaller steps.
func relax(points []Point, neighbours [][]int) {
	type pair struct {
		a, b int
		hops float64
	}
	var pairs []pair
	longest := 1.0
	for a := range points {
		for b, d := range hops(neighbours, a)[:a] {
			pairs, longest = append(pairs, pair{a, b, d}), max(longest, d)
		}
	}
	for i, p := range points {
		points[i] = Point{p.X * longest, p.Y * longest}
	}
	const passes, lastStep = 60, 0.005
	r := rng.New(0, "layout")
	for pass := range passes {
		step := longest * math.Pow(lastStep/longest, float64(pass)/(passes-1))
		r.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
		for _, p := range pairs {
			a, b := &points[p.a], &points[p.b]
			dx, dy := a.X-b.X, a.Y-b.Y
			length := max(math.Sqrt(dx*dx+dy*dy), 1e-9)
			move := min(1, step/(p.hops*p.hops)) * (length - p.hops) / length / 2
			*a, *b = Point{a.X - move*dx, a.Y - move*dy}, Point{b.X + move*dx, b.Y + move*dy}
		}
	}
}

// fit centres the points in the unit square, and keeps their proportions.
func fit(points []Point) []Point {
	low, high := points[0], points[0]
	for _, p := range points {
		low, high = Point{min(low.X, p.X), min(low.Y, p.Y)}, Point{max(high.X, p.X), max(high.Y, p.Y)}
	}
	side := max(high.X-low.X, high.Y-low.Y, 1e-9)
	for i, p := range points {
		points[i] = Point{0.5 + (p.X-(low.X+high.X)/2)/side, 0.5 + (p.Y-(low.Y+high.Y)/2)/side}
	}
	return points
}
