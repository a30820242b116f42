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
	// Gonum's layouts do not scale: on a ring of 1,000 nodes, IsomapR2 takes thousands of times as long as this,
	// and EadesR2 hundreds.
	n := g.Nodes()
	ends := 0
	neighbours := make([][]int, n)
	for i := range neighbours {
		neighbours[i] = g.Neighbours(i)
		ends += g.Degree(i)
	}
	fullEnds := n * (n - 1)
	dense := ends == fullEnds || (ends > fullEnds/2 && n > 6)
	if n < 4 || ends == 0 || dense {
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
	distance := slices.Repeat([]float64{-1}, len(neighbours))
	distance[from] = 0
	queue := []int{from}
	for head := 0; head < len(queue); head++ {
		for _, next := range neighbours[queue[head]] {
			if distance[next] < 0 {
				distance[next] = distance[queue[head]] + 1
				queue = append(queue, next)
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

// project is multidimensional scaling on the distances to a few pivots. Once centred, squared distances are
// inner products, so their two leading singular vectors are the coordinates that keep the most of them.
func project(neighbours [][]int) []Point {
	squares := centredSquares(neighbours)
	pivots, n := squares.Dims()
	var product mat.SymDense
	product.SymOuterK(1, squares)
	var eigen mat.EigenSym
	if !eigen.Factorize(&product, true) {
		return circle(n)
	}
	var vectors, axes mat.Dense
	eigen.VectorsTo(&vectors)
	leading := vectors.Slice(0, pivots, pivots-2, pivots) // the eigenvalues rise
	axes.Mul(leading.T(), squares)
	points := make([]Point, n)
	for i := range points {
		points[i] = Point{axes.At(1, i), axes.At(0, i)}
	}
	return fit(points)
}

// centredSquares returns the squared distances from each pivot to each node, with every row's and column's
// mean removed. Each pivot is the node that is farthest from those before it, so that they cover the graph.
func centredSquares(neighbours [][]int) *mat.Dense {
	n := len(neighbours)
	pivots := min(n, maxPivots)
	squares := mat.NewDense(pivots, n, nil)
	toNearestPivot := slices.Repeat([]float64{math.Inf(1)}, n)
	columnMeans := make([]float64, n)
	for pivot := range pivots {
		row := squares.RawRowView(pivot)
		for i, d := range hops(neighbours, floats.MaxIdx(toNearestPivot)) {
			row[i] = d * d
			toNearestPivot[i] = min(toNearestPivot[i], d)
		}
		floats.AddConst(-floats.Sum(row)/float64(n), row)
		floats.AddScaled(columnMeans, 1/float64(pivots), row)
	}
	for pivot := range pivots {
		floats.Sub(squares.RawRowView(pivot), columnMeans)
	}
	return squares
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

// relax lowers the stress by stochastic gradient descent: pair by pair, it moves two nodes towards their distance
// in the graph, by ever smaller steps. A pair weighs 1/hops², so that near neighbours count most.
func relax(points []Point, neighbours [][]int) {
	type pair struct {
		a, b int
		hops float64
	}
	var pairs []pair
	longest := 1.0
	for a := range points {
		for b, d := range hops(neighbours, a)[:a] {
			pairs = append(pairs, pair{a, b, d})
			longest = max(longest, d)
		}
	}
	for i, p := range points {
		points[i] = Point{p.X * longest, p.Y * longest}
	}
	const (
		passes   = 60
		lastStep = 0.005
	)
	r := rng.New(0, "layout")
	for pass := range passes {
		step := longest * math.Pow(lastStep/longest, float64(pass)/(passes-1))
		r.Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
		for _, p := range pairs {
			a, b := &points[p.a], &points[p.b]
			dx, dy := a.X-b.X, a.Y-b.Y
			length := max(math.Sqrt(dx*dx+dy*dy), 1e-9)
			share := min(1, step/(p.hops*p.hops)) // of the error; more than all of it would overshoot
			move := share * (length - p.hops) / length / 2
			*a = Point{a.X - move*dx, a.Y - move*dy}
			*b = Point{b.X + move*dx, b.Y + move*dy}
		}
	}
}

// fit centres the points in the unit square, and keeps their proportions.
func fit(points []Point) []Point {
	low, high := points[0], points[0]
	for _, p := range points {
		low = Point{min(low.X, p.X), min(low.Y, p.Y)}
		high = Point{max(high.X, p.X), max(high.Y, p.Y)}
	}
	side := max(high.X-low.X, high.Y-low.Y, 1e-9)
	for i, p := range points {
		points[i] = Point{0.5 + (p.X-(low.X+high.X)/2)/side, 0.5 + (p.Y-(low.Y+high.Y)/2)/side}
	}
	return points
}
