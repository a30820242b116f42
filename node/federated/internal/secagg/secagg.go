// Package secagg is secure aggregation: a server learns the sum of its clients' vectors, and none of them alone.
// It is the protocol of Bonawitz et al. (2017) for a server that follows it, on the sparse graph of Bell et al. (2020).
//
// A round has four phases. In each the server asks and the clients answer, and any client may fail to.
//
//  1. Keys. A client makes two key pairs, one to seal shares and one for masks, and signs their public halves.
//  2. Shares. It gets its partners' keys. It splits its mask key and the seed of its own mask into Shamir shares,
//     and seals one of each for every partner.
//  3. Upload. It gets the shares that were sealed for it. It adds its own mask to its vector, and a mask for each
//     partner that sent shares. That partner subtracts the same mask, so the two cancel in the sum.
//  4. Reveal. It learns whose uploads have arrived. For those it gives its share of the seed, and for the others its
//     share of the mask key. With these the server removes the masks that have not cancelled.
//
// The own mask is what hides an upload that arrives after its sender's mask key has been revealed.
// Client and Server are state machines for one round. They do no I/O, and draw their secrets from crypto/rand.
package secagg

import (
	"crypto/ecdh"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"filippo.io/edwards25519"
)

// version is the first byte of a client's keys. It covers all messages of the round.
const version = 1

// domain starts all that is signed or derived, so that nothing here is valid in another protocol with the same key.
const domain = "starling secure aggregation 1: "

// ErrTooFew is wrapped by the errors of a round that has fallen below a threshold.
var ErrTooFew = errors.New("too few clients are left")

var errOutOfTurn = errors.New("it does not belong to this phase of the secure sum")

// Signer vouches for the keys of clients, so that the server cannot put its own in their place.
type Signer interface {
	// Sign signs for a client on this machine, with Ed25519.
	Sign(message []byte) ([]byte, error)
	// Verify reports whether a signature is that of the client's machine.
	Verify(client int, message, signature []byte) bool
}

// Round is what the server and every client know beforehand.
type Round struct {
	// Seed and Number choose the partners. Neither is secret.
	Seed   int64
	Number int
	// Subject is the hash of what the vectors are computed from. Clients that differ in it share no masks.
	Subject [sha256.Size]byte
	// Threshold is the fewest clients whose sum may be revealed.
	Threshold int
	// Signer is nil if keys go unsigned.
	Signer Signer
}

// Threshold returns that of a round to which so many are invited: more than half of them, and never one alone.
func Threshold(invited int) int { return max(2, invited/2+1) }

// statement returns what is signed for a client's public keys.
func (r Round) statement(client int, keys []byte) []byte {
	text := fmt.Appendf(nil, "%skeys of client %d in round %d on %x: ", domain, client, r.Number, r.Subject)
	return append(text, keys...)
}

// context hashes all on which the clients must agree. Every agreed key depends on it, so a server that
// tells two partners different things cannot have them open each other's shares.
func (r Round) context(members []int, terms []byte) []byte {
	text := fmt.Appendf(nil, "%sround %d on %x: ", domain, r.Number, r.Subject)
	sum := sha256.Sum256(append(appendIDs(text, members), terms...))
	return sum[:]
}

const keySize = 32

// derive returns a key for one purpose.
func derive(secret, context []byte, purpose string) []byte {
	key, err := hkdf.Key(sha256.New, secret, context, domain+purpose, keySize)
	if err != nil {
		panic(err) // it fails only for lengths that are not used here
	}
	return key
}

// maskKey returns the private key that a shared secret stands for.
func maskKey(secret *edwards25519.Scalar) (*ecdh.PrivateKey, error) {
	return ecdh.X25519().NewPrivateKey(derive(secret.Bytes(), nil, "mask key"))
}

func ownMask(seed *edwards25519.Scalar) mask {
	return mask{key: derive(seed.Bytes(), nil, "own mask")}
}

// pairMask returns the mask that a client applies for a partner. The one with the higher id subtracts it.
func pairMask(context []byte, client, partner int, own *ecdh.PrivateKey, other *ecdh.PublicKey) (mask, error) {
	agreed, err := own.ECDH(other)
	if err != nil {
		return mask{}, err
	}
	pair := binary.LittleEndian.AppendUint32(agreed, uint32(min(client, partner)))
	pair = binary.LittleEndian.AppendUint32(pair, uint32(max(client, partner)))
	return mask{key: derive(pair, context, "pair mask"), subtract: client > partner}, nil
}
