// Package workbook reads a sheet of an .xlsx file as rows of text, through excelize.
package workbook

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// Sheet holds the cells of one sheet. They are kept, at about the size of a CSV file,
// because a table may be read several times, and its XML is far slower to read than text.
type Sheet struct {
	// Rows are those that have a value.
	Rows []Row
	// Notes says what the user should know of the workbook.
	Notes []string
}

// Row is a row's cells, up to its last value.
type Row struct {
	// Line is the number that a spreadsheet shows beside it.
	Line  int
	cells string // with a separator between them
}

const separator = "\x00"

// AppendCells appends the row's cells.
func (r Row) AppendCells(cells []string) []string {
	return slices.AppendSeq(cells, strings.SplitSeq(r.cells, separator))
}

// errorValues are the results of formulas that failed. Each becomes #N/A, which tables know as a missing value.
var errorValues = []string{"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"}

func newRow(line int, cells []string) Row {
	for i, cell := range cells {
		if strings.HasPrefix(cell, "#") && slices.Contains(errorValues, cell) {
			cell = "#N/A"
		}
		cells[i] = strings.ReplaceAll(cell, separator, "")
	}
	return Row{line, strings.Join(cells, separator)}
}

// Read returns the sheet of a name, in any case. Without a name, it takes the first that is visible and has data.
func Read(content io.ReaderAt, size int64, name string) (sheet *Sheet, err error) {
	defer func() {
		if cause := recover(); cause != nil { // excelize trusts some of what a file says
			err = damaged(cause)
		}
	}()
	uncomputed, err := check(content, size)
	if err != nil {
		return nil, err
	}
	file, err := excelize.OpenReader(io.NewSectionReader(content, 0, size),
		excelize.Options{UnzipXMLSizeLimit: maxSheetInMemory})
	if file != nil {
		defer func() { _ = file.Close() }() // which removes its temporary files
	}
	if err != nil {
		return nil, damaged(err)
	}
	if err := plainFormats(file); err != nil {
		return nil, err
	}
	sheet = new(Sheet)
	if name == "" {
		name, err = sheet.chooseFirst(file)
	} else {
		name, err = findSheet(file, name)
	}
	if err != nil {
		return nil, err
	}
	if uncomputed > 0 {
		sheet.notef("%d of the workbook's formulas were saved without a result, and count as missing; "+
			"open and save it in a spreadsheet program", uncomputed)
	}
	return sheet, sheet.readRows(file, name, size)
}

func (s *Sheet) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func findSheet(file *excelize.File, name string) (string, error) {
	names := file.GetSheetList()
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(other string) bool { return vocab.Fold(other) == vocab.Fold(name) })
	}
	if i < 0 {
		return "", fmt.Errorf("data.sheet names %.40q, which is not among the sheets %s", name, vocab.Abbreviate(names))
	}
	return names[i], nil
}

// chooseFirst returns the first sheet that is visible and has data, and notes any others.
func (s *Sheet) chooseFirst(file *excelize.File) (string, error) {
	const lookedRows = 1000 // how far down a sheet's first value may be
	var filled []string
	for _, name := range file.GetSheetList() {
		if visible, _ := file.GetSheetVisible(name); !visible {
			continue
		}
		err := eachRow(file, name, func(line int, cells []string) bool {
			if len(cells) > 0 {
				filled = append(filled, name)
			}
			return len(cells) == 0 && line < lookedRows
		})
		if err != nil {
			return "", err
		}
	}
	if filled == nil {
		return "", errors.New("the workbook has no data at the top of any visible sheet; name one in data.sheet")
	}
	if len(filled) > 1 {
		s.notef("the sheet %.40q is read; there is also data in %s, and data.sheet chooses one",
			filled[0], vocab.Abbreviate(filled[1:]))
	}
	return filled[0], nil
}

func (s *Sheet) readRows(file *excelize.File, name string, fileSize int64) error {
	const (
		step     = 8 << 20 // of memory, between two checks
		rowBytes = 48      // besides its text, in a list that grows
	)
	var held, allowed int64
	var refusal error
	err := eachRow(file, name, func(line int, cells []string) bool {
		if len(cells) == 0 {
			return true
		}
		row := newRow(line, cells)
		s.Rows = append(s.Rows, row)
		held += rowBytes + int64(len(row.cells))
		if held > allowed {
			allowed = held + step
			refusal = allowText(held, step, fileSize)
		}
		return refusal == nil
	})
	return errors.Join(err, refusal)
}

// allowText bounds the cells' text, which a file does not announce: many cells can refer to one long text.
func allowText(held, more, fileSize int64) error {
	if err := limits.Unpacked(float64(held), fileSize); err != nil {
		return fmt.Errorf("the sheet's text comes to at least %w", err)
	}
	return limits.Allow(more)
}

// eachRow calls use with the rows of a sheet, blank ones too, for as long as it returns true.
func eachRow(file *excelize.File, name string, use func(line int, cells []string) bool) error {
	rows, err := file.Rows(name)
	if err != nil {
		return damaged(err)
	}
	defer func() { _ = rows.Close() }()
	for line := 1; rows.Next(); line++ {
		cells, err := rows.Columns()
		if err != nil {
			return damaged(fmt.Errorf("sheet %.40q: %w", name, err))
		}
		if !use(line, cells) {
			return nil
		}
	}
	if err := rows.Error(); err != nil {
		return damaged(err)
	}
	return nil
}

func damaged(cause any) error {
	return fmt.Errorf("the workbook is damaged or cut short (%.200s); copy or save it again", fmt.Sprint(cause))
}
