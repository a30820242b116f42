//go:build !purego

package kernel

import (
	"crypto/aes"

	"github.com/klauspost/cpuid/v2"
)

// startAssembly prepares for fillAssembly, and reports whether that can be used.
// Package x/sys/cpu knows of VAES only where there is AVX-512 as well.
func (s *Keystream) startAssembly(key *[16]byte) bool {
	if active == Portable || !cpuid.CPU.Supports(cpuid.AESNI, cpuid.VAES) {
		return false
	}
	expandKeySIMD(&s.roundKeys[0][0], &key[0])
	return true
}

func (s *Keystream) fillAssembly(dst []byte) {
	keystreamSIMD(&dst[0], &s.roundKeys[0][0], s.counter, len(dst))
	s.counter += uint64(len(dst) / aes.BlockSize)
}
