package table

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// fewValues is the most different values that a column can have and still look like a list of choices.
const fewValues = 20

// profile is what a survey keeps of one column. Its size does not grow with the rows.
type profile struct {
	// Every cell is one of these four. A dash, such as "-" or "none", is a gap among numbers, and a value among text.
	gaps, dashes, text sighting
	numbers            int

	// These are some of the numbers. The first two have one reading, and a doubtful one has two.
	pointOnly, commaOnly, doubtful, tooLarge sighting
	counter                                  counter

	values tally // all but the gaps

	// These two count the rows that are dropped as well.
	filled  int
	hasText bool
}

// sighting counts the cells of some kind, and keeps the first.
type sighting struct {
	count, line int
	cell        string
}

func (s *sighting) add(cell string, line int) {
	if s.count == 0 {
		s.cell = strings.Clone(cell) // or it would keep its whole line in memory
		s.line = line
	}
	s.count++
}

// plus returns the sighting of the cells of both.
func (s sighting) plus(other sighting) sighting {
	total := s.count + other.count
	if s.count == 0 || (other.count > 0 && other.line < s.line) {
		s = other
	}
	s.count = total
	return s
}

// addValue takes note of a cell that is not a gap. presumesPoint is that of the file's rows.
func (c *profile) addValue(cell string, line int, file *rows) {
	n, ok := file.parseNumber(cell)
	if !ok {
		c.counter.broken = true
		if isMissingNumber(cell) {
			c.dashes.add(cell, line)
		} else {
			c.text.add(cell, line)
			c.hasText = true
		}
		return
	}
	c.numbers++
	c.counter.add(float32(n.point))
	v := n.point
	switch {
	case math.IsNaN(n.comma):
		c.pointOnly.add(cell, line)
	case math.IsNaN(n.point):
		c.commaOnly.add(cell, line)
		v = n.comma
	case n.point != n.comma && (!file.presumesPoint || strings.Contains(cell, ",")):
		c.doubtful.add(cell, line)
	}
	if raw.NotFinite(float32(v)) {
		c.tooLarge.add(cell, line)
	}
}

// counter tells whether a column only numbers the rows.
type counter struct {
	rows        int
	first, last float32
	broken      bool
}

func (c *counter) add(v float32) {
	rises := v > c.last || (c.rows == 0 && v == 0)
	if !rises || float64(v) != math.Trunc(float64(v)) {
		c.broken = true
	}
	if c.rows == 0 {
		c.first = v
	}
	c.last = v
	c.rows++
}

// counts reports whether the values go up in ones from 0 or 1, but for the numbers that dropped rows may have had.
func (c *counter) counts(dropped int) bool {
	return !c.broken && c.rows >= minCheckedRows && float64(c.last-min(c.first, 1)) < float64(c.rows+dropped)
}

// tally counts each different cell of a column.
type tally struct {
	cells  []sighting // in order of appearance
	places map[string]int
}

// add counts a cell, unless there are more than limit different ones already. It reports whether the cell is new.
func (t *tally) add(cell string, line, limit int) (isNew bool) {
	if len(t.cells) > limit {
		return false
	}
	if place, known := t.places[cell]; known {
		t.cells[place].count++
		return false
	}
	if t.places == nil {
		t.places = map[string]int{}
	}
	var s sighting
	s.add(cell, line)
	t.places[s.cell] = len(t.cells)
	t.cells = append(t.cells, s)
	return true
}

// merged returns one sighting for each value that a vocabulary would keep apart, so that 3 and 3.0 are one.
func merged(cells []sighting) (values []sighting) {
	places := map[string]int{}
	for _, s := range cells {
		s.cell = vocab.Plain(s.cell)
		if place, known := places[s.cell]; known {
			values[place].count += s.count
			continue
		}
		places[s.cell] = len(values)
		values = append(values, s)
	}
	return values
}

// variant is a value that looks like another's misspelling.
type variant struct {
	sighting
	usual string
}

// findVariants divides values into the usual spellings and the others. The usual one is that which an earlier
// file had, or else the most frequent.
func findVariants(earlier []string, values []sighting) (usual []string, variants []variant) {
	byFold := map[string]string{}
	for _, name := range earlier {
		byFold[vocab.Fold(name)] = name
	}
	usual = slices.Clone(earlier)
	byCount := func(a, b sighting) int { return cmp.Compare(b.count, a.count) }
	for _, s := range slices.SortedStableFunc(slices.Values(values), byCount) {
		switch name, known := byFold[vocab.Fold(s.cell)]; {
		case !known:
			byFold[vocab.Fold(s.cell)] = s.cell
			usual = append(usual, s.cell)
		case name != s.cell:
			variants = append(variants, variant{s, name})
		}
	}
	return vocab.Sort(usual), variants
}

// unlisted returns the values that a closed vocabulary lacks.
func unlisted(listed *vocab.Vocabulary, values []sighting) []sighting {
	return slices.DeleteFunc(slices.Clone(values), func(s sighting) bool {
		_, found := listed.Find(s.cell)
		return found
	})
}

func cellsOf(values []sighting) (cells []string) {
	for _, s := range values {
		cells = append(cells, s.cell)
	}
	return cells
}

func total(values []sighting) (all sighting) {
	for _, s := range values {
		all = all.plus(s)
	}
	return all
}
