package secagg

import (
	"crypto/rand"
	"encoding/binary"

	"filippo.io/edwards25519"
)

// Secrets and their shares are in the field of Ed25519's scalars, whose arithmetic takes constant time.
const scalarSize = 32

// share is the value of a secret's polynomial at its holder's point.
type share struct {
	holder int
	value  *edwards25519.Scalar
}

func randomScalar() *edwards25519.Scalar {
	var wide [64]byte
	_, _ = rand.Read(wide[:])                                      // it never fails
	scalar, _ := edwards25519.NewScalar().SetUniformBytes(wide[:]) // the length is right
	return scalar
}

// point returns a holder's id plus one, since the secret is at zero.
func point(holder int) *edwards25519.Scalar {
	var encoded [scalarSize]byte
	binary.LittleEndian.PutUint64(encoded[:], uint64(holder)+1)
	x, _ := edwards25519.NewScalar().SetCanonicalBytes(encoded[:]) // it is far below the field's order
	return x
}

// split returns a share for each holder. Any threshold of them give the secret, and fewer say nothing of it.
func split(secret *edwards25519.Scalar, threshold int, holders []int) []share {
	coefficients := make([]*edwards25519.Scalar, threshold) // the highest power's first
	for i := range threshold - 1 {
		coefficients[i] = randomScalar()
	}
	coefficients[threshold-1] = secret
	shares := make([]share, len(holders))
	for i, holder := range holders {
		x, y := point(holder), edwards25519.NewScalar()
		for _, c := range coefficients {
			y.MultiplyAdd(y, x, c)
		}
		shares[i] = share{holder, y}
	}
	return shares
}

// combine returns Σ yᵢ·Π xⱼ/(xⱼ − xᵢ) over j ≠ i, which is the polynomial's value at zero. The holders must differ.
// The sum is kept as one fraction, since a division costs hundreds of products.
func combine(shares []share) *edwards25519.Scalar {
	points := make([]*edwards25519.Scalar, len(shares))
	for i, s := range shares {
		points[i] = point(s.holder)
	}
	numerator, denominator := edwards25519.NewScalar(), point(0)
	var difference edwards25519.Scalar
	for i, s := range shares {
		above, below := edwards25519.NewScalar().Set(s.value), point(0)
		for j, x := range points {
			if j != i {
				above.Multiply(above, x)
				below.Multiply(below, difference.Subtract(x, points[i]))
			}
		}
		numerator.MultiplyAdd(numerator, below, above.Multiply(above, denominator))
		denominator.Multiply(denominator, below)
	}
	return numerator.Multiply(numerator, denominator.Invert(denominator))
}
