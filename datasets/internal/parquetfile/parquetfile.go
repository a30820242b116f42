// Package parquetfile reads a Parquet file as rows of text, through parquet-go.
package parquetfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go"
)

const (
	maxCellBytes = 64 << 10
	// batch is how many values of a column are fetched at once.
	batch = 128
)

// File gives the rows of a Parquet file. It must be closed.
type File struct {
	// Names are those of the columns.
	Names []string

	columns []column
	groups  []parquet.RowGroup // those still to come
	left    int64              // rows in the current group
	read    int64
	total   int64

	text  []byte // of the current row
	ends  []int  // of its cells in text
	cells []string
}

// column is one column that is given out.
type column struct {
	leaf  int      // its place among a group's chunks
	spell spelling // nil if the column is not read

	values  parquet.ColumnChunkValueReader
	buffer  []parquet.Value
	pending []parquet.Value // the part of buffer that is still to come
}

// Open checks a file's footer against the limits. A column for which skip is true gives empty cells, and may be of
// any type.
func Open(content io.ReaderAt, size int64, skip func(name string) bool) (f *File, err error) {
	defer recoverAsDamage(&err)
	if err := checkFooterSize(content, size); err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(content, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, damaged(err)
	}
	f = &File{groups: file.RowGroups(), total: file.NumRows()}
	if err := f.chooseColumns(file, skip); err != nil {
		return nil, err
	}
	if err := f.checkClaims(file.Metadata(), size); err != nil {
		return nil, err
	}
	if err := f.checkPages(content, file.Metadata()); err != nil {
		return nil, err
	}
	f.ends = make([]int, len(f.columns))
	f.cells = make([]string, len(f.columns))
	return f, nil
}

// Close gives back the buffers of the current group of rows.
func (f *File) Close() {
	for i := range f.columns {
		if c := &f.columns[i]; c.values != nil {
			_ = c.values.Close()
			c.values = nil
		}
	}
}

// Read returns the next row, or io.EOF. A null is an empty cell. The next call overwrites the cells.
func (f *File) Read() (cells []string, err error) {
	defer recoverAsDamage(&err)
	for f.left == 0 {
		if len(f.groups) == 0 {
			return nil, io.EOF
		}
		f.nextGroup()
	}
	f.left--
	f.read++
	f.text = f.text[:0]
	for i := range f.columns {
		f.text, err = f.columns[i].appendNext(f.text)
		if err != nil {
			return nil, fmt.Errorf("line %d, column %.40q: %w", f.Line(), f.Names[i], err)
		}
		f.ends[i] = len(f.text)
	}
	text := string(f.text) // one allocation for the row
	start := 0
	for i, end := range f.ends {
		f.cells[i] = text[start:end]
		start = end
	}
	return f.cells, nil
}

// Line counts as a spreadsheet would, with the names in line 1.
func (f *File) Line() int { return int(f.read) + 1 }

// Progress returns the fraction of the rows that has been read.
func (f *File) Progress() float64 { return float64(f.read) / float64(f.total) }

func (f *File) nextGroup() {
	f.Close()
	group := f.groups[0]
	f.groups = f.groups[1:]
	f.left = group.NumRows()
	chunks := group.ColumnChunks()
	for i := range f.columns {
		if c := &f.columns[i]; c.spell != nil {
			c.values = parquet.NewColumnChunkValueReader(chunks[c.leaf])
			c.pending = nil
		}
	}
}

// appendNext appends the text of the column's next value.
func (c *column) appendNext(text []byte) ([]byte, error) {
	if c.spell == nil {
		return text, nil
	}
	if len(c.pending) == 0 {
		if c.buffer == nil {
			c.buffer = make([]parquet.Value, batch)
		}
		n, err := c.values.ReadValues(c.buffer)
		if errors.Is(err, io.EOF) && n == 0 {
			return nil, damaged("the column ends too early")
		}
		if n == 0 {
			return nil, damaged(err)
		}
		c.pending = c.buffer[:n]
	}
	v := c.pending[0]
	c.pending = c.pending[1:]
	if v.IsNull() {
		return text, nil
	}
	if v.Kind() >= parquet.ByteArray && len(v.ByteArray()) > maxCellBytes {
		return nil, fmt.Errorf("the cell is over the limit of %s; leave the column out with data.ignore",
			humanize.IBytes(maxCellBytes))
	}
	return c.spell(text, v)
}

func damaged(cause any) error {
	return fmt.Errorf("the Parquet file is damaged or cut short (%.200s); copy or write it again", fmt.Sprint(cause))
}

// recoverAsDamage is deferred around calls of parquet-go, which trusts some of what a file says.
func recoverAsDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(cause)
	}
}
