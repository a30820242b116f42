package table

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/workbook"
)

// openSheet finds the table in a sheet.
func (r *Reader) openSheet(sheet *workbook.Sheet) (*rows, error) {
	top := sheet.Rows[:min(len(sheet.Rows), sniffedRows)]
	var sample []sniffedRow
	for _, row := range top {
		cells := row.AppendCells(nil)
		if used := trimCells(cells); used > 0 {
			sample = append(sample, sniffedRow{row.Line, cells, used})
		}
	}
	if sample == nil {
		return nil, errors.New("the sheet is empty; name another in data.sheet")
	}
	g := &grid{rows: sheet.Rows, margin: commonMargin(sample)}
	var d dialect
	for _, row := range sample {
		if row.used > g.margin {
			d.sample = append(d.sample, sniffedRow{row.line, row.cells[g.margin:row.used], row.used - g.margin})
		}
	}
	d.width = commonWidth(d.sample)
	for i := range d.sample {
		d.sample[i].cells = pad(d.sample[i].cells, d.width)
	}
	file := &rows{source: g, presumesPoint: true, storesNumbers: true, notes: slices.Clone(sheet.Notes)}
	if err := file.findHeader(d, r.expectedNames()); err != nil {
		return nil, err
	}
	g.width = len(file.names)
	g.next = slices.IndexFunc(top, func(row workbook.Row) bool { return row.Line == file.firstLine })
	if file.hasHeader {
		g.next++
	}
	return file, nil
}

// commonMargin counts the columns on the left that are empty. A title, which is one cell alone, may stand in them.
func commonMargin(sample []sniffedRow) int {
	var ofAll, ofTable []int
	for _, row := range sample {
		margin := slices.IndexFunc(row.cells, func(cell string) bool { return cell != "" })
		ofAll = append(ofAll, margin)
		if countFilled(row.cells) > 1 {
			ofTable = append(ofTable, margin)
		}
	}
	if ofTable == nil {
		return slices.Min(ofAll)
	}
	return slices.Min(ofTable)
}

func pad(cells []string, width int) []string {
	for len(cells) < width {
		cells = append(cells, "")
	}
	return cells
}

// grid is the source for a sheet. Its table may stand anywhere, and its rows end at their last value.
type grid struct {
	rows   []workbook.Row
	next   int
	margin int // empty columns to the left of the table
	width  int
	cells  []string
}

func (g *grid) Read() ([]string, error) {
	if g.next == len(g.rows) {
		return nil, io.EOF
	}
	g.cells = pad(g.rows[g.next].AppendCells(g.cells[:0]), g.margin+g.width)
	g.next++
	if used := trimCells(g.cells[:g.margin]); used > 0 {
		err := fmt.Errorf("%.40q stands to the left of the table; remove notes and totals", g.cells[used-1])
		return nil, lineError{g.Line(), err}
	}
	return g.cells[g.margin:], nil
}

func (g *grid) Line() int { return g.rows[max(g.next-1, 0)].Line }

func (g *grid) Progress() float64 { return float64(g.next) / float64(len(g.rows)) }
