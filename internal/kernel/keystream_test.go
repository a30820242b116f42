package kernel

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"math/rand/v2"
	"testing"
)

func TestKeystreamIsAESInCounterMode(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for _, path := range Paths() {
		for _, blocks := range []int{1, 2, 40, 4200} { // the last carries into the counter's third byte
			var key [16]byte
			_, _ = random.Read(key[:])
			block, err := aes.NewCipher(key[:])
			if err != nil {
				t.Fatal(err)
			}
			size := blocks * KeystreamBlock
			want := make([]byte, size+1) // the last byte is a guard
			cipher.NewCTR(block, make([]byte, aes.BlockSize)).XORKeyStream(want, want[:size])
			want[size] = 7
			got := bytes.Repeat([]byte{7}, size+1)
			split := blocks / 3 * KeystreamBlock
			on(t, path, func() {
				s := NewKeystream(key)
				s.Fill(got[:split])
				s.Fill(got[split:size])
			})
			if !bytes.Equal(got, want) {
				t.Errorf("%s: %d blocks differ from crypto/cipher's", path, blocks)
			}
		}
	}
}
