package table

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/datasets/internal/workbook"
)

// useWorkbook calls use with the rows of the sheet that is asked for, or else of the first that has data.
func (r *Reader) useWorkbook(content io.ReaderAt, size int64, use func(*rows) error) error {
	book, err := workbook.Open(content, size)
	if err != nil {
		return err
	}
	defer book.Close()
	file := &rows{presumesPoint: true, storesNumbers: true}
	name := r.Sheet
	if name == "" {
		filled, err := book.Filled()
		if err != nil {
			return err
		}
		if filled == nil {
			return errors.New("the workbook has no data at the top of any visible sheet; name one in data.sheet")
		}
		name = filled[0]
		if len(filled) > 1 {
			file.doubt(fmt.Sprintf("the sheet %.40q is read; %s also hold data, and data.sheet chooses one",
				name, vocab.Abbreviate(filled[1:])))
		}
	}
	if book.Uncomputed > 0 {
		file.doubt(fmt.Sprintf("%d of the workbook's formulas were saved without a result, and count as missing; "+
			"open and save it in a spreadsheet program", book.Uncomputed))
	}
	sheet, err := book.Sheet(name)
	if err != nil {
		return err
	}
	g := &grid{sheet: sheet}
	if err := g.findTable(file, r.expectedNames()); err != nil {
		return err
	}
	return use(file)
}

// grid is the source for a sheet. Its table may stand anywhere, and its rows end at their last value.
type grid struct {
	sheet  *workbook.Sheet
	ahead  []sniffedRow // rows that were read to find the table, and are still to be given
	line   int
	margin int // empty columns to the left of the table
	width  int
	cells  []string
}

// findTable reads the top of the sheet, and names the file's columns.
func (g *grid) findTable(file *rows, expected []string) error {
	if err := g.readAhead(); err != nil {
		return err
	}
	g.margin = commonMargin(g.ahead)
	var d dialect
	for _, row := range g.ahead {
		if row.used > g.margin {
			d.sample = append(d.sample, sniffedRow{row.line, row.cells[g.margin:row.used], row.used - g.margin})
		}
	}
	if d.sample == nil {
		return errors.New("the sheet is empty; name another in data.sheet")
	}
	d.width = commonWidth(d.sample)
	for i := range d.sample {
		d.sample[i].cells = pad(slices.Clone(d.sample[i].cells), d.width)
	}
	if err := file.findHeader(d, expected); err != nil {
		return err
	}
	g.width = len(file.names)
	g.ahead = slices.DeleteFunc(g.ahead, func(row sniffedRow) bool {
		return row.line < file.firstLine || (row.line == file.firstLine && file.hasHeader)
	})
	file.source = g
	return nil
}

func (g *grid) readAhead() error {
	for len(g.ahead) < sniffedRows {
		cells, err := g.sheet.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if used := trimCells(cells); used > 0 {
			g.ahead = append(g.ahead, sniffedRow{g.sheet.Line(), cells, used})
		}
	}
	return nil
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
	switch {
	case ofTable != nil:
		return slices.Min(ofTable)
	case ofAll != nil:
		return slices.Min(ofAll)
	}
	return 0
}

func pad(cells []string, width int) []string {
	for len(cells) < width {
		cells = append(cells, "")
	}
	return cells
}

func (g *grid) Read() ([]string, error) {
	for {
		cells, err := g.nextOfSheet()
		if err != nil {
			return nil, err
		}
		used := trimCells(cells)
		if used == 0 {
			continue // before it is padded, as a sheet may have a million of these
		}
		if countFilled(cells[:min(used, g.margin)]) > 0 {
			return nil, lineError{g.line, errors.New("this row has a cell to the left of the table; remove notes and totals")}
		}
		g.cells = pad(append(g.cells[:0], cells[g.margin:used]...), g.width)
		return g.cells, nil
	}
}

func (g *grid) nextOfSheet() ([]string, error) {
	if len(g.ahead) > 0 {
		row := g.ahead[0]
		g.ahead = g.ahead[1:]
		g.line = row.line
		return row.cells, nil
	}
	cells, err := g.sheet.Read()
	g.line = g.sheet.Line()
	return cells, err
}

func (g *grid) Line() int { return g.line }

func (g *grid) Progress() float64 { return g.sheet.Progress() }
