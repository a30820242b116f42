package table

import (
	"fmt"
	"math"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// The decimal marks, as data.decimal names them.
const (
	point = "point"
	comma = "comma"
)

// decimalMark finds a file's decimal mark in the same pass that reads its numbers.
//
// The first cell that has only one reading decides the mark. Until then, a cell such as 1,500 is stored as read with
// a point, and its other reading is kept. So the result is the same as if the mark had been known from the start.
type decimalMark struct {
	mark      string // point or comma, or "" while it is not known
	evidence  string // what showed it
	ambiguous []ambiguousCell
	undecided error // the refusal, if the mark is still not known at the end
}

// ambiguousCell is a cell with two readings that came before the decimal mark was known.
type ambiguousCell struct {
	at        int  // its place among the table's floats
	isTarget  bool // or else among its targets
	withComma float64
}

func (d *decimalMark) decide(mark, evidence string) {
	d.mark = mark
	d.evidence = evidence
}

// number returns the reading of a cell that the file's decimal mark gives.
func (p *parser) number(n number, column, cell string, place ambiguousCell) (float64, error) {
	d := &p.decimal
	if d.mark == "" && n.point != n.comma {
		p.learnDecimalMark(n, column, cell, place)
	}
	v := n.point
	if d.mark == comma {
		v = n.comma
	}
	switch {
	case math.IsNaN(v):
		return 0, fmt.Errorf("%.40q does not fit the decimal %s of %s; use one decimal mark throughout",
			cell, d.mark, d.evidence)
	case raw.NotFinite(float32(v)):
		return 0, fmt.Errorf("%.40q is too large for a 32-bit float; correct the cell, or change the column's unit", cell)
	}
	return v, nil
}

// learnDecimalMark takes note of a cell whose two readings differ.
func (p *parser) learnDecimalMark(n number, column, cell string, place ambiguousCell) {
	d := &p.decimal
	switch {
	case math.IsNaN(n.comma):
		d.decide(point, fmt.Sprintf("%.40q in line %d", cell, p.rows.line()))
	case math.IsNaN(n.point):
		d.decide(comma, fmt.Sprintf("%.40q in line %d", cell, p.rows.line()))
	default:
		place.withComma = n.comma
		d.ambiguous = append(d.ambiguous, place)
		// Between commas, a point is a decimal point unless another cell says otherwise.
		presumed := p.rows.presumesPoint && !strings.Contains(cell, ",")
		if d.undecided == nil && !presumed {
			err := fmt.Errorf(`column %.40q: %q is %v with a decimal point and %v with a decimal comma, `+
				`and no other cell tells which; set data.decimal to "point" or "comma"`, column, cell, n.point, n.comma)
			d.undecided = lineError{p.rows.line(), err}
		}
	}
}

// settle corrects the ambiguous cells among a table's floats, once the whole file has been read.
func (d *decimalMark) settle(out *raw.Samples) error {
	switch d.mark {
	case "":
		return d.undecided
	case comma:
		for _, cell := range d.ambiguous {
			if cell.isTarget {
				out.Targets[cell.at] = cell.withComma
			} else {
				out.Floats[cell.at] = float32(cell.withComma)
			}
		}
	}
	return nil
}
