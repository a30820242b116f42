package lowrank

import (
	"errors"
	"math/bits"

	"github.com/starling-learn/starling/sharing/internal/bitcode"
)

// Each matrix is coded as its terms, with a bit before each that says whether one follows. A number is coded as
// whether it is zero, its sign and its magnitude. Numbers that lie side by side are alike in size, and often in
// sign, as those of neighbouring pixels are. So the chances go by the numbers just before.

const (
	sizeClasses = 12
	signClasses = 5 // the number before, cut to -2 to 2
)

// model holds the chances of one message.
type model struct {
	more       bitcode.Chance
	nonZero    [sizeClasses]bitcode.Chance
	magnitudes [sizeClasses]bitcode.Counts
}

// side holds what is known of the left or the right sides of one matrix's terms.
type side struct {
	negative [signClasses]bitcode.Chance
	previous int32
	level    int32 // 32 times a running mean of the magnitudes
}

// sizeClass goes up by one for each factor of √2 in the size of the numbers just before.
func (s *side) sizeClass() int {
	near := uint64(s.level) + 16*uint64(max(s.previous, -s.previous))
	return min(max(bits.Len64(near*near)-6, 0), sizeClasses-1)
}

func (s *side) signClass() int { return int(min(max(s.previous, -2), 2)) + 2 }

func (s *side) advance(value int32) {
	s.previous = value
	s.level += 4*min(max(value, -value), 100) - (s.level+7)/8
}

func (m *model) put(e *bitcode.Encoder, s *side, values []int32) {
	for _, value := range values {
		size := s.sizeClass()
		e.Put(&m.nonZero[size], value != 0)
		if value != 0 {
			e.Put(&s.negative[s.signClass()], value < 0)
			e.PutCount(&m.magnitudes[size], max(value, -value))
		}
		s.advance(value)
	}
}

func (m *model) get(d *bitcode.Decoder, s *side, n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		size := s.sizeClass()
		if d.Get(&m.nonZero[size]) {
			isNegative := d.Get(&s.negative[s.signClass()])
			values[i] = d.GetCount(&m.magnitudes[size])
			if isNegative {
				values[i] = -values[i]
			}
		}
		s.advance(values[i])
	}
	return values
}

// Encode appends the code of each matrix's terms.
func Encode(dst []byte, matrices [][]Term) []byte {
	e := bitcode.NewEncoder(dst)
	var m model
	for _, terms := range matrices {
		var left, right side
		for _, t := range terms {
			e.Put(&m.more, true)
			m.put(&e, &left, t.Left)
			m.put(&e, &right, t.Right)
		}
		e.Put(&m.more, false)
	}
	return e.Finish()
}

var errDamaged = errors.New("its code is cut short or damaged")

// Decode reads what Encode wrote for matrices of the given shapes.
func Decode(src []byte, shapes []Shape) ([][]Term, error) {
	d := bitcode.NewDecoder(src)
	var m model
	matrices := make([][]Term, len(shapes))
	for i, shape := range shapes {
		var left, right side
		for d.Get(&m.more) {
			var t Term
			t.Left = m.get(&d, &left, shape.Rows)
			t.Right = m.get(&d, &right, shape.Columns)
			if len(matrices[i]) == shape.maxTerms() || countNonZero(t.Right) == 0 {
				return nil, errDamaged
			}
			matrices[i] = append(matrices[i], t)
		}
	}
	if !d.Finished() {
		return nil, errDamaged
	}
	return matrices, nil
}
