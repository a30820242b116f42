// Package bitcode is a binary arithmetic coder whose probabilities adapt. Encoder and decoder narrow the
// same interval by the same chances, so they stay in step without sending any.
package bitcode

import (
	"encoding/binary"
	"math/bits"
)

// Chance is the probability that a bit is 1. It follows the bits coded with it, and its zero value is even.
type Chance int16 // in 65536ths, less a half

const (
	even    = 1 << 15
	certain = 1<<16 - 1
	// inertia sets how fast a chance adapts: by 1/2^inertia of the error.
	inertia = 5
)

// interval is the state of a coder that needs no carries: leading bytes leave as soon as both ends agree on them.
type interval struct{ low, high uint32 }

var whole = interval{0, 1<<32 - 1}

// split returns the last value that stands for a 1.
func (v *interval) split(p Chance) uint32 {
	return v.low + uint32(uint64(v.high-v.low)*uint64(int32(p)+even)>>16)
}

// narrow keeps the part that stands for a bit, and adapts the chance.
func (v *interval) narrow(p *Chance, middle uint32, bit bool) {
	ofOne := int32(*p) + even
	if bit {
		v.high = middle
		*p += Chance((certain - ofOne) >> inertia)
	} else {
		v.low = middle + 1
		*p -= Chance(ofOne >> inertia)
	}
}

// settled reports whether both ends have the same leading byte.
func (v *interval) settled() bool { return (v.low ^ v.high) < 1<<24 }

// shift drops the leading byte.
func (v *interval) shift() {
	v.low <<= 8
	v.high = v.high<<8 | 0xff
}

const countBits = 15

// MaxCount is the largest number that PutCount takes.
const MaxCount = 1<<countBits - 1

// Counts holds the chances of a number's Elias gamma code: how many bits follow the leading one, in unary,
// and those lower bits.
type Counts struct{ longer, lower [countBits]Chance }

// Encoder writes bits.
type Encoder struct {
	interval
	out []byte
}

// NewEncoder returns an encoder that appends to dst.
func NewEncoder(dst []byte) Encoder { return Encoder{interval: whole, out: dst} }

// Put codes a bit.
func (e *Encoder) Put(p *Chance, bit bool) {
	e.narrow(p, e.split(*p), bit)
	for e.settled() {
		e.out = append(e.out, byte(e.low>>24))
		e.shift()
	}
}

// PutCount codes a number from 1 to MaxCount.
func (e *Encoder) PutCount(c *Counts, n int32) {
	lower := bits.Len32(uint32(n)) - 1
	for i := range min(lower+1, countBits-1) { // the greatest length needs no end mark
		e.Put(&c.longer[i], i < lower)
	}
	for i := lower - 1; i >= 0; i-- {
		e.Put(&c.lower[i], (n>>i)&1 == 1)
	}
}

// Finish returns dst with the code, which ends with the lowest value in the interval.
func (e *Encoder) Finish() []byte { return binary.BigEndian.AppendUint32(e.out, e.low) }

// Decoder reads what an Encoder wrote. Any input decodes to something, so ask Finished at the end.
type Decoder struct {
	interval
	value uint32 // the next four bytes, which lie in the interval
	in    []byte
	read  int // may pass the end of in
}

// NewDecoder returns a decoder of a code.
func NewDecoder(in []byte) Decoder {
	d := Decoder{interval: whole, in: in}
	for range 4 {
		d.load()
	}
	return d
}

// load shifts the next byte into the value. Past the end of the input, that is zero.
func (d *Decoder) load() {
	d.value <<= 8
	if d.read < len(d.in) {
		d.value |= uint32(d.in[d.read])
	}
	d.read++
}

// Get undoes Put.
func (d *Decoder) Get(p *Chance) bool {
	middle := d.split(*p)
	bit := d.value <= middle
	d.narrow(p, middle, bit)
	for d.settled() {
		d.load()
		d.shift()
	}
	return bit
}

// GetCount undoes PutCount.
func (d *Decoder) GetCount(c *Counts) int32 {
	lower := 0
	for lower < countBits-1 && d.Get(&c.longer[lower]) {
		lower++
	}
	n := int32(1)
	for i := lower - 1; i >= 0; i-- {
		n <<= 1
		if d.Get(&c.lower[i]) {
			n++
		}
	}
	return n
}

// Finished reports whether the input was exactly what an encoder would have written.
func (d *Decoder) Finished() bool { return d.read == len(d.in) && d.value == d.low }
