package datasets

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

const firstSheet = "xl/worksheets/sheet1.xml"

// zipOf stores the parts without compression. Each edit may change what the directory says of them.
func zipOf(t testing.TB, parts map[string]string, edits ...func(*zip.FileHeader)) string {
	t.Helper()
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	var headers []*zip.FileHeader
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		header := &zip.FileHeader{Name: name}
		headers = append(headers, header)
		w, _ := archive.CreateHeader(header)
		_, _ = io.WriteString(w, parts[name])
	}
	_, _ = archive.Create("zz") // which completes the header before it
	for _, header := range headers {
		for _, edit := range edits {
			edit(header)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

// workbookParts returns those of a workbook, with other rows in its sheet.
func workbookParts(t testing.TB, rows string) map[string]string {
	t.Helper()
	content := tableBytes(t, "fruit.xlsx")
	archive, _ := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	parts := map[string]string{}
	for _, part := range archive.File {
		body, _ := part.Open()
		text, _ := io.ReadAll(body)
		parts[part.Name] = string(text)
	}
	parts[firstSheet] = "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"
	return parts
}

func withSheet(t testing.TB, rows string) string { return zipOf(t, workbookParts(t, rows)) }

// withFooter returns a Parquet file whose footer has been changed.
func withFooter(t *testing.T, edit func(*format.FileMetaData)) string {
	t.Helper()
	content := tableBytes(t, "fruit-none.parquet")
	end := len(content) - 8
	start := end - int(binary.LittleEndian.Uint32(content[end:]))
	var footer format.FileMetaData
	if err := thrift.Unmarshal(new(thrift.CompactProtocol), content[start:end], &footer); err != nil {
		t.Fatal(err)
	}
	edit(&footer)
	edited, err := thrift.Marshal(new(thrift.CompactProtocol), &footer)
	if err != nil {
		t.Fatal(err)
	}
	return string(content[:start]) + string(binary.LittleEndian.AppendUint32(edited, uint32(len(edited)))) + "PAR1"
}

func claimingRows(t *testing.T, rows int64) string {
	return withFooter(t, func(footer *format.FileMetaData) {
		footer.NumRows = rows
		footer.RowGroups[0].NumRows = rows
		for i := range footer.RowGroups[0].Columns {
			footer.RowGroups[0].Columns[i].MetaData.NumValues = rows
		}
	})
}

// withPage returns a Parquet file of one page, after a change to the page's header or body.
func withPage(t *testing.T, codec compress.Codec, edit func(page *format.PageHeader, body []byte)) string {
	t.Helper()
	rows := make([]struct{ X float64 }, 1000)
	for i := range rows {
		rows[i].X = float64(i)
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, parquet.Compression(codec), parquet.DataPageVersion(1)); err != nil {
		t.Fatal(err)
	}
	pages := file.Bytes()[len("PAR1"):]
	rest := bytes.NewBuffer(pages)
	var page format.PageHeader
	if err := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(rest)).Decode(&page); err != nil {
		t.Fatal(err)
	}
	body := slices.Clone(rest.Next(int(page.CompressedPageSize)))
	page.CRC = 0 // most writers add no checksum, which leaves room for a longer claim
	page.DataPageHeader.V.Statistics = format.Statistics{}
	edit(&page, body)
	header, err := thrift.Marshal(new(thrift.CompactProtocol), &page)
	if err != nil {
		t.Fatal(err)
	}
	copy(pages, slices.Concat(header, body))
	return file.String()
}

func TestTablesPastALimitAreRefusedInLittleMemory(t *testing.T) {
	const row = `<row><c><v>1</v></c><c><v>0</v></c></row>`
	unzippingTo := func(size uint64) string {
		return zipOf(t, workbookParts(t, row), func(h *zip.FileHeader) {
			if h.Name == firstSheet {
				h.UncompressedSize64 = size
				h.UncompressedSize = uint32(size) //nolint:staticcheck // the writer takes small sizes from here
			}
		})
	}
	manySheets := workbookParts(t, row)
	manySheets["xl/workbook.xml"] = "<workbook><sheets>" + strings.Repeat("<sheet/>", 1001) + "</sheets></workbook>"
	long := strings.Repeat("1", 5<<20)
	const pageBytes = `column "X": the Parquet file is damaged or cut short (a page claims more bytes`
	const zstdGibibyte = "\x80\x00\x00\x00\x00\x40" // a frame's flags, window and size
	for i, c := range []struct{ content, want string }{
		{unzippingTo(1 << 40), "unzips to 1.0 TiB, over the limit of 8.0 GiB"},
		{unzippingTo(100 << 20), "over the limit of 250 times the file's size"},
		{unzippingTo(10), "the workbook is damaged"},
		{withSheet(t, `<row><c r="XFD1"><v>1</v></c></row>`+strings.Repeat(row, 2000)), "rows have 16384 columns"},
		{withSheet(t, `<row><c><v>`+long+`</v></c></row>`), "a row or a text is over the limit of 4.0 MiB"},
		{withSheet(t, strings.Repeat("<a>", 200)), "nested deeper than the limit"},
		{withSheet(t, row+`<row r="99999999"/>`), "the workbook is damaged"},
		{zipOf(t, manySheets), "more sheets than the limit of 1000"},

		{claimingRows(t, 1<<50), "rows, over the limit of 100000000"},
		{claimingRows(t, 50_000_000), "50000000 rows of 5 columns, which take 954 MiB, over the limit of 250 times"},
		{claimingRows(t, 7), `column "width": the Parquet file is damaged`},
		{withFooter(t, func(f *format.FileMetaData) { f.NumRows = 5 }), "do not add up"},
		{withFooter(t, func(f *format.FileMetaData) { f.RowGroups[0].Columns[1].MetaData.TotalUncompressedSize = 1 << 30 }),
			"claims to unpack to 1.0 GiB, over the limit"},
		{withPage(t, &parquet.Gzip, func(p *format.PageHeader, _ []byte) { p.UncompressedPageSize = 1 << 30 }), pageBytes},
		{withPage(t, &parquet.Gzip, func(p *format.PageHeader, _ []byte) { p.CompressedPageSize = 1 << 30 }), pageBytes},
		{withPage(t, &parquet.Snappy, func(_ *format.PageHeader, b []byte) { binary.PutUvarint(b, 1<<30) }), pageBytes},
		{withPage(t, &parquet.Zstd, func(_ *format.PageHeader, b []byte) { copy(b[4:], zstdGibibyte) }), pageBytes},
		{withPage(t, &parquet.Gzip, func(p *format.PageHeader, _ []byte) { p.DataPageHeader.V.NumValues = 1 << 28 }),
			"a page claims more values"},
		{withPage(t, &parquet.Gzip, func(p *format.PageHeader, _ []byte) {
			p.Type = format.DictionaryPage
			p.DictionaryPageHeader = thrift.New(format.DictionaryPageHeader{NumValues: 1 << 28})
		}), "a page claims more values"},
		{"PAR1\x00\xff\xff\xff\x7fPAR1", "it has no footer"},
		{parquetOf(t, []struct{ X, Y string }{{long[:70_000], "a"}}), "the cell is over the limit of 64 KiB"},

		{"@relation r\n@attribute x real\n@attribute y real\n@data\n" + long, ":5: the line is over the limit of 4.0 MiB"},
		{"@relation r\n" + strings.Repeat("@attribute x real\n", 100_001), "more attributes than the limit of 100000"},
		{"x y\n1 a\n" + long, "a row is over the limit of 4.0 MiB"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			o := fruitOptions(fileOf(t, "t", c.content))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			refused(t, o, c.want)
			runtime.ReadMemStats(&after)
			if taken := after.TotalAlloc - before.TotalAlloc; taken > 8<<20+64*uint64(len(c.content)) {
				t.Errorf("refusing %d bytes allocated %d", len(c.content), taken)
			}
		})
	}
}

