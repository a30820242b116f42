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
//
// The graph is undirected, unless the file has the line with which [Graph.WriteTo] marks a directed one.
func Load(path string) (*Graph, error) { return load(path, false) }

// LoadDirected reads a file as [Load] does, but each edge runs one way: from the first node of a line to the
// second, or in adjacency lists from a node to those that it lists. A header such as "target,source" is followed.
func LoadDirected(path string) (*Graph, error) { return load(path, true) }

// directedMark is a comment to other programs. It names this one, since a comment such as "# directed" is
// common in files that have always been read as undirected.
const directedMark = "# starling: directed"

// isMarkedDirected finds the mark on any line, since a user may have put a title above it.
func isMarkedDirected(text string) bool {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimLeft(line, " \t\""), directedMark) {
			return true
		}
	}
	return false
}

func load(path string, directed bool) (*Graph, error) {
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
	return parse(path, text, directed)
}

// WriteTo writes the graph as an edge list that Load reads. It holds no weights.
func (g *Graph) WriteTo(w io.Writer) (int64, error) {
	const piece = 64 << 10 // the whole text can be 60 MB
	var written int64
	var text []byte
	if g.directed {
		text = fmt.Appendln(text, directedMark)
	}
	text = fmt.Appendln(text, g.Nodes())
	for a, list := range g.receivers {
		start := strconv.Itoa(a) + " "
		for _, b := range list {
			if a < b || g.directed {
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
