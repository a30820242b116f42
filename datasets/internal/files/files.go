// Package files opens the files of a data set, gzipped or not, and words the errors that all formats share.
package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"

	"github.com/starling-learn/starling/internal/text/textfile"
)

const (
	bufferSize = 64 << 10
	gzipMagic  = "\x1f\x8b"
)

var errDamaged = errors.New("the file is damaged: its compressed data or checksum is wrong; copy or download it again")

// Folder is a directory on disk or in the binary.
type Folder struct {
	fs.FS
	Path string // for messages
}

// OnDisk returns the folder at a path.
func OnDisk(path string) Folder { return Folder{os.DirFS(path), path} }

// Split returns the folder that holds a file, and the file's name in it.
func Split(path string) (Folder, string) { return OnDisk(filepath.Dir(path)), filepath.Base(path) }

// Join returns the path of an entry.
func (f Folder) Join(name string) string { return filepath.Join(f.Path, name) }

// Entries lists the entries in order, without the hidden ones.
func (f Folder) Entries() ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(f, ".")
	if err != nil {
		return nil, textfile.Blame(f.Path, err)
	}
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return IsHidden(entry.Name()) }), nil
}

// Names returns the names of Entries.
func (f Folder) Names() ([]string, error) {
	entries, err := f.Entries()
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

// HasFolder reports whether an entry is a folder, or a link to one.
func (f Folder) HasFolder(name string) bool {
	info, err := fs.Stat(f, name)
	return err == nil && info.IsDir()
}

// IsHidden reports whether a name is one of those that desktops and archivers leave behind.
func IsHidden(name string) bool {
	return name[0] == '.' || name == "__MACOSX" || name == "Thumbs.db" || name == "desktop.ini"
}

// Read is Use, with the file's path in front of any error.
func (f Folder) Read(name string, use func(r *bufio.Reader, size int64) error) error {
	if err := f.Use(name, use); err != nil {
		return textfile.Blame(f.Join(name), err)
	}
	return nil
}

// Use calls use with a file's content and its size on disk. The content, not the name, says whether to unzip it.
func (f Folder) Use(name string, use func(r *bufio.Reader, size int64) error) error {
	file, err := f.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	r := bufio.NewReaderSize(file, bufferSize)
	if head, _ := r.Peek(len(gzipMagic)); IsGzip(head) {
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return CutShort(err)
		}
		r = bufio.NewReaderSize(unzipped, bufferSize)
	}
	return use(r, info.Size())
}

// IsGzip reports whether a file's first bytes are those of gzip.
func IsGzip(head []byte) bool { return bytes.HasPrefix(head, []byte(gzipMagic)) }

// CutShort explains an early end of file or a damaged gzip stream, and returns any other error as it is.
func CutShort(err error) error {
	if _, corrupt := errors.AsType[flate.CorruptInputError](err); corrupt || errors.Is(err, gzip.ErrChecksum) {
		return errDamaged
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short; copy or download it again")
	}
	return err
}

// ExpectEnd checks that nothing is left, which also makes gzip and zip verify their checksums.
func ExpectEnd(r io.Reader) error {
	_, err := io.ReadFull(r, make([]byte, 1))
	switch {
	case err == nil:
		return errors.New("there is more data than the header says")
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(CutShort(err), errDamaged):
		return errDamaged
	default:
		return fmt.Errorf("the file is damaged: %w", CutShort(err))
	}
}

// Drain reads what is left of a file whose format ends before it does, since gzip has its checksum at the very end.
func Drain(r io.Reader) error {
	_, err := io.Copy(io.Discard, r)
	if errors.Is(err, gzip.ErrHeader) {
		return nil // the checksum was right, and padding follows it
	}
	return CutShort(err)
}
