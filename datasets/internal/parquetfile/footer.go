package parquetfile

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/starling-learn/starling/datasets/internal/limits"
)

const (
	maxFooterBytes = 64 << 20
	// footerGrowth is about how much larger a footer is in memory than in the file.
	footerGrowth = 16
	// columnBytes is about what reading a column takes besides its pages.
	columnBytes = 8 << 10
)

// checkFooterSize reads the file's last eight bytes: the footer's size, and the format's mark.
func checkFooterSize(content io.ReaderAt, size int64) error {
	var tail [8]byte
	if _, err := content.ReadAt(tail[:], size-int64(len(tail))); err != nil {
		return damaged("it has no footer")
	}
	footer := int64(binary.LittleEndian.Uint32(tail[:]))
	switch mark := string(tail[4:]); {
	case mark == "PARE":
		return errors.New("the Parquet file is encrypted; write it again without encryption")
	case mark != "PAR1" || footer > size:
		return damaged("it has no footer")
	case footer > maxFooterBytes:
		return fmt.Errorf("the footer is over the limit of %s; write the file with larger groups of rows",
			humanize.IBytes(maxFooterBytes))
	}
	return limits.Allow(footerGrowth * footer)
}

// checkClaims holds what the footer says of the rows, and of the columns that are read, to the limits.
func (f *File) checkClaims(footer *format.FileMetaData, size int64) error {
	if f.total > limits.Samples {
		return fmt.Errorf("the file claims %d rows, over the limit of %d", f.total, limits.Samples)
	}
	if err := limits.Unpacked(4*float64(f.total)*float64(len(f.columns)), size); err != nil {
		return fmt.Errorf("the file claims %d rows of %d columns, which take %w", f.total, len(f.columns), err)
	}
	var rows, unpacked, largest float64 // a float cannot wrap around
	for _, group := range footer.RowGroups {
		groupBytes := 0.0
		for _, c := range f.columns {
			if c.spell == nil {
				continue
			}
			chunk := &group.Columns[c.leaf].MetaData
			if chunk.NumValues != group.NumRows || chunk.TotalCompressedSize > size || chunk.TotalUncompressedSize < 0 {
				return damaged("the footer's sizes do not add up")
			}
			groupBytes += float64(chunk.TotalUncompressedSize)
		}
		if group.NumRows < 0 {
			return damaged("the footer's sizes do not add up")
		}
		rows += float64(group.NumRows)
		unpacked += groupBytes
		largest = max(largest, groupBytes)
	}
	if rows != float64(f.total) {
		return damaged("the footer's sizes do not add up")
	}
	if err := limits.Unpacked(unpacked, size); err != nil {
		return fmt.Errorf("the file claims to unpack to %w", err)
	}
	// Some writers put all of a group's values in one page for each column.
	return limits.Allow(int64(largest) + columnBytes*int64(len(f.columns)))
}

// chooseColumns lists the columns as pandas would write them to a CSV file, but without its unnamed index.
// A named index is stored last, where it would pass for the label.
func (f *File) chooseColumns(file *parquet.File, skip func(name string) bool) error {
	index := pandasIndex(file)
	var first, rest []*parquet.Column
	for _, c := range file.Root().Columns() {
		switch {
		case strings.HasPrefix(c.Name(), "__index_level_"):
		case index[c.Name()]:
			first = append(first, c)
		default:
			rest = append(rest, c)
		}
	}
	var unread, entries []string
	for _, c := range slices.Concat(first, rest) {
		chosen := column{leaf: c.Index()}
		if !skip(c.Name()) {
			var kind string
			if chosen.spell, kind = spellingOf(c); chosen.spell == nil {
				unread = append(unread, fmt.Sprintf("%.40q holds %s", c.Name(), kind))
				entries = append(entries, strconv.Quote(c.Name()))
			}
		}
		f.Names = append(f.Names, c.Name())
		f.columns = append(f.columns, chosen)
	}
	if unread != nil {
		return fmt.Errorf("a cell must be one number or text, but the column %s; "+
			"flatten each, or add it to data.ignore = [%s]", strings.Join(unread, ", and "), strings.Join(entries, ", "))
	}
	if len(f.columns) == 0 {
		return errors.New("the file has no columns")
	}
	return nil
}

// pandasIndex returns the names of the columns that were a data frame's index.
func pandasIndex(file *parquet.File) map[string]bool {
	var frame struct {
		Index []any `json:"index_columns"` // an index that only counts is an object, and has no column
	}
	text, _ := file.Lookup("pandas")
	_ = json.Unmarshal([]byte(text), &frame) // other writers leave none
	names := map[string]bool{}
	for _, entry := range frame.Index {
		if name, isColumn := entry.(string); isColumn {
			names[name] = true
		}
	}
	return names
}