func TestCellsThatShareOneLongTextAreBounded(t *testing.T) {
	parts := workbookParts(t, strings.Repeat(`<row><c t="s"><v>0</v></c></row>`, 3000))
	parts["xl/sharedStrings.xml"] = `<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><t>` +
		strings.Repeat("a", 32000) + "</t></si></sst>"
	refused(t, Options{Path: fileOf(t, "t.xlsx", zipOf(t, parts))}, "the sheet's text comes to at least")
}

// excelize itself takes both for the end of the sheet.
func TestABrokenSheetDoesNotPassForAShorterOne(t *testing.T) {
	const rows = `<row><c><v>5</v></c><c><v>0</v></c></row><row><c><v>3</v></c><c><v>1</v></c></row>`
	broken := withSheet(t, rows+`<row><c t="str"><v>R&D</v></c></row>`+rows)
	refused(t, Options{Path: fileOf(t, "t.xlsx", broken)}, "the workbook is damaged")
	flipped := strings.Replace(withSheet(t, rows), "<v>3</v>", "<v>7</v>", 1)
	refused(t, Options{Path: fileOf(t, "t.xlsx", flipped)}, "checksum")
}

// readInMemory reads a table without the cost of a file.
func readInMemory(name string, content []byte) (*raw.Samples, error) {
	r, _ := newReader(fruitOptions(""))
	return r.readTable(files.Folder{FS: fstest.MapFS{name: {Data: content}}}, name)
}

func TestDamagedTablesAreRefusedOrReadWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, name := range []string{"fruit.xlsx", "fruit-none.parquet", "fruit-gzip.parquet", "fruit-lz4.parquet"} {
		content := tableBytes(t, name)
		for range 150 {
			at := random.IntN(len(content))
			if _, err := readInMemory(name, content[:at]); err == nil {
				t.Errorf("%s was read, though cut at byte %d", name, at)
			}
			changed := slices.Clone(content)
			changed[at] ^= 1 << random.IntN(8)
			if samples, err := readInMemory(name, changed); err == nil && samples.Len() != 6 {
				t.Errorf("%s has %d rows after a change in byte %d", name, samples.Len(), at)
			}
		}
	}
}

func FuzzTableFormats(f *testing.F) {
	for _, name := range []string{"fruit.xlsx", "fruit-none.parquet", "types.parquet", "fruit-r.txt"} {
		f.Add(tableBytes(f, name))
	}
	f.Add([]byte(fruitARFF))
	f.Add([]byte(fruitAligned))
	f.Fuzz(func(t *testing.T, content []byte) {
		samples, err := readInMemory("t", content)
		if err == nil && len(samples.Floats) != samples.Len()*samples.Width() {
			t.Errorf("%d rows of %d gave %d values", samples.Len(), samples.Width(), len(samples.Floats))
		}
	})
}
