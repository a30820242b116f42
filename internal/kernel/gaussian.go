package kernel

import (
	"encoding/binary"
	"math"
)

// GaussianBlock is how many values AddGaussian makes at a time, from four random bytes for each.
const GaussianBlock = 8 * lanes

// AddGaussian adds normal noise of a deviation to dst, whose length is a multiple of GaussianBlock. It may overwrite random.
//
// It is the Box–Muller transform, which has no branch and no rejection. A block's words i and i+32 give a
// radius and an angle, and these give its values i and i+32. The radius has 39 random bits, and so reaches 7.4 deviations.
func AddGaussian(dst []float32, random []byte, deviation float32) {
	random = random[:4*len(dst)]
	if len(dst)%GaussianBlock != 0 {
		panic("kernel: Gaussian noise comes in whole blocks")
	}
	if vectorized(len(dst)) > 0 && addGaussianAssembly(dst, random, deviation) {
		return
	}
	const half = GaussianBlock / 2
	for block := 0; block < len(dst); block += GaussianBlock {
		for i := block; i < block+half; i++ {
			a := binary.LittleEndian.Uint32(random[4*i:])
			b := binary.LittleEndian.Uint32(random[4*(i+half):])
			radius := gaussianRadius(a, b) * deviation
			// The angle covers half of the circle, and the radius's sign chooses the half.
			radius = math.Float32frombits(math.Float32bits(radius) ^ a<<31)
			angle := float32((float32(int32(b)>>8) + 0.5) * (math.Pi / (1 << 24)))
			square := angle * angle
			dst[i] += float32(radius * polynomial(cosineSeries[:], square))
			dst[i+half] += float32(radius * float32(polynomial(sineSeries[:], square)*angle))
		}
	}
}

// Polynomials in x², from the highest power down. They are minimax fits over the ranges that are used here,
// and put an error of under 2⁻²² of its radius in a value. asmgen has the same numbers.
var (
	cosineSeries = [...]float32{2.31943553e-05, -0.00138559259, 0.0416639893, -0.499999323, 1}
	sineSeries   = [...]float32{2.60005218e-06, -0.00019806614, 0.00833301728, -0.166666571, 1} // of sin(x)/x
	logSeries    = [...]float32{-0.824059572, -1.33311197, -4}                                  // of −4·atanh(x)/x
)

// rootHalf is the bits of √½.
const rootHalf = 0x3f3504f3

// gaussianRadius returns √(−2·ln u), for the u in (0, 1] that a's top 31 bits and b's low 8 give.
func gaussianRadius(a, b uint32) float32 {
	fraction := float32((float32(b&0xff) + 0.5) * (1. / 256))
	scaled := float32(int32(a>>1)) + fraction // u·2³¹
	// With u = m·2^exponent and m between √½ and √2, ln m = 2·atanh((m − 1)/(m + 1)) has a short series.
	shifted := int32(math.Float32bits(scaled)) - rootHalf
	exponent := float32(shifted>>23 - 31)
	m := math.Float32frombits(uint32(shifted&(1<<23-1) + rootHalf))
	x := (m - 1) / (m + 1)
	square := float32(polynomial(logSeries[:], x*x)*x) + float32(exponent*(-2*math.Ln2))
	return float32(math.Sqrt(float64(square)))
}

// polynomial is Horner's rule.
func polynomial(coefficients []float32, x float32) float32 {
	sum := coefficients[0]
	for _, c := range coefficients[1:] {
		sum = float32(sum*x) + c
	}
	return sum
}
