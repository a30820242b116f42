package graph

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// row is a line of a graph file that is not a comment or a title. It may be blank.
type row struct {
	line int
	ids  []int
	// hasCells is set if the line has commas or semicolons, and indented if it starts with one.
	hasCells, indented bool
}

// filled returns the rows that are not blank.
func filled(rows []row) []row { return slices.DeleteFunc(slices.Clone(rows), row.blank) }

func (r row) blank() bool { return len(r.ids) == 0 }

// rows splits the text into numbers, starting at the first line that begins with one.
func (p *parser) rows(text string) ([]row, error) {
	var rows []row
	var namedNodes error // about the first title that may be an edge between named nodes
	number := 0
	for line := range strings.Lines(text) {
		number++
		content, err := withoutComment(line)
		if err != nil {
			return nil, p.at(number, err)
		}
		numbers, err := withoutAttributes(content)
		if err != nil {
			return nil, p.at(number, err)
		}
		fields := strings.FieldsFunc(numbers, isSeparator)
		if len(rows) == 0 && isTitle(fields) {
			if namedNodes == nil && hasDigit(content) {
				namedNodes = p.at(number, notAnID(fields[0]))
			}
			continue
		}
		if len(fields) == 0 && content != line {
			continue // only a comment, which unlike a blank line cannot stand for a node
		}
		if len(rows) > 2*maxEdges {
			return nil, p.at(number, fmt.Errorf("the file is over the limit of %d lines", 2*maxEdges))
		}
		ids, err := parseIDs(fields)
		if err != nil {
			return nil, p.at(number, err)
		}
		cell := strings.IndexAny(strings.TrimLeft(numbers, ` "`), ",;")
		rows = append(rows, row{line: number, ids: ids, hasCells: cell >= 0, indented: cell == 0})
	}
	if len(rows) == 0 {
		return nil, namedNodes
	}
	return rows, nil
}

// spreadsheetError matches the cells, such as #REF!, that would otherwise pass for a comment and lose an edge.
var spreadsheetError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])`)

// withoutComment returns what stands before a comment. A Markdown fence counts as one.
func withoutComment(line string) (string, error) {
	if i := strings.IndexAny(line, "#%"); i >= 0 {
		if cell := spreadsheetError.FindString(line[i:]); cell != "" {
			return "", notAnID(cell)
		}
		return line[:i], nil
	}
	if strings.HasPrefix(line, "```") {
		return "", nil
	}
	return line, nil
}

func isSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;|"()[]`, r) }

// isTitle accepts "node1,node2" and "A ring of 16 nodes", but not an edge with a bad end, such as "n/a,1".
func isTitle(fields []string) bool {
	if len(fields) == 0 {
		return true
	}
	endsInWord := isWord(fields[len(fields)-1])
	return isWord(fields[0]) && (endsInWord || !slices.ContainsFunc(fields, hasDigit))
}

func isWord(field string) bool { return unicode.IsLetter([]rune(field)[0]) }

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

func parseIDs(fields []string) ([]int, error) {
	const largestExact = 1e15 // a float64 holds every whole number up to this
	ids := make([]int, len(fields))
	for i, field := range fields {
		id, err := strconv.ParseFloat(field, 64) // NumPy writes 3 as 3.000000000000000000e+00
		if err != nil || id != math.Trunc(id) || math.Abs(id) > largestExact {
			return nil, notAnID(field)
		}
		ids[i] = int(id)
	}
	return ids, nil
}

func notAnID(field string) error {
	return fmt.Errorf("%.40q is not a node id: ids are whole numbers from 0, "+
		"and edges have no weights or other columns", field)
}
