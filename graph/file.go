package graph

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/starling-learn/starling/internal/text/textfile"
)

const maxFileBytes = 128 << 20

// Load reads a graph file. In one named *.adj, the first line is the number of nodes, and line i after it lists
// node i's neighbours. In one named *.adjlist, each line has a node and then its neighbours, as NetworkX writes them.
// In any other, each line is an edge "a b", after the number of nodes if that is given. A name may end in .gz.
//
// Fields may be separated by spaces, tabs, commas or semicolons. Comments after # or %, blank lines, titles above
// the first number, Markdown fences, weights of 1 and NetworkX's other attributes are skipped.
func Load(path string) (*Graph, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, textfile.Blame(path, err)
	}
	defer file.Close()
	content := io.Reader(file)
	if strings.EqualFold(filepath.Ext(path), ".gz") {
		if content, err = gzip.NewReader(file); err != nil {
			return nil, textfile.Blame(path, err)
		}
	}
	text, err := textfile.ReadFrom(content, path, maxFileBytes)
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
