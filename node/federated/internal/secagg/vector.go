package secagg

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"math/bits"
	"slices"
)

// Vector is what is summed: many numbers modulo 2³², and a few modulo 2²⁵⁶.
type Vector struct {
	Words []uint32
	Wides []Wide
}

// Wide is a number of 256 bits, lowest part first.
type Wide [4]uint64

const wideSize = 32

// add adds or subtracts the little-endian number at the start of src.
func (w *Wide) add(src []byte, subtract bool) {
	step := bits.Add64
	if subtract {
		step = bits.Sub64
	}
	var carry uint64
	for i := range w {
		w[i], carry = step(w[i], binary.LittleEndian.Uint64(src[8*i:]), carry)
	}
}

func (v Vector) size() int { return wideSize*len(v.Wides) + 4*len(v.Words) }

// appendTo encodes the wide numbers and then the words.
func (v Vector) appendTo(dst []byte) []byte {
	dst = slices.Grow(dst, v.size())
	for _, wide := range v.Wides {
		for _, part := range wide {
			dst = binary.LittleEndian.AppendUint64(dst, part)
		}
	}
	for _, word := range v.Words {
		dst = binary.LittleEndian.AppendUint32(dst, word)
	}
	return dst
}

// add adds an encoded vector of the same shape.
func (v Vector) add(src []byte) {
	for i := range v.Wides {
		v.Wides[i].add(src[wideSize*i:], false)
	}
	addWords(v.Words, src[wideSize*len(v.Wides):])
}

// mask is the vector that AES-256 in counter mode gives for a key. No key is used for anything else.
type mask struct {
	key      []byte
	subtract bool
}

// chunk is how many words are masked at a time, so that they stay in the cache while all masks pass over them.
const chunk = 2048

var zeros [4 * chunk]byte

// apply adds or subtracts each mask.
func (v Vector) apply(masks []mask) {
	streams := make([]cipher.Stream, len(masks))
	pad := make([]byte, len(zeros))
	for i, m := range masks {
		block, _ := aes.NewCipher(m.key) // the length is right
		streams[i] = cipher.NewCTR(block, zeros[:aes.BlockSize])
		for j := range v.Wides {
			streams[i].XORKeyStream(pad, zeros[:wideSize])
			v.Wides[j].add(pad, m.subtract)
		}
	}
	for words := range slices.Chunk(v.Words, chunk) {
		for i, stream := range streams {
			stream.XORKeyStream(pad, zeros[:4*len(words)])
			if masks[i].subtract {
				subtractWords(words, pad)
			} else {
				addWords(words, pad)
			}
		}
	}
}

// addWords is dst[i] += the i-th little-endian word of src. Four at a time need only one check of the bounds.
func addWords(dst []uint32, src []byte) {
	i := 0
	for ; i+4 <= len(dst); i += 4 {
		d, s := (*[4]uint32)(dst[i:i+4]), (*[16]byte)(src[4*i:4*i+16])
		d[0] += binary.LittleEndian.Uint32(s[0:])
		d[1] += binary.LittleEndian.Uint32(s[4:])
		d[2] += binary.LittleEndian.Uint32(s[8:])
		d[3] += binary.LittleEndian.Uint32(s[12:])
	}
	for ; i < len(dst); i++ {
		dst[i] += binary.LittleEndian.Uint32(src[4*i:])
	}
}

// subtractWords is addWords with the other sign.
func subtractWords(dst []uint32, src []byte) {
	i := 0
	for ; i+4 <= len(dst); i += 4 {
		d, s := (*[4]uint32)(dst[i:i+4]), (*[16]byte)(src[4*i:4*i+16])
		d[0] -= binary.LittleEndian.Uint32(s[0:])
		d[1] -= binary.LittleEndian.Uint32(s[4:])
		d[2] -= binary.LittleEndian.Uint32(s[8:])
		d[3] -= binary.LittleEndian.Uint32(s[12:])
	}
	for ; i < len(dst); i++ {
		dst[i] -= binary.LittleEndian.Uint32(src[4*i:])
	}
}
