package graph

import (
	"fmt"
	"io"
	"strconv"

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
		start := strconv.Itoa(a) + " "
		for _, b := range list {
			if a < b {
				text = append(text, start...)
				text = strconv.AppendInt(text, int64(b), 10)
				text = append(text, '\n')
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
