// Package deltacode entropy-codes a series of integer vectors that are mostly zero.
//
// Each entry is one of four symbols: zero, ±1 with the sign that the entry had last time, ±1
// with the other sign, or larger. Its context is how many vectors ago that last time was.
// Sender and receiver each keep a [Context], which must see the same vectors.
//
// A code is a table of each plane's frequencies, the final states of a [kernel.RANS] that has coded
// the symbols by those, that coder's words, and then the rare large entries in an adaptive binary code.
package deltacode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/sharing/internal/bitcode"
)

// MaxMagnitude bounds the entries.
const MaxMagnitude = bitcode.MaxCount

// minPlane is the fewest entries that are worth frequencies of their own.
const minPlane = 16 << 10

const stateSize = 4 // bytes

var errDamaged = errors.New("its code is cut short or damaged")

// Vector is a vector of whole numbers. Its memory is used again from one vector to the next.
type Vector struct {
	// Grades has one of package kernel's grades for each entry. There is room after it up to a multiple of eight.
	Grades []uint8
	// Large lists the entries whose grade is large, by rising index.
	Large []Entry
}

// Entry is a value of a vector, with its place.
type Entry struct{ Index, Value int32 }

// Resize makes room for so many grades, which are then to be set.
func (v *Vector) Resize(size int) {
	v.Grades = resized(v.Grades, padded(size))[:size]
	clear(v.Grades[size:padded(size)])
}

func (v *Vector) padded() []uint8 { return v.Grades[:padded(len(v.Grades))] }

// ListLarge fills Large from the grades. It asks value for each of those entries in turn.
func (v *Vector) ListLarge(value func(index int) int32) {
	v.Large = v.Large[:0]
	for i := 0; ; i++ {
		gap := bytes.IndexByte(v.Grades[i:], kernel.GradeLarge)
		if gap < 0 {
			return
		}
		i += gap
		v.Large = append(v.Large, Entry{int32(i), value(i)})
	}
}

// Room is scratch space for coding. Nothing in it lasts beyond a call.
type Room struct {
	symbols, contexts, words []uint8
	states                   [maxStates]uint32
}

func resized(b []uint8, size int) []uint8 { return slices.Grow(b[:0], size)[:size] }

// plane is a run of the vector whose entries share frequencies.
type plane struct{ from, to int }

func (p plane) of(all []uint8) []uint8 { return all[p.from:p.to] }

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
	c.history = slices.Repeat([]uint8{kernel.HistoryOldest}, padded(c.size))
	return c
}

// State returns the context's memory, to save or to restore in place.
func (c *Context) State() []uint8 { return c.history }

// Advance moves the context past a vector.
func (c *Context) Advance(v *Vector) {
	kernel.AdvanceHistories(c.history, v.padded())
	for _, e := range v.Large {
		c.history[e.Index] = freshHistory(e.Value)
	}
}

// prepare sets the room's contexts, and returns a coder whose words are in the room.
func (c *Context) prepare(room *Room) kernel.RANS {
	room.contexts = resized(room.contexts, c.size)
	kernel.Translate(room.contexts, c.history, &contextByAge)
	room.words = resized(room.words, kernel.RANSRoom(c.size))
	return kernel.RANS{Words: room.words}
}

// Encode appends the code of v. Call Advance next.
func (c *Context) Encode(dst []byte, v *Vector, room *Room) []byte {
	coder := c.prepare(room)
	room.symbols = resized(room.symbols, len(c.history))
	kernel.FlipSigns(room.symbols, v.padded(), c.history)
	start := len(dst)
	for _, p := range c.planes {
		dst = appendTable(dst, p.of(room.symbols), p.of(room.contexts))
	}
	tables := dst[start:]

	coder.At = len(coder.Words)
	coder.States = room.states[:statesFor(c.size, tables)]
	for k := range coder.States {
		coder.States[k] = kernel.RANSFloor
	}
	for k, p := range slices.Backward(c.planes) {
		shares := sharesOf(tables[k*tableSize:])
		coder.Encode(p.of(room.symbols), p.of(room.contexts), &shares)
	}
	for _, state := range coder.States {
		dst = binary.LittleEndian.AppendUint32(dst, state)
	}
	dst = append(dst, coder.Words[coder.At:]...)

	var larger largeCode
	encoder := bitcode.NewEncoder(dst)
	for _, e := range v.Large {
		larger.put(&encoder, e.Value*signIn(c.history[e.Index]))
	}
	return encoder.Finish()
}

// Decode reads a vector into v, and leaves the context as it was. Call Advance next.
func (c *Context) Decode(v *Vector, src []byte, room *Room) error {
	v.Resize(c.size)
	rest, err := c.decodeSymbols(v.Grades, src, room)
	if err != nil {
		return err
	}
	kernel.FlipSigns(v.padded(), v.padded(), c.history)
	var larger largeCode
	decoder := bitcode.NewDecoder(rest)
	v.ListLarge(func(i int) int32 { return larger.get(&decoder) * signIn(c.history[i]) })
	if !decoder.Finished() {
		return errDamaged
	}
	return nil
}

// decodeSymbols fills dst, and returns the rest of src.
func (c *Context) decodeSymbols(dst []uint8, src []byte, room *Room) ([]byte, error) {
	if len(src) < len(c.planes)*tableSize {
		return nil, errDamaged
	}
	tables, src := src[:len(c.planes)*tableSize], src[len(c.planes)*tableSize:]
	coder := c.prepare(room)
	coder.States = room.states[:statesFor(c.size, tables)]
	if len(src) < len(coder.States)*stateSize {
		return nil, errDamaged
	}
	for k := range coder.States {
		state := binary.LittleEndian.Uint32(src)
		if state < kernel.RANSFloor || state >= kernel.RANSCeiling {
			return nil, errDamaged
		}
		coder.States[k] = state
		src = src[stateSize:]
	}
	// The coder does not look for the end of its words. If it passes that, it reads stale ones, and the code is refused.
	copy(coder.Words, src)
	for k, p := range c.planes {
		shares := sharesOf(tables[k*tableSize:])
		coder.Decode(p.of(dst), p.of(room.contexts), &shares)
	}
	notWhereItBegan := func(state uint32) bool { return state != kernel.RANSFloor }
	if coder.At > len(src) || slices.ContainsFunc(coder.States, notWhereItBegan) {
		return nil, errDamaged
	}
	return src[coder.At:], nil
}
