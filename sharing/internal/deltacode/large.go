package deltacode

import "math/bits"

const magnitudeBits = 15

// chance is the probability that a bit is 1, in 65536ths. It follows the bits coded with it.
type chance uint16

const (
	even = 1 << 15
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
		*p += ^*p >> inertia
	} else {
		v.low = middle + 1
		*p -= *p >> inertia
	}
}

func (v *interval) settled() bool { return v.low^v.high < 1<<24 }

func (v *interval) shift() { v.low, v.high = v.low<<8, v.high<<8|0xff }

// chances are those of a large entry's bits: its sign, the length of its magnitude in unary, and the lower bits of that.
type chances struct {
	sign          chance
	longer, lower [magnitudeBits]chance
}

func evenChances() (c chances) {
	c.sign = even
	for i := range magnitudeBits {
		c.longer[i], c.lower[i] = even, even
	}
	return c
}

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
	for i := range min(lower+1, magnitudeBits-1) {
		e.put(&e.longer[i], i < lower)
	}
	for i := lower - 1; i >= 0; i-- {
		e.put(&e.lower[i], n>>i&1 == 1)
	}
}

func (e *encoder) put(p *chance, bit bool) {
	for e.narrow(p, e.split(*p), bit); e.settled(); e.shift() {
		e.out = append(e.out, byte(e.low>>24))
	}
}

func (e *encoder) finish() []byte {
	return append(e.out, byte(e.low>>24), byte(e.low>>16), byte(e.low>>8), byte(e.low))
}

type decoder struct {
	interval
	chances
	value uint32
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

func (d *decoder) load() {
	if d.value <<= 8; d.read < len(d.in) {
		d.value |= uint32(d.in[d.read])
	}
	d.read++
}

func (d *decoder) get(p *chance) bool {
	middle := d.split(*p)
	bit := d.value <= middle
	for d.narrow(p, middle, bit); d.settled(); d.shift() {
		d.load()
	}
	return bit
}

// finished reports whether the input was exactly what an encoder would have written.
func (d *decoder) finished() bool { return d.read == len(d.in) && d.value == d.low }

func (d *decoder) getValue() int32 {
	isNegative, lower, n := d.get(&d.sign), 0, int32(1)
	for lower < magnitudeBits-1 && d.get(&d.longer[lower]) {
		lower++
	}
	for i := lower - 1; i >= 0; i-- {
		if n <<= 1; d.get(&d.lower[i]) {
			n++
		}
	}
	if isNegative {
		return -n - 1
	}
	return n + 1
}
