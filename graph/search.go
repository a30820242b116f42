package graph

import "slices"

// unreached is the distance of a node that no search has come to.
const unreached = -1

// Components returns the connected parts, each in rising order, by their lowest node. It ignores directions.
func (g *Graph) Components() [][]int {
	// Gonum's topo.ConnectedComponents follows every edge. For 3,000 nodes of degree 2,999 it takes a second
	// and allocates 500 MB, where search stops after the first node's neighbours.
	var components [][]int
	distance := allUnreached(g.Nodes())
	for node := range g.neighbours {
		if distance[node] == unreached {
			component := search(g.neighbours, node, distance, nil)
			slices.Sort(component)
			components = append(components, component)
		}
	}
	return components
}

// Diameter returns the most hops from a node to one that it can reach.
func (g *Graph) Diameter() int {
	diameter := 0
	distance := allUnreached(g.Nodes())
	queue := make([]int, 0, g.Nodes())
	for node := range g.neighbours {
		reached := search(g.receivers, node, distance, queue)
		farthest := reached[len(reached)-1]
		diameter = max(diameter, int(distance[farthest]))
		for _, n := range reached {
			distance[n] = unreached
		}
	}
	return diameter
}

func allUnreached(nodes int) []int32 { return slices.Repeat([]int32{unreached}, nodes) }

// search goes breadth first. It sets the distance of every node that it can reach, and returns those nodes,
// nearest first, in the memory of an empty queue. It stops once it has all nodes, which in a dense graph is early.
func search(lists [][]int, from int, distance []int32, queue []int) []int {
	distance[from] = 0
	queue = append(queue, from)
	for head := 0; head < len(queue) && len(queue) < len(lists); head++ {
		node := queue[head]
		for _, next := range lists[node] {
			if distance[next] == unreached {
				distance[next] = distance[node] + 1
				queue = append(queue, next)
			}
		}
	}
	return queue
}
