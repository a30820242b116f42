package numpy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// Magic is what a .npy file starts with.
const Magic = "\x93NUMPY"

const maxHeaderBytes = 1 << 16

// The kinds of item that need their own treatment, by their letters in a dtype. A boolean, 'b', reads as unsigned.
const (
	kindUnsigned = 'u'
	kindSigned   = 'i'
	kindFloat    = 'f'
	kindBytes    = 'S'
	kindUnicode  = 'U'
)

// array is one NumPy array whose header has been read.
type array struct {
	shape    []int
	kind     byte
	itemSize int // in bytes
	order    binary.ByteOrder
	fortran  bool // the first index runs fastest
	body     io.Reader
}

// A header is a Python dictionary, of which these find the three entries.
var (
	dtypeEntry   = regexp.MustCompile(`'descr':\s*'([<>|=])([buifSU])(\d{1,4})'`)
	shapeEntry   = regexp.MustCompile(`'shape':\s*\(([\d,L ]*)\)`)
	fortranEntry = regexp.MustCompile(`'fortran_order':\s*True`)
)

// ReadInputs reads samples without labels from the content of a .npy file, which takes fileSize bytes on disk.
func ReadInputs(r io.Reader, fileSize int64, q raw.Request) (*raw.Samples, error) {
	a, err := openArray(r, fileSize)
	if err != nil {
		return nil, err
	}
	samples := new(raw.Samples)
	return samples, readUnlabelled(samples, a, q)
}

// openArray reads the header of an array that takes storedSize bytes on disk, and checks it against the limits.
func openArray(r io.Reader, storedSize int64) (*array, error) {
	header, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	a, err := parseHeader(header)
	if err != nil {
		return nil, err
	}
	if _, err := limits.ArrayBytes(a.shape, a.itemSize, storedSize); err != nil {
		return nil, err
	}
	a.body = r
	return a, nil
}

// readHeader returns the text that follows the magic, two bytes of version, and the text's length.
func readHeader(r io.Reader) (string, error) {
	start := make([]byte, 12)
	if _, err := io.ReadFull(r, start); err != nil {
		return "", files.CutShort(err)
	}
	begun := ""
	left := int(binary.LittleEndian.Uint32(start[8:]))
	if version := start[len(Magic)]; version == 1 {
		// Its length has 16 bits and not 32, so two bytes of the text have been read already.
		begun = string(start[10:])
		left = int(binary.LittleEndian.Uint16(start[8:])) - len(begun)
	}
	if string(start[:len(Magic)]) != Magic || left < 0 || left > maxHeaderBytes {
		return "", errors.New("this is not a NumPy array")
	}
	rest := make([]byte, left)
	if _, err := io.ReadFull(r, rest); err != nil {
		return "", files.CutShort(err)
	}
	return begun + string(rest), nil
}

func parseHeader(header string) (*array, error) {
	dtype := dtypeEntry.FindStringSubmatch(header)
	shape := shapeEntry.FindStringSubmatch(header)
	if dtype == nil || shape == nil {
		return nil, errors.New("the array holds Python objects, records or another type that cannot be read; " +
			"convert it first, as with .astype('float32') or .astype(str)")
	}
	a := &array{kind: dtype[2][0], order: binary.LittleEndian, fortran: fortranEntry.MatchString(header)}
	if dtype[1] == ">" {
		a.order = binary.BigEndian
	}
	a.itemSize, _ = strconv.Atoi(dtype[3])
	if a.kind == kindUnicode {
		a.itemSize *= 4 // the dtype counts characters, which are UTF-32
	}
	if !a.hasKnownSize() {
		return nil, fmt.Errorf("the type %s%s cannot be read; convert it with .astype('float32')", dtype[2], dtype[3])
	}
	notDigit := func(r rune) bool { return r < '0' || r > '9' }
	for _, digits := range strings.FieldsFunc(shape[1], notDigit) {
		n, _ := strconv.Atoi(digits) // on overflow this is the largest int, which the limits refuse
		a.shape = append(a.shape, n)
	}
	if len(a.shape) == 0 {
		return nil, errors.New("this is a single value, not an array of samples")
	}
	return a, nil
}

// hasKnownSize reports whether items of the array's kind can be decoded at its item size.
func (a *array) hasKnownSize() bool {
	switch {
	case a.isText():
		return a.itemSize > 0
	case a.itemSize == 1:
		return a.kind != kindFloat
	default:
		return a.itemSize == 2 || a.itemSize == 4 || a.itemSize == 8
	}
}

func (a *array) isText() bool { return a.kind == kindBytes || a.kind == kindUnicode }

// count returns the number of items. It cannot overflow, since the shape is within the limits.
func (a *array) count() int {
	n := 1
	for _, size := range a.shape {
		n *= size
	}
	return n
}
