package graph

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A graph has no weights of its own, since a node's follow from the degrees. Tools write a 1 for each edge of such a graph.

// weightAttribute finds the weight among the attributes that NetworkX writes, which may be as in np.float64(1.0).
var weightAttribute = regexp.MustCompile(`['"]weight['"]\s*:\s*(?:[\w.]+\()?([^,})]*)`)

// withoutAttributes returns what stands before an edge's attributes, as in 0 1 {'weight': 1.0}.
func withoutAttributes(content string) (string, error) {
	before, attributes, found := strings.Cut(content, "{")
	if !found || !hasDigit(before) { // a line of JSON, say, must be refused and not taken for blank
		return content, nil
	}
	if match := weightAttribute.FindStringSubmatch(attributes); match != nil {
		if weight, _ := strconv.ParseFloat(strings.TrimSpace(match[1]), 64); weight != 1 {
			return "", fmt.Errorf("this edge has the weight %.40s, and only 1 is taken: "+
				"the averaging weights follow from the degrees; remove the weights", match[1])
		}
	}
	return before, nil
}

// dropUnitWeights removes a third column, if every row has one and it is all 1.
func dropUnitWeights(rows []row) {
	if slices.ContainsFunc(rows, func(r row) bool { return len(r.ids) != 3 || r.ids[2] != 1 }) {
		return
	}
	for i := range rows {
		rows[i].ids = rows[i].ids[:2]
	}
}
