package inference

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/x448/float16"
)

// kind is what the elements of a datatype are.
type kind int

const (
	boolean kind = iota
	unsigned
	signed
	floating
	text
)

// datatype is one of the protocol's types of tensor.
type datatype struct {
	name string
	kind kind
	size int // of an element, in bytes; 0 for text, whose elements each give their own
}

// datatypes has those of the protocol, and Triton's BF16.
var datatypes = map[string]struct {
	kind kind
	size int
}{
	"BOOL": {boolean, 1}, "BYTES": {text, 0},
	"UINT8": {unsigned, 1}, "UINT16": {unsigned, 2}, "UINT32": {unsigned, 4}, "UINT64": {unsigned, 8},
	"INT8": {signed, 1}, "INT16": {signed, 2}, "INT32": {signed, 4}, "INT64": {signed, 8},
	"FP16": {floating, 2}, "BF16": {floating, 2}, "FP32": {floating, 4}, "FP64": {floating, 8},
}

func findDatatype(name string) (datatype, error) {
	d, known := datatypes[name]
	if !known {
		names := slices.Sorted(maps.Keys(datatypes))
		return datatype{}, fmt.Errorf("the datatype %.20q is not one of %s", name, strings.Join(names, ", "))
	}
	return datatype{name: name, kind: d.kind, size: d.size}, nil
}

// bounds returns the least and the greatest value of a type of whole numbers.
func (d datatype) bounds() (least, greatest float64) {
	switch d.kind {
	case boolean:
		return 0, 1
	case signed:
		half := math.Ldexp(1, 8*d.size-1)
		return -half, half - 1
	}
	return 0, math.Ldexp(1, 8*d.size) - 1
}

// parse returns the number in a JSON value. A gap, which is null, becomes NaN.
func (d datatype) parse(value []byte) (float64, error) {
	switch {
	case string(value) == "null":
		return math.NaN(), nil
	case string(value) == "true" && d.kind == boolean:
		return 1, nil
	case string(value) == "false" && d.kind == boolean:
		return 0, nil
	}
	precision := 64
	if d.name == "FP32" {
		precision = 32
	}
	v, err := strconv.ParseFloat(string(value), precision)
	if err != nil {
		return 0, fmt.Errorf("is %.20s, not a number that fits %s", value, d.name)
	}
	if d.kind == floating {
		return v, nil
	}
	if least, greatest := d.bounds(); v < least || v > greatest || v != math.Trunc(v) {
		return 0, fmt.Errorf("is %v, and %s is a whole number from %.0f to %.0f", v, d.name, least, greatest)
	}
	return v, nil
}

// decode returns the number in a binary element.
func (d datatype) decode(element []byte) float64 {
	bits := littleEndian(element)
	switch {
	case d.kind == boolean:
		return float64(min(bits, 1))
	case d.kind == unsigned:
		return float64(bits)
	case d.kind == signed:
		return float64(signExtend(bits, d.size))
	case d.size == 8:
		return math.Float64frombits(bits)
	case d.size == 4:
		return float64(math.Float32frombits(uint32(bits)))
	case d.name == "BF16": // the upper half of an FP32
		return float64(math.Float32frombits(uint32(bits) << 16))
	}
	return float64(float16.Frombits(uint16(bits)).Float32())
}

// spell returns a binary element as a table's cell would hold it. A long code keeps all its digits.
func (d datatype) spell(element []byte) string {
	switch d.kind {
	case text:
		return string(element)
	case boolean:
		return strconv.FormatBool(element[0] != 0)
	case unsigned:
		return strconv.FormatUint(littleEndian(element), 10)
	case signed:
		return strconv.FormatInt(signExtend(littleEndian(element), d.size), 10)
	}
	return d.spellFloat(d.decode(element))
}

// spellFloat returns the shortest text for a value of this type, so that an FP32 0.1 is the category "0.1".
func (d datatype) spellFloat(v float64) string {
	format := byte('g')
	if v == math.Trunc(v) && math.Abs(v) < 1e21 {
		format = 'f' // a category is "1000000", and never "1e+06"
	}
	return strconv.FormatFloat(v, format, -1, max(32, 8*d.size))
}

func littleEndian(element []byte) uint64 {
	var padded [8]byte
	copy(padded[:], element)
	return binary.LittleEndian.Uint64(padded[:])
}

// signExtend reads the low bytes of bits as a signed number: it is int64(int8(bits)) for a size of 1, and so on.
func signExtend(bits uint64, size int) int64 {
	unused := 64 - 8*size
	return int64(bits<<unused) >> unused
}
