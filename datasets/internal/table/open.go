package table

import (
	"archive/zip"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/workbook"
)

// format is the way in which a file stores a table.
type format int

const (
	textFormat format = iota // which is also any file that is no table
	workbookFormat
	parquetFormat
	otherSpreadsheet
)

var errOtherSpreadsheet = errors.New(
	"of spreadsheets, only .xlsx files without a password are read; save the table as .xlsx or CSV")

// IsBinary reports whether a file is a spreadsheet or a Parquet file. A workbook would otherwise pass for a .npz archive.
func IsBinary(f files.Folder, name string) bool {
	found, _ := identify(f, name) // a file that cannot be opened fails again when it is read
	return found != textFormat
}

// input is a file that may be read several times.
type input struct {
	files.Folder
	name  string
	sheet *workbook.Sheet // of a workbook, once it has been read
}

// open calls use with the rows of a file. It changes nothing in the Reader.
func (r *Reader) open(in *input, use func(*rows) error) error {
	found, err := identify(in.Folder, in.name)
	if err != nil {
		return err
	}
	use = r.notingIdleKeys(found, use)
	switch found {
	case workbookFormat:
		return r.useWorkbook(in, use)
	case parquetFormat:
		return withRandomAccess(in.Folder, in.name, func(content io.ReaderAt, size int64) error {
			return r.useParquet(content, size, use)
		})
	case otherSpreadsheet:
		return errOtherSpreadsheet
	}
	return in.Use(in.name, func(body *bufio.Reader, size int64) error {
		file, err := r.openText(limits.Expansion(body, size), size)
		if err != nil {
			return err
		}
		return use(file)
	})
}

func (r *Reader) useWorkbook(in *input, use func(*rows) error) error {
	if in.sheet == nil {
		err := withRandomAccess(in.Folder, in.name, func(content io.ReaderAt, size int64) (err error) {
			in.sheet, err = workbook.Read(content, size, r.Sheet)
			return err
		})
		if err != nil {
			return err
		}
	}
	file, err := r.openSheet(in.sheet)
	if err != nil {
		return err
	}
	return use(file)
}

// explain adds a workbook's notes to an error, since the wrong sheet or formulas without results may be its cause.
func (in *input) explain(err error) error {
	if err == nil || in.sheet == nil {
		return err
	}
	for _, note := range in.sheet.Notes {
		if refusal, isRefusal := errors.AsType[Refusal](err); isRefusal {
			err = append(refusal, Problem{Text: in.Join(in.name) + ": " + note})
		} else {
			err = fmt.Errorf("%w; %s", err, note)
		}
	}
	return err
}

// notingIdleKeys adds a note to the rows if a key is set that their format has no use for.
func (r *Reader) notingIdleKeys(found format, use func(*rows) error) func(*rows) error {
	if r.ForModel { // the keys may be those of its training
		return use
	}
	return func(file *rows) error {
		if r.Sheet != "" && found != workbookFormat {
			file.notes = append(file.notes, "data.sheet is not used: this is not a workbook")
		}
		if r.Encoding != nil && found != textFormat {
			file.notes = append(file.notes, "data.encoding is not used: this format says how its text is stored")
		}
		return use(file)
	}
}

// identify goes by a file's content, and where that leaves a doubt, by its name.
func identify(f files.Folder, name string) (format, error) {
	const (
		zipMagic      = "PK\x03\x04"
		parquetMagic  = "PAR"                              // and then 1, or E if it is encrypted
		compoundMagic = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" // of .xls, and of .xlsx with a password
		headBytes     = 4096
	)
	var head []byte
	err := f.Use(name, func(body *bufio.Reader, _ int64) error {
		head, _ = body.Peek(headBytes)
		return nil
	})
	if err != nil {
		return textFormat, err
	}
	extension := strings.ToLower(filepath.Ext(strings.TrimSuffix(name, ".gz")))
	isZip := bytes.HasPrefix(head, []byte(zipMagic))
	switch {
	case bytes.HasPrefix(head, []byte(parquetMagic)) && bytes.IndexByte(head, 0) >= 0: // no text has a zero
		return parquetFormat, nil
	case bytes.HasPrefix(head, []byte(compoundMagic)):
		return otherSpreadsheet, nil
	case isZip && hasPart(f, name, "xl/workbook.xml"):
		return workbookFormat, nil
	case slices.Contains([]string{".xls", ".xlsb", ".ods", ".numbers"}, extension):
		return otherSpreadsheet, nil
	case extension == ".xlsx" && (isZip || bytes.IndexByte(head, 0) >= 0): // a damaged one, whose reader will say so
		return workbookFormat, nil
	case extension == ".parquet" && bytes.IndexByte(head, 0) >= 0:
		return parquetFormat, nil
	}
	return textFormat, nil
}

// hasPart reports whether a file is a whole zip archive with an entry of some name.
func hasPart(f files.Folder, name, part string) (found bool) {
	_ = withRandomAccess(f, name, func(content io.ReaderAt, size int64) error {
		archive, err := zip.NewReader(content, size)
		if archive != nil {
			found = slices.ContainsFunc(archive.File, func(entry *zip.File) bool { return entry.Name == part })
		}
		return err
	})
	return found
}

// withRandomAccess opens a file whose format has its directory at the end.
func withRandomAccess(f files.Folder, name string, use func(content io.ReaderAt, size int64) error) error {
	file, err := f.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	content, ok := file.(io.ReaderAt)
	if !ok {
		return fmt.Errorf("this format needs a plain file, and this is a %T", file)
	}
	head := make([]byte, 2)
	if _, err := content.ReadAt(head, 0); err == nil && files.IsGzip(head) {
		return errors.New("a workbook or a Parquet file is not read through gzip; unzip it first")
	}
	return use(content, info.Size())
}
