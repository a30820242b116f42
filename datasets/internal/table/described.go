package table

import (
	"errors"
	"io"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/arff"
	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/parquetfile"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// maxHeaderBytes bounds the declarations of an ARFF file.
const maxHeaderBytes = 16 << 20

// describedRows returns the rows of a format that describes its own columns, so that nothing is guessed.
func describedRows(s source, names []string) (*rows, error) {
	file := &rows{
		source: s, hasHeader: true, firstLine: s.Line(),
		presumesPoint: true, storesNumbers: true, onlyData: true,
	}
	return file, file.nameColumns(names, len(names))
}

// useParquet calls use with the rows of a Parquet file.
func (r *Reader) useParquet(content io.ReaderAt, size int64, use func(*rows) error) error {
	s, err := parquetfile.Open(content, size, r.unneeded())
	if err != nil {
		return err
	}
	defer s.Close()
	file, err := describedRows(s, s.Names)
	if err != nil {
		return err
	}
	return use(file)
}

// unneeded returns a test for the columns whose cells will not be looked at.
func (r *Reader) unneeded() func(name string) bool {
	needed := map[string]bool{vocab.Fold(r.Label): true, vocab.Fold(r.User): true}
	for _, f := range r.Fields {
		needed[vocab.Fold(f.Name)] = true
	}
	ignored := map[string]bool{}
	for _, name := range r.Ignore {
		ignored[vocab.Fold(name)] = true
	}
	return func(name string) bool {
		name = vocab.Fold(name)
		return !needed[name] && (r.Fields != nil || ignored[name])
	}
}

// openARFF reads the header of an ARFF file.
func (r *Reader) openARFF(text io.Reader, fileSize int64) (*rows, error) {
	reader := arff.NewReader(text, arff.Limits{Columns: maxColumns, LineBytes: maxRowBytes, HeaderBytes: maxHeaderBytes})
	if err := reader.ReadHeader(); err != nil {
		return nil, lineError{reader.Line(), files.CutShort(err)}
	}
	file, err := describedRows(&attributes{reader, fileSize, r.Encoding != nil}, reader.Names)
	file.declared = map[int][]string{}
	for column, values := range reader.Nominal {
		values = slices.Clone(values)
		trimCells(values) // as the cells will be
		file.declared[column] = slices.DeleteFunc(values, func(value string) bool { return value == "" })
	}
	return file, err
}

// attributes is the source for an ARFF file.
type attributes struct {
	*arff.Reader
	fileSize      int64
	namedEncoding bool
}

func (a *attributes) Read() ([]string, error) {
	cells, err := a.Reader.Read()
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	}
	if err == nil && a.namedEncoding {
		err = checkDecoded(cells)
	}
	if err != nil {
		return nil, lineError{a.Line(), files.CutShort(err)}
	}
	return cells, nil
}

func (a *attributes) Progress() float64 { return float64(a.Offset()) / float64(a.fileSize) }
