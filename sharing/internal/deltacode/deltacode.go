// Package deltacode entropy-codes a series of integer vectors that are mostly zero.
//
// Each entry is one of four symbols: zero, ±1 with the sign that the entry had last time, ±1
// with the other sign, or larger. Its context is how many vectors ago that last time was. A
// message carries the frequencies of its own symbols by context, and codes them with rANS.
// The rare large entries follow in an adaptive binary code. Sender and receiver each keep a
// [Context], which must see the same vectors.
package deltacode

import (
	"encoding/binary"
	"errors"
	"slices"
)

// MaxMagnitude bounds the entries.
const MaxMagnitude = 1<<magnitudeBits - 1

const (
	zero = iota
	same
	opposite
	large
	symbols
)

// An entry's history is one byte: the sign of its last value that was not zero, and the age of that.
const (
	negative = 0x80
	oldest   = 0x7f
)

// contextOf bins a history by age, finely where it is young.
var contextOf = func() (bins [256]uint8) {
	starts := [contexts]int{0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 32, 48, 80, oldest}
	for history := range bins {
		next, _ := slices.BinarySearch(starts[:], history&oldest+1)
		bins[history] = uint8(next - 1)
	}
	return bins
}()

// minPlane is the fewest entries that are worth frequencies of their own.
const minPlane = 16 << 10

var errDamaged = errors.New("its code is cut short or damaged")

// Vector lists the entries that are not zero, by rising index.
type Vector struct {
	Indices, Values []int32

	symbols []uint8
	words   []uint32
}

// Context is what coding remembers.
type Context struct {
	planes  [][2]int // runs of the vector that share frequencies
	size    int
	history []uint8
}

// NewContext returns the context of the first vector, which is made of parts of the given sizes, such as tensors.
func NewContext(parts []int) *Context {
	c := new(Context)
	for _, size := range parts {
		if last := len(c.planes) - 1; last >= 0 && min(size, c.planes[last][1]-c.planes[last][0]) < minPlane {
			c.planes[last][1] += size
		} else {
			c.planes = append(c.planes, [2]int{c.size, c.size + size})
		}
		c.size += size
	}
	c.history = slices.Repeat([]uint8{oldest}, (c.size+7)&^7)
	return c
}

// State returns the context's memory, to save or to restore in place.
func (c *Context) State() []uint8 { return c.history }

// Advance moves the context past a vector.
func (c *Context) Advance(v *Vector) {
	const ones = 0x0101010101010101
	for h := c.history; len(h) >= 8; h = h[8:] { // age eight entries at a time, up to the oldest
		eight := binary.LittleEndian.Uint64(h)
		capped := (eight&(oldest*ones) + ones) >> 7 & ones
		binary.LittleEndian.PutUint64(h, eight+ones-capped)
	}
	for k, i := range v.Indices {
		c.history[i] = uint8(v.Values[k]>>31) & negative
	}
}

// direction returns the sign that an entry had last time.
func (c *Context) direction(i int32) int32 { return 1 - int32(c.history[i]&negative)>>6 }

// Encode appends the code of v. Call Advance next.
func (c *Context) Encode(dst []byte, v *Vector) []byte {
	v.symbols = slices.Grow(v.symbols[:0], c.size)[:c.size]
	clear(v.symbols)
	rest := newLargeEncoder()
	for k, i := range v.Indices {
		relative := v.Values[k] * c.direction(i)
		if v.symbols[i] = uint8(same - relative>>31); uint32(relative+1) > 2 {
			v.symbols[i] = large
			rest.putValue(relative)
		}
	}
	for _, p := range c.planes {
		dst, v.words = encodePlane(dst, v.words, v.symbols[p[0]:p[1]], c.history[p[0]:p[1]])
	}
	return append(dst, rest.finish()...)
}

// Decode reads a vector into v, and leaves the context as it was. Call Advance next.
func (c *Context) Decode(v *Vector, src []byte) (err error) {
	v.symbols = slices.Grow(v.symbols[:0], c.size)[:c.size]
	for _, p := range c.planes {
		if src, err = decodePlane(v.symbols[p[0]:p[1]], c.history[p[0]:p[1]], src); err != nil {
			return err
		}
	}
	indices, n := slices.Grow(v.Indices[:0], c.size)[:c.size], 0
	for i, s := range v.symbols {
		indices[n] = int32(i)
		n += int(s+symbols-1) / symbols
	}
	v.Indices, v.Values = indices[:n], slices.Grow(v.Values[:0], n)[:n]
	rest := newLargeDecoder(src)
	for k, i := range v.Indices {
		relative := 3 - 2*int32(v.symbols[i])
		if v.symbols[i] == large {
			relative = rest.getValue()
		}
		v.Values[k] = relative * c.direction(i)
	}
	if !rest.finished() {
		return errDamaged
	}
	return nil
}
