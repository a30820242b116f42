// Package deltacode entropy-codes a series of integer vectors that are mostly zero.
//
// Each entry is coded as "is it zero?", a sign and a magnitude, with adaptive chances.
// Those depend on the entry's past (its last sign, and how long ago that was), on the
// signs just coded beside and above it, and on how dense the vector is around it.
// Sender and receiver keep a [Context] each, which must see the same vectors.
package deltacode

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// MaxMagnitude bounds the entries.
const MaxMagnitude = 1<<magnitudeBits - 1

const (
	magnitudeBits = 15
	histories     = 16 // a sign bit over three bits of age
	oldest        = 7
	surroundings  = 81 // three signs for each of four neighbours
	densities     = 4
	kinds         = 2
	contexts      = kinds * densities * histories * surroundings
	// A context has three chances: not zero, negative, and more than 1.
	perContext = 3
)

// Plane is a run of the vector, such as one tensor.
type Plane struct {
	Size int
	// Line is the distance to the entry above, at least 2.
	Line int
	// Image is set where neighbours are weights of neighbouring pixels, and so alike.
	Image bool
}

// Vector lists the entries that are not zero, by rising index.
type Vector struct {
	Indices, Values []int32

	signs   []uint8 // 0, or 1 for positive and 2 for negative, after a margin of zeros
	chances []chance
}

// Context is what coding remembers.
type Context struct {
	planes  []Plane
	size    int
	margin  int
	history []uint8
	chances []chance
}

// NewContext returns the context of the first vector.
func NewContext(planes []Plane) *Context {
	c := &Context{planes: planes, chances: slices.Repeat([]chance{even}, perContext*contexts+2*magnitudeBits)}
	for _, p := range planes {
		c.size, c.margin = c.size+p.Size, max(c.margin, p.Line)
	}
	c.history = slices.Repeat([]uint8{oldest}, (c.size+7)&^7)
	return c
}

// State returns the context's memory, to save or to restore in place with encoding/binary.
func (c *Context) State() []any { return []any{c.history, c.chances} }

// begin readies v's scratch space. Chances adapt there, so a failed Decode leaves c as it was.
func (c *Context) begin(v *Vector) {
	v.chances = append(v.chances[:0], c.chances...)
	v.signs = slices.Grow(v.signs[:0], c.margin+c.size)[:c.margin+c.size]
	clear(v.signs)
}

// Advance moves the context past a vector that was just encoded or decoded with it.
func (c *Context) Advance(v *Vector) {
	copy(c.chances, v.chances)
	const ones = 0x0101010101010101
	for h := c.history; len(h) > 0; h = h[8:] { // age eight entries at a time, up to the oldest
		eight := binary.LittleEndian.Uint64(h)
		binary.LittleEndian.PutUint64(h, eight+ones&^(eight&(eight>>1)&(eight>>2)))
	}
	for k, i := range v.Indices {
		c.history[i] = uint8(uint32(v.Values[k]) >> 31 << 3)
	}
}

// cursor follows the entries just coded.
type cursor struct {
	base    int // of this kind of plane's contexts
	left    int // the last two signs, in base 3
	last    int
	density int // a running mean, up to 1024
}

var densityLevel = [33]uint8{0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3}

func newCursor(p Plane) cursor {
	if p.Image {
		return cursor{base: densities}
	}
	return cursor{}
}

// context returns where the next entry's chances are.
func (u *cursor) context(history, above, aboveRight uint8) int {
	level := u.base + int(densityLevel[u.density>>5])
	return perContext * ((level*histories+int(history%histories))*surroundings + u.left*9 + int(above*3+aboveRight))
}

func (u *cursor) pass(sign uint8) {
	u.left, u.last = 3*int(sign)+u.last, int(sign)
	u.density += int(sign+1)>>1<<5 - (u.density+31)>>5
}

// Encode appends the code of v. Call Advance next.
func (c *Context) Encode(dst []byte, v *Vector) []byte {
	c.begin(v)
	for k, i := range v.Indices {
		v.signs[c.margin+int(i)] = 1 + uint8(uint32(v.Values[k])>>31)
	}
	e, values, first := encoder{whole, dst}, v.Values, 0
	for _, p := range c.planes {
		u, signs, above := newCursor(p), v.signs[c.margin+first:][:p.Size], v.signs[c.margin+first-p.Line:][:p.Size+1]
		for i, history := range c.history[first:][:p.Size] {
			chances, sign := v.chances[u.context(history, above[i], above[i+1]):][:perContext], signs[i]
			if e.put(&chances[0], sign != 0); sign != 0 {
				magnitude := max(values[0], -values[0])
				e.put(&chances[1], sign == 2)
				if e.put(&chances[2], magnitude > 1); magnitude > 1 {
					e.putLarge(v.chances[perContext*contexts:], uint32(magnitude-1))
				}
				values = values[1:]
			}
			u.pass(sign)
		}
		first += p.Size
	}
	return e.finish()
}

// Decode reads a vector into v, and leaves the context as it was. Call Advance next.
func (c *Context) Decode(v *Vector, src []byte) error {
	c.begin(v)
	v.Indices, v.Values = v.Indices[:0], v.Values[:0]
	d, first := newDecoder(src), 0
	for _, p := range c.planes {
		u, signs, above := newCursor(p), v.signs[c.margin+first:][:p.Size], v.signs[c.margin+first-p.Line:][:p.Size+1]
		for i, history := range c.history[first:][:p.Size] {
			chances, sign := v.chances[u.context(history, above[i], above[i+1]):][:perContext], uint8(0)
			if d.get(&chances[0]) {
				value := int32(1)
				if sign = 1; d.get(&chances[1]) {
					sign, value = 2, -1
				}
				if d.get(&chances[2]) {
					value *= 1 + int32(d.getLarge(v.chances[perContext*contexts:]))
				}
				signs[i], v.Indices, v.Values = sign, append(v.Indices, int32(first+i)), append(v.Values, value)
			}
			u.pass(sign)
		}
		first += p.Size
	}
	if !d.finished() {
		return errors.New("its code is cut short or damaged")
	}
	return nil
}

// putLarge codes n ≥ 1 as its length in unary, and then its lower bits.
func (e *encoder) putLarge(chances []chance, n uint32) {
	lower := bits.Len32(n) - 1
	for i := range min(lower+1, magnitudeBits-1) {
		e.put(&chances[i], i < lower)
	}
	for i := lower - 1; i >= 0; i-- {
		e.put(&chances[magnitudeBits+i], n>>i&1 == 1)
	}
}

func (d *decoder) getLarge(chances []chance) uint32 {
	lower := 0
	for lower < magnitudeBits-1 && d.get(&chances[lower]) {
		lower++
	}
	n := uint32(1)
	for i := lower - 1; i >= 0; i-- {
		if n <<= 1; d.get(&chances[magnitudeBits+i]) {
			n++
		}
	}
	return n
}
