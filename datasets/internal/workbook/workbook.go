// Package workbook reads the sheets of an .xlsx file as rows of text, through excelize.
package workbook

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// lookedRows is how far down a sheet must have a value to count as having data.
const lookedRows = 1000

// Book is an open workbook. It must be closed, since a large sheet is unzipped to a temporary file.
type Book struct {
	// Uncomputed counts the formulas, in all sheets, that were saved without a result. They read as empty cells.
	Uncomputed int

	file   *excelize.File
	rows   int // of the longest sheet
	opened []*excelize.Rows
}

// Open checks a workbook against the limits, and opens it.
func Open(content io.ReaderAt, size int64) (b *Book, err error) {
	defer recoverAsDamage(&err)
	found, err := check(content, size)
	if err != nil {
		return nil, err
	}
	file, err := excelize.OpenReader(io.NewSectionReader(content, 0, size),
		excelize.Options{UnzipXMLSizeLimit: maxSheetInMemory})
	if err == nil {
		err = plainFormats(file)
	}
	if err != nil {
		if file != nil {
			_ = file.Close()
		}
		return nil, damaged(err)
	}
	return &Book{Uncomputed: found.uncomputed, file: file, rows: found.rows}, nil
}

// Close removes the temporary files.
func (b *Book) Close() {
	for _, rows := range b.opened {
		_ = rows.Close()
	}
	_ = b.file.Close()
}

// Filled lists the sheets that are not hidden and have data, in the workbook's order.
func (b *Book) Filled() (names []string, err error) {
	for _, name := range b.file.GetSheetList() {
		if visible, _ := b.file.GetSheetVisible(name); !visible {
			continue
		}
		sheet, err := b.Sheet(name)
		if err != nil {
			return nil, err
		}
		filled, err := sheet.hasData()
		if err != nil {
			return nil, err
		}
		if filled {
			names = append(names, name)
		}
	}
	return names, nil
}

// Sheet starts to read the sheet of a name, in any case.
func (b *Book) Sheet(name string) (*Sheet, error) {
	names := b.file.GetSheetList()
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(names, func(other string) bool { return vocab.Fold(other) == vocab.Fold(name) })
	}
	if i < 0 {
		return nil, fmt.Errorf("data.sheet names %.40q, which is not among the sheets %s", name, vocab.Abbreviate(names))
	}
	rows, err := b.file.Rows(names[i])
	if err != nil {
		return nil, damaged(err)
	}
	b.opened = append(b.opened, rows)
	return &Sheet{rows: rows, longest: b.rows}, nil
}

// Sheet gives the rows of one sheet.
type Sheet struct {
	rows    *excelize.Rows
	line    int
	longest int // the most rows that a sheet of the workbook has
}

// Read returns the next row, or io.EOF. A row ends at its last value, so a blank one has no cells.
func (s *Sheet) Read() (cells []string, err error) {
	defer recoverAsDamage(&err)
	if !s.rows.Next() {
		if err := s.rows.Error(); err != nil {
			return nil, damaged(err)
		}
		return nil, io.EOF
	}
	s.line++
	cells, err = s.rows.Columns()
	if err != nil {
		return nil, damaged(fmt.Errorf("row %d: %w", s.line, err))
	}
	for i, cell := range cells {
		if strings.HasPrefix(cell, "#") && slices.Contains(errorValues, cell) {
			cells[i] = "#N/A"
		}
	}
	return cells, nil
}

// errorValues are the results of formulas that failed. Each becomes the one that tables know as a missing value.
var errorValues = []string{"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"}

// Line returns the number that a spreadsheet shows beside the last row.
func (s *Sheet) Line() int { return s.line }

// Progress returns about how much has been read. It is too low if another sheet is longer.
func (s *Sheet) Progress() float64 { return float64(s.line) / float64(max(s.longest, 1)) }

func (s *Sheet) hasData() (bool, error) {
	for range lookedRows {
		cells, err := s.Read()
		switch {
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		case len(cells) > 0:
			return true, nil
		}
	}
	return false, nil
}

func damaged(cause any) error {
	return fmt.Errorf("the workbook is damaged or cut short (%v); copy or save it again", cause)
}

// recoverAsDamage is deferred around calls of excelize, which trusts some of what a file says.
func recoverAsDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}
