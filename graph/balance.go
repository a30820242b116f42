package graph

import (
	"math"
	"slices"
)

// This file finds the weights of a directed graph. Averaging keeps the mean if every node is balanced: the weights
// that it gives to its senders add up to those that its receivers give to it.
//
// Every machine of a run must find the same bits. So the order of all sums is fixed, and no product is added to
// anything, since the compiler fuses the two on some processors.

const (
	// balancedWithin is the imbalance that counts as none. Models are averaged in float32.
	balancedWithin = 1e-12
	// Scaling stops after so many passes, or after visiting about so many edges, whichever comes first.
	maxScalingPasses = 2000
	maxScalingVisits = 50_000_000
)

// balancer holds what each node gives to each of its senders, while that is being worked out.
type balancer struct {
	*Graph
	given [][]float64
}

// directedWeights starts from the Metropolis-Hastings weights. Those are balanced already if every edge has its
// reverse, or if all degrees are alike. Otherwise scaling brings them close, and routing removes what is left.
func (g *Graph) directedWeights() [][]float64 {
	b := balancer{g, make([][]float64, g.Nodes())}
	keepsMean := g.KeepsMean()
	for i, senders := range g.senders {
		b.given[i] = make([]float64, len(senders))
		for k, j := range senders {
			b.given[i][k] = 1 / float64(len(senders)+1)
			if keepsMean {
				b.given[i][k] = g.metropolis(i, j)
			}
		}
	}
	if keepsMean && !b.scale() {
		b.route()
	}
	return b.given
}

// sums returns for each node the weight that it gives to others, and the weight that others give to it.
func (b balancer) sums() (gives, gets []float64) {
	gives = make([]float64, b.Nodes())
	gets = make([]float64, b.Nodes())
	for i, senders := range b.senders {
		for k, j := range senders {
			gives[i] += b.given[i][k]
			gets[j] += b.given[i][k]
		}
	}
	return gives, gets
}

// scale is Sinkhorn's iteration: it scales the columns of the weight matrix to add up to 1, and then the rows.
// It reports whether that has balanced every node. On a graph with long paths it can take millions of passes.
func (b balancer) scale() (balanced bool) {
	own, _ := b.sums()
	for i, gives := range own {
		own[i] = 1 - gives
	}
	for range min(maxScalingPasses, maxScalingVisits/(b.edgeCount()+b.Nodes())) {
		_, columns := b.sums()
		worst := 0.0
		for j := range columns {
			columns[j] += own[j]
			worst = max(worst, math.Abs(columns[j]-1))
		}
		if worst <= balancedWithin {
			return true
		}
		for i, senders := range b.senders {
			own[i] /= columns[i]
			row := own[i]
			for k, j := range senders {
				b.given[i][k] /= columns[j]
				row += b.given[i][k]
			}
			own[i] /= row
			for k := range senders {
				b.given[i][k] /= row
			}
		}
	}
	return false
}

// route balances every node exactly. Weight that is added along a whole path changes the balance only at the path's
// ends. So it joins each node that gives too much to a root by a path, and the root to each that gives too little.
func (b balancer) route() {
	gives, gets := b.sums()
	surplus := make([]float64, b.Nodes())
	deficit := make([]float64, b.Nodes())
	for i := range gives {
		surplus[i] = max(0, gives[i]-gets[i])
		deficit[i] = max(0, gets[i]-gives[i])
	}
	b.gather(surplus, b.senders, b.receivers, func(node, nearer int, amount float64) { b.add(node, nearer, amount) })
	b.gather(deficit, b.receivers, b.senders, func(node, nearer int, amount float64) { b.add(nearer, node, amount) })

	// Scaling all weights alike keeps the balance, and leaves every node a share for itself.
	now, _ := b.sums()
	factor := min(1, slices.Max(gives)/slices.Max(now))
	for _, row := range b.given {
		for k := range row {
			row[k] *= factor
		}
	}
}

// gather moves every node's amount to the lowest node of its component, along the shortest paths of a search from
// there through outward. inward lists the same edges from their other ends. It calls carry for each edge used.
func (b balancer) gather(amounts []float64, outward, inward [][]int, carry func(node, nearer int, amount float64)) {
	distance := allUnreached(b.Nodes())
	for root := range b.Nodes() {
		if distance[root] != unreached {
			continue
		}
		for _, node := range slices.Backward(search(outward, root, distance, nil)[1:]) {
			isNearer := func(other int) bool { return distance[other] == distance[node]-1 }
			nearer := inward[node][slices.IndexFunc(inward[node], isNearer)]
			carry(node, nearer, amounts[node])
			amounts[nearer] += amounts[node]
		}
	}
}

// add raises the weight of an edge.
func (b balancer) add(from, to int, amount float64) {
	k, _ := slices.BinarySearch(b.senders[to], from)
	b.given[to][k] += amount
}
