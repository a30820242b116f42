package inference

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
)

// tensor is an input. Its data is not decoded until the shape has said how many values to expect.
type tensor struct {
	name     string
	shape    []int
	datatype datatype
	data     []byte // valid JSON, unless binary is set
	binary   bool
}

// numbers returns the values of a tensor whose sizes are taken to be the given ones. A gap is NaN.
func (t tensor) numbers(sizes []int) ([]float32, error) {
	if t.datatype.kind == text {
		return nil, errors.New("BYTES is only for a table's columns, each sent as an input of its own name")
	}
	values := make([]float32, 0, min(product(sizes), len(t.data))) // a value takes at least a byte
	err := t.each(sizes, func(element []byte) (err error) {
		var v float64
		if t.binary {
			v = t.datatype.decode(element)
		} else if v, err = t.datatype.parse(element); err != nil {
			return err
		}
		if math.IsInf(float64(float32(v)), 0) {
			return fmt.Errorf("is %v, which is too large for the model", v)
		}
		values = append(values, float32(v))
		return nil
	})
	return values, err
}

// cells returns the values of a column of so many rows, as a table's file would spell them.
func (t tensor) cells(rows int) ([]string, error) {
	cells := make([]string, 0, rows)
	err := t.each([]int{rows}, func(element []byte) error {
		cell, err := t.cell(element)
		cells = append(cells, cell)
		return err
	})
	return cells, err
}

func (t tensor) cell(element []byte) (cell string, err error) {
	switch {
	case t.binary:
		return t.datatype.spell(element), nil
	case string(element) == "null":
		return "", nil
	case t.datatype.kind == text && element[0] == '"':
		err = json.Unmarshal(element, &cell)
		return cell, err
	case t.datatype.kind == text:
		return string(element), nil
	}
	v, err := t.datatype.parse(element)
	if t.datatype.kind == floating {
		return t.datatype.spellFloat(v), err
	}
	return string(element), err
}

// each visits the elements in order, and checks that they fill the sizes.
// An error from visit is the end of a sentence about the element.
func (t tensor) each(sizes []int, visit func(element []byte) error) error {
	needed := product(sizes)
	count := 0
	counted := func(element []byte) error {
		if count == needed {
			return fmt.Errorf("the data has more than the %d values that the shape needs", needed)
		}
		if err := visit(element); err != nil {
			return fmt.Errorf("value %d of the data %w", count, err)
		}
		count++
		return nil
	}
	var err error
	switch {
	case !t.binary:
		err = t.eachNested(sizes, counted)
	case t.datatype.kind == text:
		err = t.eachPrefixed(counted)
	default:
		err = t.eachPacked(needed, counted)
	}
	if err == nil && count != needed {
		return fmt.Errorf("the data has %d values, and the shape needs %d", count, needed)
	}
	return err
}

// eachPacked visits binary elements of one size.
func (t tensor) eachPacked(count int, visit func([]byte) error) error {
	size := t.datatype.size
	if len(t.data) != count*size {
		return fmt.Errorf("binary_data_size is %d, and the shape needs %d values of %s, which take %d bytes",
			len(t.data), count, t.datatype.name, count*size)
	}
	for element := range slices.Chunk(t.data, size) {
		if err := visit(element); err != nil {
			return err
		}
	}
	return nil
}

// eachPrefixed visits binary elements that each start with their length.
func (t tensor) eachPrefixed(visit func([]byte) error) error {
	const prefix = 4
	for rest := t.data; len(rest) > 0; {
		if len(rest) < prefix || int64(binary.LittleEndian.Uint32(rest)) > int64(len(rest)-prefix) {
			return errors.New("the binary data ends within an element; " +
				"each element of BYTES is its length, in four bytes with the lowest first, and then its text")
		}
		end := prefix + int(binary.LittleEndian.Uint32(rest))
		if err := visit(rest[prefix:end]); err != nil {
			return err
		}
		rest = rest[end:]
	}
	return nil
}

// eachNested visits the values of JSON data, which may be flat or nested.
//
// The nesting must not contradict the sizes, as it would if an array were sent transposed. So all
// values lie at one depth, and the inner arrays at each depth all hold the product of the last few sizes.
// That lets a client flatten some axes and not others, as in [2][784] for the sizes [2,1,28,28].
func (t tensor) eachNested(sizes []int, visit func([]byte) error) error {
	var open []int        // how many values had come when each open array began
	held := map[int]int{} // by the inner arrays at each depth
	count := 0
	valueDepth := 0
	for start, end := range tokens(t.data) {
		depth := len(open)
		switch t.data[start] {
		case '{':
			return fmt.Errorf("value %d of the data is an object", count)
		case '[':
			open = append(open, count)
		case ']':
			size := count - open[depth-1]
			open = open[:depth-1]
			if earlier, seen := held[depth]; depth > 1 && (seen && size != earlier || !isBlock(size, sizes)) {
				return t.errNesting(fmt.Sprintf("an inner array holds %d values", size))
			}
			held[depth] = size
		default:
			if count > 0 && depth != valueDepth {
				return t.errNesting("its values lie at different depths")
			}
			valueDepth = depth
			count++
			if err := visit(t.data[start:end]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t tensor) errNesting(how string) error {
	return fmt.Errorf("the data's nesting contradicts the shape %v: %s; nest it as the shape says, or send it flat",
		t.briefShape(), how)
}

// briefShape returns as much of the shape as a message should show.
func (t tensor) briefShape() []int { return t.shape[:min(8, len(t.shape))] }

// isBlock reports whether a count is the product of the last few sizes, or of none.
func isBlock(count int, sizes []int) bool {
	block := 1
	for _, size := range slices.Backward(sizes) {
		if block == count {
			break
		}
		block *= size
	}
	return block == count
}

func product(sizes []int) int {
	all := 1
	for _, size := range sizes {
		all *= size
	}
	return all
}
