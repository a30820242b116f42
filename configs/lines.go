package configs

import (
	"cmp"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// keyLines holds the lines of a document's names, which the decoder does not keep.
// The parts of a name are joined by partBreak, since a part in quotes may have dots.
type keyLines struct {
	first  map[string]int   // on which each key or table first appears
	tables map[string][]int // on which each table of a list begins
}

const partBreak = "\x00"

// lineFinder goes through a document once, from its start to its end.
type lineFinder struct {
	keyLines
	text    string
	line    int // that holds the byte at counted
	counted int
}

// findKeyLines scans a valid document.
func findKeyLines(text string) keyLines {
	f := lineFinder{keyLines: keyLines{map[string]int{}, map[string][]int{}}, text: text, line: 1}
	table := "" // of the latest header
	var p unstable.Parser
	p.Reset([]byte(text))
	for p.NextExpression() {
		e := p.Expression()
		if e.Kind == unstable.KeyValue {
			f.addPair(table, e)
			continue
		}
		table = f.addName("", e)
		if e.Kind == unstable.ArrayTable {
			f.tables[table] = append(f.tables[table], f.line)
		}
	}
	return f.keyLines
}

// addName records the name of a header or a pair within a table, and returns it whole.
func (f *lineFinder) addName(table string, e *unstable.Node) string {
	name := table
	for parts := e.Key(); parts.Next(); {
		part := parts.Node()
		name = strings.TrimPrefix(name+partBreak+string(part.Data), partBreak)
		f.advanceTo(part)
		f.first[name] = cmp.Or(f.first[name], f.line)
	}
	return name
}

func (f *lineFinder) addPair(table string, pair *unstable.Node) {
	name := f.addName(table, pair)
	if pair.Value().Kind != unstable.Array {
		return
	}
	for entries := pair.Value().Children(); entries.Next() && entries.Node().Kind == unstable.InlineTable; {
		f.advanceTo(entries.Node())
		f.tables[name] = append(f.tables[name], f.line)
	}
}

func (f *lineFinder) advanceTo(n *unstable.Node) {
	if offset := int(n.Raw.Offset); offset > f.counted {
		f.line += strings.Count(f.text[f.counted:offset], "\n")
		f.counted = offset
	}
}

// of returns a key's line. For a key inside an inline table, that is the table's.
func (l keyLines) of(parts ...string) int {
	return cmp.Or(l.first[strings.Join(parts, partBreak)], l.first[parts[0]])
}

// tablesOf returns the lines of the tables that a key lists.
func (l keyLines) tablesOf(parts ...string) []int { return l.tables[strings.Join(parts, partBreak)] }
