package secagg

import (
	"encoding/binary"
	"math"
	"math/big"
)

// MaxClients is the most whose sum is sure not to overflow.
const MaxClients = 1 << 17

// Range is the largest magnitude of a value that words stand for.
//
// Each client multiplies its values by its share of the total weight, so the sum is a weighted mean,
// and lies in the range however many clients there are and however unequal their weights.
type Range float64

// Step returns what one unit of a word stands for. It leaves room for every client to round away from zero.
func (r Range) Step() float64 { return float64(r) / (1<<31 - MaxClients) }

// Outside returns the index of the first value that is not in the range, or −1.
func (r Range) Outside(values []float32) int {
	for i, v := range values {
		if !(math.Abs(float64(v)) <= float64(r)) {
			return i
		}
	}
	return -1
}

// Encode returns share·values as words. The values must be in the range, and all clients' shares add up to at most 1.
func (r Range) Encode(values []float32, share float64) []uint32 {
	words := make([]uint32, len(values))
	scale := share / r.Step()
	for i, v := range values {
		words[i] = uint32(int32(math.RoundToEven(float64(v) * scale)))
	}
	return words
}

// Decode sets dst to the weighted mean of some clients' values, from the sum of their words and that of their shares.
func (r Range) Decode(dst []float32, sum []uint32, shares float64) {
	scale := r.Step() / shares
	for i, word := range sum {
		dst[i] = float32(float64(int32(word)) * scale)
	}
}

// A Wide stands for a number in two's complement, with so many bits after the point.
const fractionBits = 64

// MaxWide is the largest magnitude for which MaxClients numbers add up within 255 bits.
const MaxWide = 0x1p173

var wideModulus = new(big.Int).Lsh(big.NewInt(1), 8*wideSize)

// WideOf returns x in fixed point. It reports false if x is beyond MaxWide, or no number.
func WideOf(x float64) (w Wide, fits bool) {
	if !(math.Abs(x) <= MaxWide) {
		return w, false
	}
	whole, _ := big.NewFloat(math.Ldexp(x, fractionBits)).Int(nil)
	encoded := whole.Mod(whole, wideModulus).FillBytes(make([]byte, wideSize))
	for i := range w {
		w[i] = binary.BigEndian.Uint64(encoded[wideSize-8*(i+1):])
	}
	return w, true
}

// Float is the inverse of WideOf.
func (w Wide) Float() float64 {
	encoded := make([]byte, wideSize)
	for i, part := range w {
		binary.BigEndian.PutUint64(encoded[wideSize-8*(i+1):], part)
	}
	whole := new(big.Int).SetBytes(encoded)
	if whole.Bit(8*wideSize-1) == 1 {
		whole.Sub(whole, wideModulus)
	}
	x, _ := whole.Float64()
	return math.Ldexp(x, -fractionBits)
}
