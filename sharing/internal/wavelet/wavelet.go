// Package wavelet is the multilevel discrete wavelet transform of a vector, as
// PyWavelets' wavedec and waverec compute it in the mode "symmetric".
package wavelet

import (
	"fmt"
	"slices"

	"github.com/starling-learn/starling/internal/text/suggest"
)

// MaxLevel is enough to reduce the largest model to one coefficient.
const MaxLevel = 30

// lowPass holds each wavelet's decomposition filter.
var lowPass = map[string][]float32{
	"haar": {0.7071067811865476, 0.7071067811865476},
	"db2":  {-0.12940952255126037, 0.2241438680420134, 0.8365163037378079, 0.48296291314453416},
	"db4": {
		-0.010597401785069032, 0.0328830116668852, 0.030841381835560764, -0.18703481171909309,
		-0.027983769416859854, 0.6308807679298589, 0.7148465705529157, 0.2303778133088965,
	},
	"sym2": {-0.12940952255092145, 0.22414386804185735, 0.836516303737469, 0.48296291314469025},
	"sym4": {
		-0.07576571478927333, -0.02963552764599851, 0.49761866763201545, 0.8037387518059161,
		0.29785779560527736, -0.09921954357684722, -0.012603967262037833, 0.0322231006040427,
	},
}

// Names lists the wavelets, from the simplest on.
func Names() []string { return []string{"haar", "db2", "db4", "sym2", "sym4"} }

// Transform maps vectors of one length to coefficients, laid out as the approximation and
// then the details from coarsest to finest. It is immutable. At level 0 it is the identity.
type Transform struct {
	low, high []float32
	lengths   []int // of the signal, and of each level's bands
}

// New returns the transform of vectors of the given length.
func New(name string, level, length int) (*Transform, error) {
	low, ok := lowPass[name]
	if !ok {
		return nil, suggest.Unknown("wavelet", name, Names())
	}
	if level < 0 || level > MaxLevel {
		return nil, fmt.Errorf("a wavelet level of %d is out of range: at most %d", level, MaxLevel)
	}
	t := &Transform{low: low, high: make([]float32, len(low)), lengths: []int{length}}
	// The high-pass filter is the quadrature mirror of the low: reversed, with every other sign changed.
	for j := range low {
		t.high[j] = low[len(low)-1-j]
		if j%2 == 0 {
			t.high[j] = -t.high[j]
		}
	}
	for range level {
		length = (length + len(low) - 1) / 2
		t.lengths = append(t.lengths, length)
	}
	return t, nil
}

// Bands returns the sizes of the bands, in order.
func (t *Transform) Bands() []int {
	bands := slices.Clone(t.lengths[1:])
	bands = append(bands, t.lengths[len(t.lengths)-1])
	slices.Reverse(bands)
	return bands
}

// Len returns the number of coefficients, which can exceed the vector's length.
func (t *Transform) Len() int {
	n := t.lengths[len(t.lengths)-1]
	for _, length := range t.lengths[1:] {
		n += length
	}
	return n
}

// ScratchLen returns the length of the scratch space that Forward and Inverse need.
func (t *Transform) ScratchLen() int {
	if len(t.lengths) == 1 {
		return 0
	}
	return 2 * slices.Max(t.lengths[1:])
}

// approximation returns the room for a level's approximation. Levels take turns with the halves of scratch.
func (t *Transform) approximation(scratch []float32, level int) []float32 {
	start := (level % 2) * (len(scratch) / 2)
	return scratch[start : start+t.lengths[level]]
}

// Forward writes the coefficients of x to c. Each level splits the last one's approximation into a
// coarser one and its details, so c fills from the back.
func (t *Transform) Forward(c, x, scratch []float32) {
	end := t.Len()
	for level := 1; level < len(t.lengths); level++ {
		approximation := t.approximation(scratch, level)
		end -= len(approximation)
		t.split(approximation, c[end:][:len(approximation)], x)
		x = approximation
	}
	copy(c[:end], x)
}

// Inverse writes to x the vector that the coefficients c stand for.
func (t *Transform) Inverse(x, c, scratch []float32) {
	level := len(t.lengths) - 1
	approximation := c[:t.lengths[level]]
	details := c[t.lengths[level]:]
	if level == 0 {
		copy(x, c)
	}
	for ; level > 0; level-- {
		finer := x
		if level > 1 {
			finer = t.approximation(scratch, level-1)
		}
		t.join(finer, approximation, details[:len(approximation)])
		details = details[len(approximation):]
		approximation = finer
	}
}
