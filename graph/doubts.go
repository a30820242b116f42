package graph

import (
	"errors"
	"fmt"
	"slices"
)

// An edge list's first line may be an edge or a count. This file finds those that are not what they seem.

var errLoneNode = errors.New("this edge lacks its second node: one of its two cells is empty")

// checkCount refuses a first line of one number that is really an edge with an empty cell. A spreadsheet pads a
// count with an empty cell too, but after it, and a count is above every id.
func (p *parser) checkCount(first row, rest []row) error {
	if !first.hasCells || len(rest) == 0 {
		return nil
	}
	firstCellEmpty := first.indented && !rest[0].indented
	// An id that equals the count is more likely numbered from 1, which the error for that edge makes plain.
	if firstCellEmpty || highestID(rest) > first.ids[0] {
		return p.at(first.line, errLoneNode)
	}
	return nil
}

// checkFirstEdge refuses a first line that fits as the counts of nodes and of edges, with which many collections start.
func (p *parser) checkFirstEdge(rows []row) error {
	if len(rows) < 3 || len(rows[0].ids) != 2 {
		return nil
	}
	nodes, edges := rows[0].ids[0], rows[0].ids[1]
	rest := rows[1:]
	countsFromOne := !slices.ContainsFunc(rest, func(r row) bool { return slices.Contains(r.ids, 0) })
	nodesFit := nodes > highestID(rest) || nodes == highestID(rest) && countsFromOne
	edgesFit := len(rest) == edges || len(rest) == 2*edges // a file may list both directions
	if !nodesFit || !edgesFit {
		return nil
	}
	return p.at(rows[0].line, fmt.Errorf("this line may be an edge, or say that there are %d nodes and %d edges; "+
		"for the counts, keep only the %[1]d, and for an edge, put a line with the number of nodes above it", nodes, edges))
}

// highestID takes rows that are not blank.
func highestID(rows []row) int {
	highest := 0
	for _, r := range rows {
		highest = max(highest, slices.Max(r.ids))
	}
	return highest
}
