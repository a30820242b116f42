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

	"github.com/starling-learn/starling/internal/numeric/branchless"
	"github.com/starling-learn/starling/sharing/internal/bitcode"
)

// MaxMagnitude bounds the entries.
const MaxMagnitude = bitcode.MaxCount

// The symbols, and their number.
const (
	zero = iota
	same
	opposite
	large
	symbols
)

// isNotZero returns 1 if s is not the symbol zero, and 0 if it is, without a branch.
func isNotZero(s uint8) int { return int(s+symbols-1) / symbols }

// unitSymbol returns same for 1, and opposite for −1.
func unitSymbol(relative int32) uint8 { return uint8(same + branchless.IsNegative(relative)) }

// unitValue undoes unitSymbol.
func unitValue(s uint8) int32 { return 1 - 2*(int32(s)-same) }

// An entry's history is one byte: the sign of its last value that was not zero, and the age of that.
const (
	negative = 0x80
	oldest   = 0x7f
)

// freshHistory returns the history of an entry that has just had a value: its sign, and the age 0.
func freshHistory(value int32) uint8 { return uint8(branchless.IsNegative(value)) * negative }

// signIn returns −1 if a history is marked negative, and 1 if not.
func signIn(history uint8) int32 { return branchless.Sign(int32(int8(history))) }

// ageEight adds 1 to the age in each of eight histories, unless it is the oldest. Only that age carries
// into the top bit of its byte when 1 is added, which picks out the bytes to leave as they are.
func ageEight(histories uint64) uint64 {
	const ones = 0x0101010101010101
	ages := histories & (oldest * ones)
	areOldest := ((ages + ones) >> 7) & ones
	return histories + ones - areOldest
}

// contextOf bins a history by age, finely where it is young.
var contextOf = func() (bins [256]uint8) {
	starts := [contexts]int{0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 23, 32, 48, 80, oldest}
	for history := range bins {
		next, _ := slices.BinarySearch(starts[:], (history&oldest)+1)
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

	// Scratch space for coding.
	symbols []uint8
	words   []uint32
}

// plane is a run of the vector whose entries share frequencies.
type plane struct{ from, to int }

// Context is what coding remembers. It follows from the vectors alone, so it is never sent.
type Context struct {
	planes  []plane
	size    int
	history []uint8 // by entry, padded to a multiple of eight
}

// NewContext returns the context of the first vector, which is made of parts of the given sizes, such as tensors.
// Each part is a plane, except that a small one is joined to its neighbour.
func NewContext(parts []int) *Context {
	c := new(Context)
	for _, size := range parts {
		last := len(c.planes) - 1
		if last >= 0 && min(size, c.planes[last].to-c.planes[last].from) < minPlane {
			c.planes[last].to += size
		} else {
			c.planes = append(c.planes, plane{c.size, c.size + size})
		}
		c.size += size
	}
	c.history = slices.Repeat([]uint8{oldest}, (c.size+7)/8*8)
	return c
}

// State returns the context's memory, to save or to restore in place.
func (c *Context) State() []uint8 { return c.history }

// Advance moves the context past a vector.
func (c *Context) Advance(v *Vector) {
	for h := c.history; len(h) >= 8; h = h[8:] {
		binary.LittleEndian.PutUint64(h, ageEight(binary.LittleEndian.Uint64(h)))
	}
	for k, i := range v.Indices {
		c.history[i] = freshHistory(v.Values[k])
	}
}

// Encode appends the code of v. Call Advance next.
func (c *Context) Encode(dst []byte, v *Vector) []byte {
	v.symbols = slices.Grow(v.symbols[:0], c.size)[:c.size]
	clear(v.symbols)
	var larger largeCode
	encoder := bitcode.NewEncoder(nil)
	for k, i := range v.Indices {
		relative := v.Values[k] * signIn(c.history[i])
		v.symbols[i] = unitSymbol(relative)
		if relative < -1 || relative > 1 {
			v.symbols[i] = large
			larger.put(&encoder, relative)
		}
	}
	for _, p := range c.planes {
		dst, v.words = encodePlane(dst, v.words, v.symbols[p.from:p.to], c.history[p.from:p.to])
	}
	return append(dst, encoder.Finish()...)
}

// Decode reads a vector into v, and leaves the context as it was. Call Advance next.
func (c *Context) Decode(v *Vector, src []byte) error {
	v.symbols = slices.Grow(v.symbols[:0], c.size)[:c.size]
	for _, p := range c.planes {
		rest, err := decodePlane(v.symbols[p.from:p.to], c.history[p.from:p.to], src)
		if err != nil {
			return err
		}
		src = rest
	}
	indices := slices.Grow(v.Indices[:0], c.size)[:c.size]
	n := 0
	for i, s := range v.symbols {
		indices[n] = int32(i)
		n += isNotZero(s)
	}
	v.Indices = indices[:n]
	v.Values = slices.Grow(v.Values[:0], n)[:n]
	var larger largeCode
	decoder := bitcode.NewDecoder(src)
	for k, i := range v.Indices {
		relative := unitValue(v.symbols[i])
		if v.symbols[i] == large {
			relative = larger.get(&decoder)
		}
		v.Values[k] = relative * signIn(c.history[i])
	}
	if !decoder.Finished() {
		return errDamaged
	}
	return nil
}
