package graph

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// parser collects the edges of one file. Its errors name the file and the line.
type parser struct {
	path      string
	nodes     int
	countLine int // 0 if the file states no count
	edges     [][2]int
}

func parse(path, text string) (*Graph, error) {
	p := &parser{path: path}
	rows, err := p.rows(text)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%s: the file holds no graph: expected a node count, then one edge a line", path)
	}
	if first := rows[0]; len(first.ids) == 1 {
		p.nodes = first.ids[0]
		p.countLine = first.line
		rows = rows[1:]
		if err := checkSize(p.nodes, 0); err != nil {
			err = fmt.Errorf("%w; a first line with one number is the node count, and an edge needs two", err)
			return nil, p.at(first.line, err)
		}
	}
	if strings.EqualFold(filepath.Ext(path), ".adj") {
		err = p.adjacency(rows)
	} else {
		err = p.edgeList(rows)
	}
	if err != nil {
		return nil, err
	}
	g, err := New(p.nodes, p.edges)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return g, nil
}

func (p *parser) at(line int, err error) error { return fmt.Errorf("%s:%d: %w", p.path, line, err) }

// edgeList reads rows that are one edge each.
func (p *parser) edgeList(rows []row) error {
	for _, r := range slices.DeleteFunc(rows, row.blank) {
		if len(r.ids) != 2 {
			return p.at(r.line, fmt.Errorf("an edge is two node ids, and this line has %d; "+
				"if each line lists a node's neighbours, name the file *.adj", len(r.ids)))
		}
		if err := p.add(r.ids[0], r.ids[1]); err != nil {
			return p.at(r.line, err)
		}
	}
	return nil
}

// adjacency reads one row for each node, which lists its neighbours.
func (p *parser) adjacency(rows []row) error {
	if p.countLine == 0 {
		return fmt.Errorf("%s: an adjacency file starts with a line that holds the number of nodes", p.path)
	}
	// A blank line is a node that lists no neighbours, unless every node has a line without them.
	if filled := slices.DeleteFunc(slices.Clone(rows), row.blank); len(filled) >= p.nodes {
		rows = filled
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

// add takes an edge. Without a stated count, the highest id so far decides the number of nodes.
func (p *parser) add(a, b int) error {
	low, high := min(a, b), max(a, b)
	switch {
	case low < 0:
		return fmt.Errorf("node %d does not exist: ids start at 0", low)
	case p.countLine > 0 && high >= p.nodes:
		return fmt.Errorf("node %d does not exist: line %d declares %d nodes, numbered 0 to %d",
			high, p.countLine, p.nodes, p.nodes-1)
	case high >= maxNodes:
		return fmt.Errorf("node %d is over the limit of %d nodes", high, maxNodes)
	case a == b:
		return fmt.Errorf("node %d is linked to itself; remove the self-loop", a)
	case len(p.edges) >= 2*maxEdges: // a file may list both directions
		return fmt.Errorf("the file is over the limit of %d edges", maxEdges)
	}
	p.nodes = max(p.nodes, high+1)
	p.edges = append(p.edges, [2]int{a, b})
	return nil
}
