package table

import (
	"bufio"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
)

// open calls use with the rows of a file. It changes nothing in the Reader, so a file may be read again.
func (r *Reader) open(f files.Folder, name string, use func(*rows) error) error {
	return f.Use(name, func(body *bufio.Reader, size int64) error {
		file, err := r.openText(limits.Expansion(body, size), size)
		if err != nil {
			return err
		}
		return use(file)
	})
}
