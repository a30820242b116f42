package datasets

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"

	"github.com/starling-learn/starling/internal/text/textfile"
)

// folder is a directory on disk or in the binary.
type folder struct {
	fs.FS
	path string // for messages
}

func diskFolder(path string) folder { return folder{os.DirFS(path), path} }

func (f folder) join(name string) string { return filepath.Join(f.path, name) }

// names lists the entries, without the hidden ones that desktops and archivers leave.
func (f folder) names() ([]string, error) {
	entries, err := fs.ReadDir(f, ".")
	if err != nil {
		return nil, textfile.Blame(f.path, err)
	}
	var names []string
	for _, entry := range entries {
		if name := entry.Name(); !isHidden(name) {
			names = append(names, name)
		}
	}
	return names, nil
}

func isHidden(name string) bool {
	return name[0] == '.' || name == "__MACOSX" || name == "Thumbs.db" || name == "desktop.ini"
}

// read calls use with a file's content, unzipped if it is gzip, and its size on disk.
// Errors get the file's path.
func (f folder) read(name string, use func(r *bufio.Reader, size int64) error) error {
	if err := f.open(name, use); err != nil {
		return textfile.Blame(f.join(name), err)
	}
	return nil
}

func (f folder) open(name string, use func(*bufio.Reader, int64) error) error {
	file, err := f.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	r := bufio.NewReaderSize(file, 64<<10)
	if head, _ := r.Peek(2); bytes.Equal(head, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return cutShort(err)
		}
		r = bufio.NewReaderSize(unzipped, 64<<10)
	}
	return use(r, info.Size())
}

// cutShort explains an early end of file.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short; copy or download it again")
	}
	return err
}

// expectEnd checks that nothing is left, which also makes gzip and zip verify their checksums.
func expectEnd(r io.Reader) error {
	switch _, err := io.ReadFull(r, make([]byte, 1)); {
	case err == nil:
		return errors.New("there is more data than the header says")
	case errors.Is(err, io.EOF):
		return nil
	default:
		return fmt.Errorf("the file is damaged: %w", cutShort(err))
	}
}
