package datasets

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// array is one NumPy array. We read the format ourselves because the Go readers
// allocate whatever a header claims before it can be checked.
type array struct {
	shape    []int
	kind     byte // as in a dtype: b, u, i, f, S or U
	itemSize int
	order    binary.ByteOrder
	fortran  bool
	body     io.Reader
}

var (
	npyType    = regexp.MustCompile(`'descr':\s*'([<>|=])([buifSU])(\d{1,4})'`)
	npyShape   = regexp.MustCompile(`'shape':\s*\(([\d,L ]*)\)`)
	npyFortran = regexp.MustCompile(`'fortran_order':\s*True`)
)

const maxNPYHeader = 1 << 16

// openArray reads the header of an array that takes storedSize bytes in its archive.
func openArray(r io.Reader, storedSize int64) (*array, error) {
	start := make([]byte, 12)
	if _, err := io.ReadFull(r, start); err != nil {
		return nil, cutShort(err)
	}
	// Version 1 has a 16-bit header length, and later ones 32 bits.
	length, header := int(binary.LittleEndian.Uint32(start[8:])), ""
	if start[6] == 1 {
		length, header = int(binary.LittleEndian.Uint16(start[8:]))-2, string(start[10:])
	}
	if string(start[:6]) != "\x93NUMPY" || length < 0 || length > maxNPYHeader {
		return nil, errors.New("this is not a NumPy array")
	}
	rest := make([]byte, length)
	if _, err := io.ReadFull(r, rest); err != nil {
		return nil, cutShort(err)
	}
	a, err := parseNPYHeader(header + string(rest))
	if err != nil {
		return nil, err
	}
	a.body = r
	if _, err := arrayBytes(a.shape, a.itemSize, storedSize); err != nil {
		return nil, err
	}
	return a, nil
}

func parseNPYHeader(header string) (*array, error) {
	dtype, shape := npyType.FindStringSubmatch(header), npyShape.FindStringSubmatch(header)
	if dtype == nil || shape == nil {
		return nil, errors.New("the array holds Python objects, records or another type that cannot be read; " +
			"convert it first, as with .astype('float32') or .astype(str)")
	}
	a := &array{kind: dtype[2][0], order: binary.LittleEndian, fortran: npyFortran.MatchString(header)}
	if dtype[1] == ">" {
		a.order = binary.BigEndian
	}
	if a.itemSize, _ = strconv.Atoi(dtype[3]); a.kind == 'U' {
		a.itemSize *= 4
	}
	if size := a.itemSize; size == 0 || !a.text() && (size > 8 || size&(size-1) != 0 || a.kind == 'f' && size == 1) {
		return nil, fmt.Errorf("the type %s%s cannot be read; convert it with .astype('float32')", dtype[2], dtype[3])
	}
	for _, field := range strings.FieldsFunc(shape[1], func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(field) // on overflow this is the largest int, which the limits refuse
		a.shape = append(a.shape, n)
	}
	if len(a.shape) == 0 {
		return nil, errors.New("this is a single value, not an array of samples")
	}
	return a, nil
}

func (a *array) text() bool { return a.kind == 'S' || a.kind == 'U' }

func (a *array) count() int {
	n := 1
	for _, size := range a.shape {
		n *= size
	}
	return n
}

// readItems converts every item, and returns them in row-major order.
func readItems[T any](a *array, convert func(item []byte) T) ([]T, error) {
	if err := allow(int64(a.count()) * int64(reflect.TypeFor[T]().Size())); err != nil {
		return nil, err
	}
	items := make([]T, a.count())
	chunk := make([]byte, max(1, 64<<10/a.itemSize)*a.itemSize)
	for done := 0; done < len(items); {
		part := chunk[:min(len(chunk), (len(items)-done)*a.itemSize)]
		if _, err := io.ReadFull(a.body, part); err != nil {
			return nil, cutShort(err)
		}
		for ; len(part) > 0; part, done = part[a.itemSize:], done+1 {
			items[a.rowMajor(done)] = convert(part[:a.itemSize])
		}
	}
	return items, expectEnd(a.body)
}

// rowMajor returns the place of the i-th stored item.
func (a *array) rowMajor(i int) int {
	if !a.fortran {
		return i
	}
	at := 0
	for _, size := range a.shape {
		at, i = at*size+i%size, i/size
	}
	return at
}

func (a *array) number(item []byte) float64 {
	var bits uint64
	switch len(item) {
	case 1:
		bits = uint64(item[0])
	case 2:
		bits = uint64(a.order.Uint16(item))
	case 4:
		bits = uint64(a.order.Uint32(item))
	default:
		bits = a.order.Uint64(item)
	}
	switch unused := 64 - 8*len(item); {
	case a.kind == 'i':
		return float64(int64(bits<<unused) >> unused)
	case a.kind != 'f':
		return float64(bits)
	case len(item) == 2:
		return halfFloat(uint16(bits))
	case len(item) == 4:
		return float64(math.Float32frombits(uint32(bits)))
	default:
		return math.Float64frombits(bits)
	}
}

func halfFloat(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch exponent {
	case 0:
		return sign * math.Ldexp(fraction, -24)
	case 31:
		return math.NaN() // or an infinity, which is refused alike
	default:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	}
}

func (a *array) string(item []byte) string {
	if a.kind == 'S' {
		return strings.TrimRight(string(item), "\x00")
	}
	var text strings.Builder
	for ; len(item) > 0 && a.order.Uint32(item) != 0; item = item[4:] {
		text.WriteRune(rune(a.order.Uint32(item)))
	}
	return text.String()
}
