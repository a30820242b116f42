package datasets

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/starling-learn/starling/internal/rawfloat"
)

// Fingerprint returns a hash of the samples, labels and scaling. It does not depend on
// where or in which format they were stored.
func (d *Dataset) Fingerprint() string {
	h := sha256.New()
	fmt.Fprintf(h, "%v %q %v %v", d.Schema.Shape, d.Schema.Labels, d.Schema.Mean, d.Schema.Std)
	for _, s := range []*Set{d.Train, d.Test} {
		fmt.Fprintln(h, s.Len())
		h.Write(s.bytes)
		h.Write(rawfloat.Bytes(s.floats))
		_ = binary.Write(h, binary.LittleEndian, s.labels) // a hash takes every write
	}
	return hex.EncodeToString(h.Sum(nil))
}
