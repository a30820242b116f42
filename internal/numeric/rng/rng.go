// Package rng makes the random generators of a run. Each is keyed by what it is for,
// so there is no generator state to save, and no draw depends on the order of others.
package rng

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// New returns the generator for a seed, a purpose, and keys such as node and round.
// Changing a purpose's text changes the results of every run that uses it.
func New(seed int64, purpose string, keys ...int) *rand.Rand {
	key := binary.LittleEndian.AppendUint64(make([]byte, 0, 64), uint64(seed))
	key = append(key, purpose...)
	key = append(key, 0) // ends the text, so that no purpose runs on into another's keys
	for _, k := range keys {
		key = binary.LittleEndian.AppendUint64(key, uint64(k))
	}
	// Hashing makes the streams of neighbouring keys, such as one round and the next, unrelated.
	sum := sha256.Sum256(key)
	return rand.New(rand.NewPCG(binary.LittleEndian.Uint64(sum[:]), binary.LittleEndian.Uint64(sum[8:])))
}
