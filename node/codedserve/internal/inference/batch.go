package inference

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets"
)

// batch is a request's samples, counted but not yet decoded, since that may take many times the memory of its body.
type batch struct {
	rows int
	// scratch counts the values that decoding holds besides those that it returns.
	scratch int
	// decode returns the rows one after another, scaled and channels-last, with what was assumed about them.
	decode func() (values []float32, notes []string, err error)
}

// batchOf takes a request's inputs for a table's columns, or else for one tensor of whole samples.
func (m Model) batchOf(inputs []tensor) (b batch, err error) {
	if m.isTable() && (len(inputs) > 1 || m.isColumn(inputs[0])) {
		b, err = m.columnBatch(inputs)
	} else {
		b, err = m.sampleBatch(inputs[0])
	}
	if err != nil {
		return b, err
	}
	if limit := m.rowLimit(); b.rows < 1 || b.rows > limit {
		return b, fmt.Errorf("%d rows is out of range: 1 to %d a request", b.rows, limit)
	}
	return b, nil
}

// width returns how many values a sample has.
func (m Model) width() int { return product(m.Schema.Shape[:]) }

func (m Model) rowLimit() int { return max(1, min(maxRows, maxValues/m.width())) }

// isColumn reports whether a lone input is one of a table's columns. The name alone does not
// tell, since "x" is a common name both for a column and for a tensor of all the features.
func (m Model) isColumn(t tensor) bool {
	named := slices.ContainsFunc(m.Schema.Columns, func(c datasets.Column) bool { return strings.EqualFold(c.Name, t.name) })
	_, oneValueARow := t.columnRows()
	return oneValueARow && (named || t.datatype.kind == text)
}

// columnRows returns a column's length, and whether the shape is that of a column: [N] or [N,1].
func (t tensor) columnRows() (rows int, ok bool) {
	if len(t.shape) == 1 || len(t.shape) == 2 && t.shape[1] == 1 {
		return t.shape[0], true
	}
	return 0, false
}

func (m Model) columnBatch(inputs []tensor) (batch, error) {
	rows, _ := inputs[0].columnRows()
	names := make([]string, len(inputs))
	for i, t := range inputs {
		switch own, ok := t.columnRows(); {
		case !ok:
			return batch{}, t.blame(fmt.Errorf("the shape is %v, and a column's is [N] or [N,1]", t.briefShape()))
		case own != rows:
			return batch{}, t.blame(fmt.Errorf("it has %d rows, and %.40q has %d", own, inputs[0].name, rows))
		}
		names[i] = t.name
	}
	cells := func(i int) ([]string, error) {
		cells, err := inputs[i].cells(rows)
		return cells, inputs[i].blame(err)
	}
	decode := func() ([]float32, []string, error) { return m.Schema.Features(names, cells) }
	return batch{rows: rows, decode: decode}, nil
}
