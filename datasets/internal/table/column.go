package table

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// Column is the values of cells that come from no file, as a row of samples holds them.
type Column struct {
	Values []float32
	// Gaps counts the missing values. Unknown lists the cells that are none of the categories. Both are NaN.
	Gaps    int
	Unknown []string
}

// ReadColumn reads the cells of a saved model's field as those of a file are read for it. It trims them in place.
func ReadColumn(f raw.Field, cells []string) (Column, error) {
	trimCells(cells)
	c := Column{Values: slices.Repeat([]float32{float32(math.NaN())}, len(cells))}
	mark := ""
	if !f.IsCategorical() {
		mark = markOf(cells)
	}
	for row, cell := range cells {
		switch {
		case isMissingIn(f, cell):
			c.Gaps++
		case f.IsCategorical():
			if code, known := f.Categories.Find(cell); known {
				c.Values[row] = float32(code)
			} else {
				c.Unknown = append(c.Unknown, cell)
			}
		default:
			var err error
			if c.Values[row], err = readWithMark(cell, mark); err != nil {
				return c, fmt.Errorf("column %.40q, row %d: %w", f.Name, row, err)
			}
		}
	}
	return c, nil
}

// markOf returns the decimal mark of the first cell that has only one reading, or "" if there is none.
func markOf(cells []string) string {
	for _, cell := range cells {
		switch n, ok := parseNumber(cell); {
		case ok && math.IsNaN(n.comma):
			return point
		case ok && math.IsNaN(n.point):
			return comma
		}
	}
	return ""
}

// readWithMark presumes a decimal point if the mark is not known, as in a file whose separator is a comma.
func readWithMark(cell, mark string) (float32, error) {
	n, ok := parseNumber(cell)
	v := n.point
	if mark == comma {
		v = n.comma
	}
	switch {
	case !ok:
		return 0, fmt.Errorf("%.40q is not a number; correct it, or leave it empty", cell)
	case math.IsNaN(v):
		return 0, fmt.Errorf("%.40q does not fit the column's decimal %s; use one decimal mark throughout", cell, mark)
	case mark == "" && n.point != n.comma && strings.Contains(cell, ","):
		return 0, fmt.Errorf("%.40q is %v with a decimal point and %v with a decimal comma; write it without a comma",
			cell, n.point, n.comma)
	case raw.NotFinite(float32(v)):
		return 0, fmt.Errorf("%.40q is too large for a 32-bit float", cell)
	}
	return float32(v), nil
}
