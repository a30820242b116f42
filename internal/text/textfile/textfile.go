// Package textfile reads text as editors and spreadsheets save it: UTF-8 with or
// without a byte-order mark, UTF-16, Windows-1252, and any kind of line ending.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns the text of r as UTF-8 with "\n" line endings.
func NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReaderSize(r, 64<<10)
	head, _ := buffered.Peek(2) // a read error comes again with the first Read
	var fallback transform.Transformer = transform.Nop
	switch {
	case len(head) == 2 && head[0] != 0 && head[1] == 0:
		fallback = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case len(head) == 2 && head[0] == 0 && head[1] != 0:
		fallback = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(transform.NewReader(buffered, unicode.BOMOverride(fallback)), new(normaliser))
}

// normaliser rewrites line endings, and reads bytes that are not UTF-8 as Windows-1252.
type normaliser struct{ afterCR bool }

func (n *normaliser) Reset() { n.afterCR = false }

func (n *normaliser) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		b, size := src[read], 1
		switch {
		case b == '\n' && n.afterCR:
		case b == '\r':
			dst[written] = '\n'
			written++
		case b < utf8.RuneSelf:
			dst[written] = b
			written++
		case !atEOF && !utf8.FullRune(src[read:]):
			return written, read, transform.ErrShortSrc
		default:
			var r rune
			if r, size = utf8.DecodeRune(src[read:]); size == 1 {
				r = charmap.Windows1252.DecodeByte(b)
			}
			written += utf8.EncodeRune(dst[written:], r)
		}
		n.afterCR, read = b == '\r', read+size
	}
	return written, read, nil
}

// Read returns the text of a file of at most limit bytes. Errors start with the path.
func Read(path string, limit int64) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", Blame(path, err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(NewReader(f), limit+1))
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
