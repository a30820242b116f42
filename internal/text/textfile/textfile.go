// Package textfile reads text as editors and spreadsheets save it: UTF-8 with or
// without a byte-order mark, UTF-16, Windows-1252, and any kind of line ending.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
)

// Read returns the text of a file of at most limit bytes. Errors start with the path.
func Read(path string, limit int64) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", Blame(path, err)
	}
	defer f.Close()
	return ReadFrom(f, path, limit)
}

// ReadFrom is Read for the content of a file that is open already.
func ReadFrom(content io.Reader, path string, limit int64) (string, error) {
	text, err := io.ReadAll(io.LimitReader(NewReader(content), limit+1))
	switch {
	case err != nil:
		return "", Blame(path, err)
	case int64(len(text)) > limit:
		return "", fmt.Errorf("%s: the file is over the limit of %s", path, humanize.IBytes(uint64(limit)))
	case bytes.IndexByte(text, 0) >= 0:
		return "", fmt.Errorf("%s: this is not a text file", path)
	}
	return string(bytes.TrimSuffix(text, []byte{0x1a})), nil // DOS ends a file with Ctrl-Z
}

// Blame puts the path in front of an error, in place of the system call that a file error names.
func Blame(path string, err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
