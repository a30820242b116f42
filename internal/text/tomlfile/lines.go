package tomlfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// place is where a name or an entry of a list first appears, which the decoder does not keep.
type place struct{ line, offset int }

// Line returns the line of a value. Its path has the names that lead to it, and in a list the entry's index from 0.
func (d *Document) Line(path ...string) int { return d.placeOf(path).line }

// Compare orders two values as the file has them.
func (d *Document) Compare(a, b []string) int { return d.placeOf(a).offset - d.placeOf(b).offset }

// placeOf makes do with what holds a value, if that has no place of its own.
func (d *Document) placeOf(path []string) place {
	for ; len(path) > 0; path = path[:len(path)-1] {
		if p, known := d.places[join(path)]; known {
			return p
		}
	}
	return place{line: 1}
}

// join uses a character that no text has, since a name in quotes may have dots.
func join(path []string) string { return strings.Join(path, "\x00") }

// maxDepth bounds the paths that are recorded, so that absurd nesting costs no more than its length.
const maxDepth = 16

// placeFinder goes through a document once, from its start to its end.
type placeFinder struct {
	text    string
	current place
	places  map[string]place
	tables  map[string]int // how many each [[list]] has had so far
}

// findPlaces scans a valid document.
func findPlaces(text string) map[string]place {
	f := placeFinder{text: text, current: place{line: 1}, places: map[string]place{}, tables: map[string]int{}}
	var table []string // of the latest header
	var p unstable.Parser
	p.Reset([]byte(text))
	for p.NextExpression() {
		e := p.Expression()
		if e.Kind == unstable.KeyValue {
			f.addValue(f.addName(table, e), e.Value())
			continue
		}
		table = f.addName(nil, e)
		if e.Kind == unstable.ArrayTable {
			f.tables[join(table)]++
			table = f.latestTable(table)
			f.record(table)
		}
	}
	return f.places
}

// addName records the name of a header or a pair within a table, and returns its path.
func (f *placeFinder) addName(table []string, e *unstable.Node) []string {
	path := slices.Clone(table)
	for parts := e.Key(); len(path) < maxDepth && parts.Next(); {
		path = append(f.latestTable(path), string(parts.Node().Data))
		f.advanceTo(parts.Node())
		f.record(path)
	}
	return path
}

// latestTable extends the path of a [[list]] to its latest table, which is what a header means by the list's name.
func (f *placeFinder) latestTable(path []string) []string {
	if count := f.tables[join(path)]; count > 0 {
		return append(path, strconv.Itoa(count-1))
	}
	return path
}

func (f *placeFinder) addValue(path []string, value *unstable.Node) {
	if len(path) >= maxDepth {
		return
	}
	index := 0
	for children := value.Children(); children.Next(); index++ {
		child := children.Node()
		if value.Kind == unstable.InlineTable {
			f.addValue(f.addName(path, child), child.Value())
			continue
		}
		entry := append(slices.Clone(path), strconv.Itoa(index))
		f.advanceTo(child)
		f.record(entry)
		f.addValue(entry, child)
	}
}

func (f *placeFinder) record(path []string) {
	if _, known := f.places[join(path)]; !known {
		f.places[join(path)] = f.current
	}
}

func (f *placeFinder) advanceTo(n *unstable.Node) {
	if offset := int(n.Raw.Offset); offset > f.current.offset {
		f.current.line += strings.Count(f.text[f.current.offset:offset], "\n")
		f.current.offset = offset
	}
}
