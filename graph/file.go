package graph

import (
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/starling-learn/starling/internal/text/textfile"
)

const maxFileBytes = 128 << 20

// Load reads a graph file. The first line is the number of nodes. In a file named *.adj,
// line i after it lists node i's neighbours. In any other, each line is an edge "a b",
// and the count may be left out.
//
// Fields may be separated by spaces, tabs, commas or semicolons. Comments after # or %,
// blank lines, titles above the first number, Markdown fences and NetworkX's trailing {} are skipped.
func Load(path string) (*Graph, error) {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

// WriteTo writes the graph as an edge list that Load reads.
func (g *Graph) WriteTo(w io.Writer) (int64, error) {
	const piece = 64 << 10 // the whole text can be 60 MB
	var written int64
	text := fmt.Appendln(nil, g.Nodes())
	for a, list := range g.neighbours {
		for _, b := range list {
			if a < b {
				text = append(strconv.AppendInt(text, int64(a), 10), ' ')
				text = append(strconv.AppendInt(text, int64(b), 10), '\n')
			}
		}
		if len(text) < piece && a < g.Nodes()-1 {
			continue
		}
		n, err := w.Write(text)
		written += int64(n)
		if err != nil {
			return written, err
		}
		text = text[:0]
	}
	return written, nil
}

// row is a line of a graph file that is not a comment or a title. It may be blank.
type row struct {
	line int
	ids  []int
}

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
		p.nodes, p.countLine, rows = first.ids[0], first.line, rows[1:]
		if err := checkSize(p.nodes, 0); err != nil {
			return nil, p.at(first.line, fmt.Errorf("%w; a first line with one number is the node count, and an edge needs two", err))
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

func isSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;|"()[]`, r) }

// rows splits the text into numbers, starting at the first line that begins with one.
func (p *parser) rows(text string) ([]row, error) {
	var rows []row
	var named error // about the first title that may be an edge between named nodes
	number := 0
	for line := range strings.Lines(text) {
		number++
		content := line
		if i := strings.IndexAny(line, "#%"); i >= 0 {
			if cell := spreadsheetError.FindString(line[i:]); cell != "" {
				return nil, p.at(number, notAnID(cell))
			}
			content = line[:i]
		} else if strings.HasPrefix(line, "```") {
			content = ""
		}
		fields := strings.FieldsFunc(strings.Replace(content, "{}", "", 1), isSeparator)
		title := len(rows) == 0 && isTitle(fields)
		if title && named == nil && strings.ContainsAny(content, "0123456789") {
			named = p.at(number, notAnID(fields[0]))
		}
		if title || len(fields) == 0 && content != line {
			continue
		}
		if len(rows) > 2*maxEdges {
			return nil, p.at(number, fmt.Errorf("the file is over the limit of %d lines", 2*maxEdges))
		}
		r := row{number, make([]int, len(fields))}
		for i, field := range fields {
			id, err := strconv.ParseFloat(field, 64) // NumPy writes 3 as 3.000000000000000000e+00
			if err != nil || id != math.Trunc(id) || math.Abs(id) > 1e15 {
				return nil, p.at(number, notAnID(field))
			}
			r.ids[i] = int(id)
		}
		rows = append(rows, r)
	}
	if len(rows) == 0 {
		return nil, named
	}
	return rows, nil
}

// spreadsheetError matches the cells, such as #REF!, that would otherwise pass for a comment and lose an edge.
var spreadsheetError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])`)

func notAnID(field string) error {
	return fmt.Errorf("%.40q is not a node id: ids are whole numbers from 0, and edges have no weights or other columns", field)
}

// isTitle accepts "node1,node2" and "A ring of 16 nodes", but not an edge with a bad end, such as "n/a,1".
func isTitle(fields []string) bool {
	isWord := func(field string) bool { return unicode.IsLetter([]rune(field)[0]) }
	return len(fields) == 0 || isWord(fields[0]) && (isWord(fields[len(fields)-1]) || !strings.ContainsAny(strings.Join(fields, ""), "0123456789"))
}

func (r row) blank() bool { return len(r.ids) == 0 }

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
		return p.at(p.countLine, fmt.Errorf("%d nodes are declared, but %d lines of neighbours follow", p.nodes, len(rows)))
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

func (p *parser) add(a, b int) error {
	switch high := max(a, b); {
	case min(a, b) < 0:
		return fmt.Errorf("node %d does not exist: ids start at 0", min(a, b))
	case p.countLine > 0 && high >= p.nodes:
		return fmt.Errorf("node %d does not exist: line %d declares %d nodes, numbered 0 to %d", high, p.countLine, p.nodes, p.nodes-1)
	case high >= maxNodes:
		return fmt.Errorf("node %d is over the limit of %d nodes", high, maxNodes)
	case a == b:
		return fmt.Errorf("node %d is linked to itself; remove the self-loop", a)
	case len(p.edges) >= 2*maxEdges:
		return errors.New("the file is over the limit of " + strconv.Itoa(maxEdges) + " edges")
	default:
		p.nodes, p.edges = max(p.nodes, high+1), append(p.edges, [2]int{a, b})
		return nil
	}
}
