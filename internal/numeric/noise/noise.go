// Package noise is the random numbers of differential privacy. Unlike package rng's,
// they come from a secret, and what they have shown says nothing of the rest.
package noise

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/starling-learn/starling/internal/kernel"
)

// Secret is what all of a node's streams follow from.
type Secret [32]byte

// chunk is how many values are made at a time. Their bytes stay in the first-level cache.
const chunk = 1024

var zeros [4 * chunk]byte

// Stream is AES-128 in counter mode. It serves one goroutine.
type Stream struct {
	// Rand draws from the stream too.
	*rand.Rand
	cipher  cipher.Stream
	scratch *[4 * chunk]byte // by itself, it is aligned with the vectors
	words   [256]byte
	unused  []byte // of words
}

// Stream returns the stream of a purpose and a round. No two of those are related.
func (s *Secret) Stream(purpose string, round int) *Stream {
	mac := hmac.New(sha256.New, s[:])
	mac.Write(binary.LittleEndian.AppendUint64(nil, uint64(round)))
	mac.Write([]byte(purpose))
	block, err := aes.NewCipher(mac.Sum(nil)[:16])
	if err != nil {
		panic(err) // that is the size of a key
	}
	counter := zeros[:aes.BlockSize] // each key is used for one stream only
	stream := &Stream{cipher: cipher.NewCTR(block, counter), scratch: new([4 * chunk]byte)}
	stream.Rand = rand.New(stream)
	return stream
}

// Uint64 implements rand.Source.
func (s *Stream) Uint64() uint64 {
	if len(s.unused) == 0 {
		s.unused = s.fill(s.words[:])
	}
	word := binary.LittleEndian.Uint64(s.unused)
	s.unused = s.unused[8:]
	return word
}

func (s *Stream) fill(dst []byte) []byte {
	s.cipher.XORKeyStream(dst, zeros[:len(dst)])
	return dst
}

// Add adds Gaussian noise of a deviation to every value.
func (s *Stream) Add(x []float32, deviation float32) {
	for len(x) >= kernel.GaussianBlock {
		n := min(chunk, len(x)-len(x)%kernel.GaussianBlock)
		kernel.AddGaussian(x[:n], s.fill(s.scratch[:4*n]), deviation)
		x = x[n:]
	}
	if len(x) > 0 {
		var block [kernel.GaussianBlock]float32
		copy(block[:], x)
		s.Add(block[:], deviation)
		copy(x, block[:])
	}
}

// Sample appends to dst each of the items with a chance, independently. That is Poisson sampling.
// It draws the gaps between those that it takes, so its time does not grow with the rest.
func (s *Stream) Sample(dst, items []int, chance float64) []int {
	if chance >= 1 {
		return append(dst, items...)
	}
	logMiss := math.Log1p(-chance)
	for {
		gap := math.Log1p(-s.Float64()) / logMiss
		if gap >= float64(len(items)) {
			return dst
		}
		dst = append(dst, items[int(gap)])
		items = items[int(gap)+1:]
	}
}
