// Package files opens the files of a data set, gzipped or not, and words the errors that all formats share.
package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"

	"github.com/starling-learn/starling/internal/text/textfile"
)

const (
	bufferSize = 64 << 10
	gzipMagic  = "\x1f\x8b"
)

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

// Names lists the entries in order, without the hidden ones.
func (f Folder) Names() ([]string, error) {
	entries, err := fs.ReadDir(f, ".")
	if err != nil {
		return nil, textfile.Blame(f.Path, err)
	}
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); !IsHidden(name) {
			names = append(names, name)
		}
	}
	return names, nil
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
	if head, _ := r.Peek(len(gzipMagic)); string(head) == gzipMagic {
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return CutShort(err)
		}
		r = bufio.NewReaderSize(unzipped, bufferSize)
	}
	return use(r, info.Size())
}

// CutShort explains an early end of file, and returns any other error as it is.
func CutShort(err error) error {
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
	default:
		return fmt.Errorf("the file is damaged: %w", CutShort(err))
	}
}
