package graph

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// parser collects the edges of one file. Its errors name the file and the line.
type parser struct {
	path      string
	directed  bool
	nodes     int
	countLine int // 0 if the file states no count
	edges     [][2]int
}

func parse(path, text string, directed bool) (*Graph, error) {
	p := &parser{path: path, directed: directed || isMarkedDirected(text)}
	rows, err := p.rows(text)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%s: the file holds no graph: expected a node count, then one edge a line", path)
	}
	switch kind := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")); {
	case kind == ".adj":
		err = p.adjacency(rows)
	case kind == ".adjlist" && !p.isCountedEdges(filled(rows)):
		err = p.namedAdjacency(filled(rows))
	default:
		err = p.edgeList(filled(rows))
		if p.directed && namesReceiverFirst(text) {
			reverse(p.edges)
		}
	}
	if err != nil {
		return nil, err
	}
	newGraph := New
	if p.directed {
		newGraph = NewDirected
	}
	g, err := newGraph(p.nodes, p.edges)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return g, nil
}

func (p *parser) at(line int, err error) error { return fmt.Errorf("%s:%d: %w", p.path, line, err) }

// takeCount reads a first line that has one number.
func (p *parser) takeCount(first row) error {
	p.nodes = first.ids[0]
	p.countLine = first.line
	if err := checkSize(p.nodes, 0); err != nil {
		return p.at(first.line, fmt.Errorf("%w; a first line with one number is the node count, and an edge needs two", err))
	}
	return nil
}

// isCountedEdges reports whether the rows are a count and then pairs. In NetworkX's adjacency lists, the last node is alone.
// That need not hold in a directed graph, whose first node may send to nobody. But a count is above every id.
func (p *parser) isCountedEdges(rows []row) bool {
	if p.directed && rows[0].ids[0] <= highestID(rows[1:]) {
		return false
	}
	return len(rows[0].ids) == 1 && !slices.ContainsFunc(rows[1:], func(r row) bool { return len(r.ids) != 2 })
}

// edgeList reads rows that are one edge each, after a count if there is one.
func (p *parser) edgeList(rows []row) error {
	if first := rows[0]; len(first.ids) == 1 {
		rows = rows[1:]
		if err := cmp.Or(p.checkCount(first, rows), p.takeCount(first)); err != nil {
			return err
		}
	} else if err := p.checkFirstEdge(rows); err != nil {
		return err
	}
	dropUnitWeights(rows)
	for _, r := range rows {
		if len(r.ids) == 1 && r.hasCells {
			return p.at(r.line, errLoneNode)
		}
		if len(r.ids) != 2 {
			return p.at(r.line, fmt.Errorf("an edge is two node ids, and this line has %d; edges have no weights other than 1. %s",
				len(r.ids), p.adjacencyHint()))
		}
		if err := p.add(r.ids[0], r.ids[1]); err != nil {
			return p.at(r.line, err)
		}
	}
	return nil
}

// adjacencyHint gives the name under which this file would be read as adjacency lists.
func (p *parser) adjacencyHint() string {
	if p.countLine > 0 {
		return "If each line lists a node's neighbours, name the file *.adj"
	}
	return "If each line has a node and then its neighbours, as NetworkX writes them, name the file *.adjlist"
}

// namedAdjacency reads rows that each have a node, and then some of its neighbours.
func (p *parser) namedAdjacency(rows []row) error {
	for _, r := range rows {
		node := r.ids[0]
		if err := p.include(node); err != nil {
			return p.at(r.line, err)
		}
		for _, neighbour := range r.ids[1:] {
			if err := p.add(node, neighbour); err != nil {
				return p.at(r.line, err)
			}
		}
	}
	return nil
}

// adjacency reads one row for each node, which lists its neighbours.
func (p *parser) adjacency(rows []row) error {
	if len(rows[0].ids) != 1 {
		return fmt.Errorf("%s: a *.adj file starts with a line that holds the number of nodes. %s", p.path, p.adjacencyHint())
	}
	if err := p.takeCount(rows[0]); err != nil {
		return err
	}
	rows = rows[1:]
	// A blank line is a node that lists no neighbours, unless every node has a line without them.
	if listed := filled(rows); len(listed) >= p.nodes {
		rows = listed
	}
	for len(rows) > p.nodes && rows[len(rows)-1].blank() {
		rows = rows[:len(rows)-1]
	}
	if len(rows) != p.nodes {
		err := fmt.Errorf("%d nodes are declared, but %d lines of neighbours follow", p.nodes, len(rows))
		return p.at(p.countLine, err)
	}
	for node, r := range rows {
		for _, neighbour := range r.ids {
			if err := p.add(node, neighbour); err != nil {
				return p.at(r.line, err)
			}
		}
	}
	return nil
}

// include takes a node. Without a stated count, the highest id so far decides the number of nodes.
func (p *parser) include(node int) error {
	switch {
	case node < 0:
		return fmt.Errorf("node %d does not exist: ids start at 0", node)
	case p.countLine > 0 && node >= p.nodes:
		return fmt.Errorf("node %d does not exist: line %d declares %d nodes, numbered 0 to %d",
			node, p.countLine, p.nodes, p.nodes-1)
	case node >= maxNodes:
		return fmt.Errorf("node %d is over the limit of %d nodes", node, maxNodes)
	}
	p.nodes = max(p.nodes, node+1)
	return nil
}

// add takes an edge.
func (p *parser) add(a, b int) error {
	if err := cmp.Or(p.include(a), p.include(b)); err != nil {
		return err
	}
	switch {
	case a == b:
		return fmt.Errorf("node %d is linked to itself; remove the self-loop", a)
	case len(p.edges) >= 2*maxEdges: // a file may list both directions
		return fmt.Errorf("the file is over the limit of %d edges", maxEdges)
	}
	p.edges = append(p.edges, [2]int{a, b})
	return nil
}
