package secagg

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/ecdh"
	"crypto/ed25519"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"filippo.io/edwards25519"
)

// Numbers are little-endian. A list of ids is their count and then each, as 32 bits, rising.
//
//	Phase    The server sends                                       A client answers
//	keys     nothing of this package's                              version, sealing key, mask key, signature
//	shares   the members, each partner's keys, the caller's terms   a box for each partner
//	upload   the partners that sent shares, and a box from each     its masked vector
//	reveal   the members whose uploads have arrived                 a share for itself and each of those partners
//
// Partners go in id order. A box is a share of the mask key and one of the seed, sealed with AES-GCM.
const (
	publicSize = 2 * keySize
	keysSize   = 1 + publicSize + ed25519.SignatureSize // the signature is zeros if there is no Signer
	boxSize    = 2*scalarSize + 16
)

var errLength = errors.New("it has the wrong length")

// Traffic returns the bytes that one of so many members gets and sends in a round without dropouts,
// apart from its vector and the terms. No single message has more than the two together.
func Traffic(members int) (down, up int) {
	partners := Partners(members)
	down = 2*(4+4*members) + 4 + partners*(keysSize+4+boxSize)
	up = keysSize + partners*boxSize + wideSize + (partners+1)*scalarSize
	return down, up
}

func appendIDs(dst []byte, ids []int) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(ids)))
	for _, id := range ids {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(id))
	}
	return dst
}

func parseIDs(src []byte) (ids []int, rest []byte, err error) {
	if len(src) < 4 {
		return nil, nil, errLength
	}
	count := binary.LittleEndian.Uint32(src)
	src = src[4:]
	if count > MaxClients || 4*int(count) > len(src) {
		return nil, nil, errLength
	}
	for encoded := range slices.Chunk(src[:4*count], 4) {
		id := binary.LittleEndian.Uint32(encoded)
		if id > math.MaxInt32 || len(ids) > 0 && int(id) <= ids[len(ids)-1] {
			return nil, nil, errors.New("its list of clients is not in order")
		}
		ids = append(ids, int(id))
	}
	return ids, src[4*count:], nil
}

// publicKeys are a client's for one round.
type publicKeys struct{ seal, mask *ecdh.PublicKey }

func (r Round) encodeKeys(client int, keys publicKeys) (_ []byte, err error) {
	public := slices.Concat(keys.seal.Bytes(), keys.mask.Bytes())
	signature := make([]byte, ed25519.SignatureSize)
	if r.Signer != nil {
		signature, err = r.Signer.Sign(r.statement(client, public))
	}
	return slices.Concat([]byte{version}, public, signature), err
}

func (r Round) parseKeys(client int, src []byte) (keys publicKeys, err error) {
	if len(src) > 0 && src[0] != version {
		return keys, fmt.Errorf("it is of version %d of secure aggregation, and this build has %d", src[0], version)
	}
	if len(src) != keysSize {
		return keys, errLength
	}
	public, signature := src[1:1+publicSize], src[1+publicSize:]
	if r.Signer != nil && !r.Signer.Verify(client, r.statement(client, public), signature) {
		return keys, fmt.Errorf("the keys of client %d are not signed by its site for this round and model", client)
	}
	if keys.seal, err = ecdh.X25519().NewPublicKey(public[:keySize]); err != nil {
		return keys, err
	}
	keys.mask, err = ecdh.X25519().NewPublicKey(public[keySize:])
	return keys, err
}

// held is one holder's shares of a client's two secrets.
type held struct{ key, seed *edwards25519.Scalar }

// boxCipher returns the cipher for the one box that goes from one client to another, so its nonce can be zero.
func boxCipher(agreed, context []byte, from, to int) cipher.AEAD {
	block, _ := aes.NewCipher(derive(agreed, context, fmt.Sprintf("box from %d to %d", from, to))) // the length is right
	aead, _ := cipher.NewGCM(block)
	return aead
}

func (h held) seal(dst []byte, aead cipher.AEAD) []byte {
	return aead.Seal(dst, zeros[:aead.NonceSize()], slices.Concat(h.key.Bytes(), h.seed.Bytes()), nil)
}

func openBox(box []byte, aead cipher.AEAD) (held, error) {
	plain, err := aead.Open(nil, zeros[:aead.NonceSize()], box, nil)
	if err != nil {
		return held{}, err
	}
	scalars, err := parseScalars(plain, 2)
	if err != nil {
		return held{}, err
	}
	return held{key: scalars[0], seed: scalars[1]}, nil
}

func parseScalars(src []byte, count int) (scalars []*edwards25519.Scalar, err error) {
	if len(src) != count*scalarSize {
		return nil, errLength
	}
	for encoded := range slices.Chunk(src, scalarSize) {
		scalar, err := edwards25519.NewScalar().SetCanonicalBytes(encoded)
		if err != nil {
			return nil, errors.New("it holds a share that is out of range")
		}
		scalars = append(scalars, scalar)
	}
	return scalars, nil
}
