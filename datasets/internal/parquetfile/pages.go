package parquetfile

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// checkPages holds each page's claims to the footer's, which have passed the limits. parquet-go would allocate
// whatever a page claims.
func (f *File) checkPages(content io.ReaderAt, footer *format.FileMetaData) error {
	buffer := bufio.NewReader(nil)
	for _, group := range footer.RowGroups {
		for i, c := range f.columns {
			if c.spell == nil {
				continue
			}
			if err := checkChunk(content, &group.Columns[c.leaf].MetaData, buffer); err != nil {
				return fmt.Errorf("column %.40q: %w", f.Names[i], damaged(err))
			}
		}
	}
	return nil
}

// checkChunk walks the pages that hold one column's values in one group of rows.
func checkChunk(content io.ReaderAt, chunk *format.ColumnMetaData, buffer *bufio.Reader) error {
	at := cmp.Or(chunk.DictionaryPageOffset, chunk.DataPageOffset)
	end := at + chunk.TotalCompressedSize
	for left := chunk.NumValues; left > 0; {
		rest := io.NewSectionReader(content, at, end-at)
		buffer.Reset(rest)
		reader := new(thrift.CompactProtocol).NewReader(buffer)
		var page format.PageHeader
		if err := thrift.NewDecoder(reader).Decode(&page); err != nil {
			return fmt.Errorf("a page's header cannot be read: %w", err)
		}
		fetched, _ := rest.Seek(0, io.SeekCurrent) // the reader's own count, BytesRead, misses some
		at += fetched - int64(buffer.Buffered()) + int64(page.CompressedPageSize)
		size := max(uint64(page.UncompressedPageSize), codecClaim(chunk.Codec, &page, buffer))
		if page.CompressedPageSize < 0 || at > end || size > uint64(chunk.TotalUncompressedSize) {
			return fmt.Errorf("a page claims more bytes than its column's %d", chunk.TotalUncompressedSize)
		}
		values := int64(max(page.DataPageHeader.V.NumValues, page.DataPageHeaderV2.V.NumValues))
		// A dictionary may have entries that no row uses, but each takes a bit at least.
		if values > left || int64(page.DictionaryPageHeader.V.NumValues) > 8*int64(size) {
			return fmt.Errorf("a page claims more values than its column's %d", chunk.NumValues)
		}
		if page.Type != format.DictionaryPage {
			left -= values
		}
	}
	return nil
}

// codecClaim returns the size with which Snappy and Zstandard begin a page's body, and which they allocate too.
func codecClaim(codec format.CompressionCodec, page *format.PageHeader, body *bufio.Reader) uint64 {
	levels := 0 // the second kind of page has its levels first, uncompressed
	if v2 := &page.DataPageHeaderV2.V; page.Type == format.DataPageV2 {
		if v2.IsCompressed.Valid && !v2.IsCompressed.V {
			return 0
		}
		levels = int(v2.DefinitionLevelsByteLength) + int(v2.RepetitionLevelsByteLength)
	}
	// A body that is too short makes no claim here, and the codec refuses it.
	_, _ = body.Discard(levels)
	start, _ := body.Peek(min(zstd.HeaderMaxSize, int(page.CompressedPageSize)-levels))
	var frame zstd.Header
	switch {
	case codec == format.Snappy:
		size, _ := binary.Uvarint(start)
		return size
	case codec == format.Zstd && frame.Decode(start) == nil:
		return frame.FrameContentSize
	}
	return 0
}
