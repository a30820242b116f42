package kernel_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/numeric/golden"
)

func TestGaussianNoiseIsBoxMullerWithTheSameBitsOnEveryPath(t *testing.T) {
	const size, half, deviation = 4096, kernel.GaussianBlock / 2, 1.5
	random := make([]byte, 4*size)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(random)
	// The first two blocks have the largest radius and the smallest.
	copy(random, make([]byte, 4*kernel.GaussianBlock))
	copy(random[4*kernel.GaussianBlock:], slices.Repeat([]byte{0xff}, 4*kernel.GaussianBlock))
	var first []float32
	golden.OnEveryPath(t, func(t *testing.T) {
		got := slices.Repeat([]float32{1}, size+1)
		kernel.AddGaussian(got[:size], slices.Clone(random), deviation)
		if first == nil {
			first = got
		}
		if !slices.Equal(got, first) || got[size] != 1 {
			t.Error("the paths differ, or one writes past the end")
		}
	})
	for i := range size {
		if i%kernel.GaussianBlock >= half {
			continue
		}
		a := binary.LittleEndian.Uint32(random[4*i:])
		b := binary.LittleEndian.Uint32(random[4*(i+half):])
		u := (float64(a>>1) + (float64(b&0xff)+0.5)/256) / (1 << 31)
		radius := deviation * math.Sqrt(-2*math.Log(u))
		sin, cos := math.Sincos(math.Pi * ((float64(int32(b)>>8)+0.5)/(1<<24) + float64(a&1)))
		miss := math.Hypot(float64(first[i])-1-radius*cos, float64(first[i+half])-1-radius*sin)
		if !(miss < 1e-5) {
			t.Fatalf("pair %d is off by %g at the radius %g", i, miss, radius)
		}
	}
}
