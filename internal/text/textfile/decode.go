package textfile

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding looks up a name of the WHATWG Encoding Standard, in any case. For "auto" and "" it returns nil.
func Encoding(name string) (encoding.Encoding, error) {
	if name == "" || strings.EqualFold(name, "auto") {
		return nil, nil
	}
	named, err := htmlindex.Get(name)
	if err != nil || named == encoding.Replacement { // the standard's stand-in for those that it does not decode
		return nil, fmt.Errorf("unknown encoding %.80q; use auto, or a name such as "+
			"utf-8, utf-16le, latin1, windows-1250, windows-1251, macintosh, shift_jis, gbk, big5 or euc-kr", name)
	}
	return named, nil
}

// NewReader returns the text of r as UTF-8 with "\n" line endings, and detects its encoding.
//
// No library does this for a stream. x/net/html/charset judges by the first 1,024 bytes, and so garbles UTF-8
// whose first accent comes later; mimetype names no charset for CSV; chardet takes Windows-1252 for Shift_JIS.
func NewReader(r io.Reader) io.Reader { return NewReaderAs(r, nil) }

// NewReaderAs is NewReader for text in a named encoding, where bytes that do not fit become U+FFFD.
// A nil encoding is detected. A byte-order mark overrides either.
func NewReaderAs(r io.Reader, named encoding.Encoding) io.Reader {
	buffered := bufio.NewReaderSize(r, 64<<10)
	var decoder transform.Transformer
	if named != nil {
		decoder = named.NewDecoder()
	} else {
		decoder = detectUTF16(buffered)
	}
	decoded := transform.NewReader(buffered, unicode.BOMOverride(decoder))
	return transform.NewReader(decoded, new(normaliser))
}

// detectUTF16 knows UTF-16 without a byte-order mark by the zero in its first character, which no other text has.
// Any other text is left as it is, for the normaliser.
func detectUTF16(r *bufio.Reader) transform.Transformer {
	head, _ := r.Peek(2) // a read error comes again with the first Read
	switch {
	case len(head) == 2 && head[0] != 0 && head[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case len(head) == 2 && head[0] == 0 && head[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}

// normaliser rewrites line endings, and reads bytes that are not UTF-8 as Windows-1252.
// It decides letter by letter, so it does not matter how late the first accent comes.
// Accented letters of Windows-1252 hardly ever form valid UTF-8, in which they would need signs such as © behind them.
type normaliser struct{ afterCR bool }

func (n *normaliser) Reset() { n.afterCR = false }

func (n *normaliser) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		if len(dst)-written < utf8.UTFMax {
			return written, read, transform.ErrShortDst
		}
		b := src[read]
		size := 1
		switch {
		case b == '\n' && n.afterCR: // the line has been ended already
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
			r, size = utf8.DecodeRune(src[read:])
			if size == 1 { // beyond ASCII, only a byte that is not UTF-8 stands alone
				r = charmap.Windows1252.DecodeByte(b)
			}
			written += utf8.EncodeRune(dst[written:], r)
		}
		n.afterCR = b == '\r'
		read += size
	}
	return written, read, nil
}
