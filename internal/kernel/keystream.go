package kernel

import (
	"crypto/aes"
	"crypto/cipher"
)

// KeystreamBlock is how many bytes a Keystream makes at a time.
const KeystreamBlock = 256

// Keystream is the key stream of AES-128 in counter mode, from the counter 0. Package crypto/cipher is its twin.
// That encrypts one block an instruction, and processors with VAES can do two.
type Keystream struct {
	twin cipher.Stream // nil if the assembly is used

	roundKeys [11][aes.BlockSize]byte
	counter   uint64
}

// NewKeystream starts the stream of a key.
func NewKeystream(key [16]byte) *Keystream {
	s := new(Keystream)
	if s.startAssembly(&key) {
		return s
	}
	block, err := aes.NewCipher(key[:])
	if err != nil {
		panic(err) // that is the size of a key
	}
	s.twin = cipher.NewCTR(block, make([]byte, aes.BlockSize))
	return s
}

// Fill overwrites dst with the next bytes. Its length is a multiple of KeystreamBlock.
func (s *Keystream) Fill(dst []byte) {
	if len(dst)%KeystreamBlock != 0 {
		panic("kernel: a key stream comes in whole blocks")
	}
	if s.twin != nil {
		clear(dst)
		s.twin.XORKeyStream(dst, dst)
	} else if len(dst) > 0 {
		s.fillAssembly(dst)
	}
}
