package deltacode

import (
	"encoding/binary"
	"math/bits"
)

// Large entries are coded a bit at a time, by an arithmetic coder whose probabilities adapt. Encoder and
// decoder narrow the same interval by the same chances, so they stay in step without sending any.

const magnitudeBits = 15

// chance is the probability that a bit is 1, in 65536ths. It follows the bits coded with it.
type chance uint16

const (
	even    = 1 << 15
	certain = 1<<16 - 1
	// inertia sets how fast a chance adapts: by 1/2^inertia of the error.
	inertia = 5
)

// interval is the state of a binary arithmetic coder that needs no carries: leading
// bytes leave as soon as both ends agree on them.
type interval struct{ low, high uint32 }

var whole = interval{0, 1<<32 - 1}

// split returns the last value that stands for a 1.
func (v *interval) split(p chance) uint32 {
	return v.low + uint32(uint64(v.high-v.low)*uint64(p)>>16)
}

// narrow keeps the part that stands for a bit, and adapts the chance.
func (v *interval) narrow(p *chance, middle uint32, bit bool) {
	if bit {
		v.high = middle
		*p += (certain - *p) >> inertia
	} else {
		v.low = middle + 1
		*p -= *p >> inertia
	}
}

// settled reports whether both ends have the same leading byte.
func (v *interval) settled() bool { return (v.low ^ v.high) < 1<<24 }

// shift drops the leading byte.
func (v *interval) shift() {
	v.low <<= 8
	v.high = v.high<<8 | 0xff
}

// chances are those of a large entry's bits. Those are its sign, and then the Elias gamma code of its
// magnitude less 1: how many bits follow the leading one, in unary, and those lower bits.
type chances struct {
	sign          chance
	longer, lower [magnitudeBits]chance
}

func evenChances() (c chances) {
	c.sign = even
	for i := range magnitudeBits {
		c.longer[i] = even
		c.lower[i] = even
	}
	return c
}

// encoder writes the large entries of one vector.
type encoder struct {
	interval
	chances
	out []byte
}

func newLargeEncoder() encoder { return encoder{interval: whole, chances: evenChances()} }

// putValue codes a value whose magnitude is at least 2.
func (e *encoder) putValue(value int32) {
	e.put(&e.sign, value < 0)
	n := uint32(max(value, -value) - 1)
	lower := bits.Len32(n) - 1
	for i := range min(lower+1, magnitudeBits-1) { // the greatest length needs no end mark
		e.put(&e.longer[i], i < lower)
	}
	for i := lower - 1; i >= 0; i-- {
		e.put(&e.lower[i], (n>>i)&1 == 1)
	}
}

func (e *encoder) put(p *chance, bit bool) {
	e.narrow(p, e.split(*p), bit)
	for e.settled() {
		e.out = append(e.out, byte(e.low>>24))
		e.shift()
	}
}

// finish returns the code, which ends with the lowest value in the interval.
func (e *encoder) finish() []byte { return binary.BigEndian.AppendUint32(e.out, e.low) }

// decoder reads what an encoder wrote. Any input decodes to something, so ask finished at the end.
type decoder struct {
	interval
	chances
	value uint32 // the next four bytes, which lie in the interval
	in    []byte
	read  int // may pass the end of in
}

func newLargeDecoder(in []byte) decoder {
	d := decoder{interval: whole, chances: evenChances(), in: in}
	for range 4 {
		d.load()
	}
	return d
}

// load shifts the next byte into the value. Past the end of the input, that is zero.
func (d *decoder) load() {
	d.value <<= 8
	if d.read < len(d.in) {
		d.value |= uint32(d.in[d.read])
	}
	d.read++
}

func (d *decoder) get(p *chance) bool {
	middle := d.split(*p)
	bit := d.value <= middle
	d.narrow(p, middle, bit)
	for d.settled() {
		d.load()
		d.shift()
	}
	return bit
}

// finished reports whether the input was exactly what an encoder would have written.
func (d *decoder) finished() bool { return d.read == len(d.in) && d.value == d.low }

// getValue undoes putValue.
func (d *decoder) getValue() int32 {
	isNegative := d.get(&d.sign)
	lower := 0
	for lower < magnitudeBits-1 && d.get(&d.longer[lower]) {
		lower++
	}
	n := int32(1)
	for i := lower - 1; i >= 0; i-- {
		n <<= 1
		if d.get(&d.lower[i]) {
			n++
		}
	}
	if isNegative {
		return -n - 1
	}
	return n + 1
}
