// Package atomicfile replaces files so that a reader, or a crash, finds the old
// content or the new, and never a part.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/starling-learn/starling/internal/text/textfile"
)

const partial = ".partial-"

// Write replaces path with what fill writes. It is safe against the death of the
// process, but not of the machine: use it for files that can be made again.
func Write(path string, fill func(io.Writer) error) error { return write(path, fill, false, 0o666) }

// WriteBytes is Write for content in memory.
func WriteBytes(path string, content []byte) error { return Write(path, Bytes(content)) }

// WriteDurable is Write, and returns only when the file is on the disk.
func WriteDurable(path string, fill func(io.Writer) error) error {
	return write(path, fill, true, 0o666)
}

// WriteSecret is WriteDurable for content that only the file's owner may read.
func WriteSecret(path string, content []byte) error { return write(path, Bytes(content), true, 0o600) }

// WriteByName is Write for a file that another process makes, under the name that it is given.
func WriteByName(path string, create func(temporary string) error) error {
	temporary, err := filepath.Abs(temporaryName(path)) // that process may be in another folder
	if err == nil {
		err = create(temporary)
	}
	if err == nil {
		err = Rename(temporary, path)
	}
	if err != nil {
		_ = Remove(temporary)
		return textfile.Blame(path, err)
	}
	return nil
}

func temporaryName(path string) string { return path + partial + rand.Text()[:8] }

// Bytes returns a fill function that writes content.
func Bytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// write fills a temporary file in the same folder, and renames it. The rename is what makes it atomic.
func write(path string, fill func(io.Writer) error, durable bool, permissions os.FileMode) error {
	temporary := temporaryName(path)
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	if err != nil {
		return textfile.Blame(path, err)
	}
	buffered := bufio.NewWriter(f)
	err = fill(buffered)
	if err == nil {
		err = buffered.Flush()
	}
	if err == nil && durable {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = Rename(temporary, path)
	}
	if err != nil {
		_ = Remove(temporary)
		return textfile.Blame(path, err)
	}
	if durable {
		syncFolder(filepath.Dir(path))
	}
	return nil
}

// syncFolder makes a rename last, where the file system has a way to.
func syncFolder(dir string) {
	if runtime.GOOS == "windows" {
		return
	}
	if f, err := os.Open(dir); err == nil {
		_ = f.Sync()
		_ = f.Close()
	}
}

// Sweep removes what killed writers left in a folder. Nobody may be writing there.
func Sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.Contains(entry.Name(), partial) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
