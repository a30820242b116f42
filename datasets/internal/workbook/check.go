package workbook

import (
	"archive/zip"
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/xuri/excelize/v2"
	"golang.org/x/net/html/charset"

	"github.com/starling-learn/starling/datasets/internal/limits"
)

const (
	maxSheets = 1000
	// maxRowBytes bounds the XML of one row, and any single tag or text.
	maxRowBytes = 4 << 20
	maxDepth    = 100
	// maxSheetInMemory is the size above which excelize unzips a sheet, or the shared texts, to a temporary file.
	maxSheetInMemory = 16 << 20
	// elementBytes is about what excelize takes for an element of a part that it decodes whole, such as the styles.
	elementBytes = 256
)

// overLimit is the error for a workbook that may be sound, but is too large.
type overLimit struct{ error }

// check refuses a workbook that is over the limits, or damaged. excelize takes a wrong checksum or broken XML
// for the end of a sheet, so without this pass it would give half of a table and no error.
// It counts the formulas that were saved without a result.
func check(content io.ReaderAt, size int64) (uncomputed int, err error) {
	archive, err := zip.NewReader(content, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // no part is ever written under its own name
		return 0, damaged(err)
	}
	if err := checkSizes(archive.File, size); err != nil {
		return 0, err
	}
	memory := 2 * size // excelize reads the file into a growing buffer
	for _, part := range archive.File {
		s := scanner{part: part, fileSize: size}
		if name := partName(part); isParsed(name) {
			err := s.scan()
			if _, tooLarge := errors.AsType[overLimit](err); tooLarge {
				return 0, fmt.Errorf("%.80s: %w", part.Name, err)
			}
			if err != nil {
				return 0, damaged(fmt.Errorf("%.80s: %w", part.Name, err))
			}
		}
		uncomputed += s.uncomputed
		memory += memoryFor(part, s.elements)
	}
	return uncomputed, limits.Allow(memory)
}

// checkSizes goes by the archive's directory alone. Package zip refuses a part that is longer than it says there.
func checkSizes(parts []*zip.File, size int64) error {
	total := 0.0 // a float cannot wrap around
	for _, part := range parts {
		total += float64(part.UncompressedSize64)
	}
	if err := limits.Unpacked(total, size); err != nil {
		return fmt.Errorf("the workbook unzips to %w", err)
	}
	return nil
}

func partName(part *zip.File) string {
	return strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))
}

// isParsed reports whether a part may have a say in the cells. Pictures and other programs' parts have none.
func isParsed(name string) bool {
	isXML := strings.HasSuffix(name, ".xml") || strings.HasSuffix(name, ".rels")
	return isXML && !strings.HasPrefix(name, "customxml/") && !strings.HasPrefix(name, "docprops/")
}

// memoryFor estimates what excelize holds for a part.
func memoryFor(part *zip.File, elements int) int64 {
	name := partName(part)
	size := int64(part.UncompressedSize64)
	const perString = 16 // of an element, in the index of the shared texts' temporary file
	switch {
	case size > maxSheetInMemory && strings.HasPrefix(name, "xl/worksheets/sheet"):
		return 0
	case size > maxSheetInMemory && name == "xl/sharedstrings.xml":
		return 2 * perString * int64(elements)
	}
	return 3*size + elementBytes*int64(elements) // its buffer doubles once
}

// scanner follows the XML of one part.
type scanner struct {
	part     *zip.File
	fileSize int64

	elements   int // outside of rows
	sheets     int
	filledRows int
	columns    int // up to the last with a value
	uncomputed int

	text     budgetReader
	depth    int
	rowDepth int // that of the open row, or 0
	isFilled bool
	cell     cell
}

// cell is what is known of the open cell.
type cell struct {
	column     int
	isText     bool // so its formula may rightly give nothing
	hasFormula bool
	hasValue   bool
	inFormula  bool
}

func (s *scanner) scan() error {
	body, err := s.part.Open()
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	s.text.source = body
	decoder := xml.NewDecoder(bufio.NewReader(&s.text))
	decoder.CharsetReader = charset.NewReaderLabel
	for {
		if s.rowDepth == 0 {
			s.text.left = maxRowBytes
		}
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			err = s.start(token)
		case xml.CharData:
			s.cell.hasValue = s.cell.hasValue || !s.cell.inFormula
		case xml.EndElement:
			err = s.end(token)
		}
		if err != nil {
			return err
		}
	}
}

func (s *scanner) start(element xml.StartElement) error {
	s.depth++
	if s.depth > maxDepth {
		return overLimit{fmt.Errorf("the XML is nested deeper than the limit of %d", maxDepth)}
	}
	name := element.Name.Local
	if s.rowDepth > 0 {
		return s.startInRow(name, element.Attr)
	}
	switch name {
	case "row":
		s.rowDepth = s.depth
		s.isFilled = false
		s.cell = cell{}
		return nil
	case "sheet":
		s.sheets++
		if s.sheets > maxSheets {
			return overLimit{fmt.Errorf("there are more sheets than the limit of %d", maxSheets)}
		}
	}
	s.elements++
	const checkEvery = 1 << 16
	if s.elements%checkEvery == 0 {
		if err := limits.Allow(memoryFor(s.part, s.elements)); err != nil {
			return overLimit{err}
		}
	}
	return nil
}

func (s *scanner) startInRow(name string, attributes []xml.Attr) (err error) {
	switch name {
	case "f":
		s.cell.hasFormula = true
		s.cell.inFormula = true
	case "c":
		s.cell = cell{column: s.cell.column + 1}
		for _, attribute := range attributes {
			switch attribute.Name.Local {
			case "r":
				s.cell.column, _, err = excelize.CellNameToCoordinates(attribute.Value)
			case "t":
				s.cell.isText = attribute.Value == "str"
			}
		}
	}
	return err
}

func (s *scanner) end(element xml.EndElement) error {
	s.depth--
	switch {
	case s.depth < s.rowDepth:
		s.rowDepth = 0
		if s.isFilled {
			s.filledRows++
		}
		// The rows of a table are padded to one width, so a few stray cells can stand for very many.
		if err := limits.Unpacked(4*float64(s.filledRows)*float64(s.columns), s.fileSize); err != nil {
			return overLimit{fmt.Errorf("the first %d rows have %d columns, which take %w", s.filledRows, s.columns, err)}
		}
	case element.Name.Local == "f":
		s.cell.inFormula = false
	case element.Name.Local == "c" && s.rowDepth > 0 && (s.cell.hasValue || s.cell.hasFormula):
		s.isFilled = true
		s.columns = max(s.columns, s.cell.column)
		if !s.cell.hasValue && !s.cell.isText {
			s.uncomputed++
		}
	}
	return nil
}

// budgetReader feeds the XML decoder, which would take any amount of memory for one token.
type budgetReader struct {
	source io.Reader
	left   int
}

func (b *budgetReader) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, overLimit{fmt.Errorf("a row or a text is over the limit of %s", humanize.IBytes(maxRowBytes))}
	}
	n, err := b.source.Read(p)
	b.left -= n
	return n, err
}
