package datasets

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"

	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
)

// Fingerprint returns a hash of the samples, labels, users, columns and scaling. It does not depend on
// where or in which format they were stored.
func (d *Dataset) Fingerprint() string {
	h := sha256.New()
	_, _ = fmt.Fprintf(h, "%v %q %v %v", d.Schema.Shape, d.Schema.Labels, d.Schema.Mean, d.Schema.Std)
	for _, c := range d.Schema.Columns {
		_, _ = fmt.Fprintf(h, "%q %q", vocab.Fold(c.Name), c.Categories)
	}
	_, _ = fmt.Fprint(h, vocab.Fold(d.Schema.LabelColumn))
	if d.Schema.Target != nil {
		_, _ = fmt.Fprint(h, *d.Schema.Target)
	}
	sets := []*Set{d.Train, d.Test}
	if d.Validation != nil {
		sets = append(sets, d.Validation)
	}
	for _, s := range sets {
		_, _ = fmt.Fprintln(h, s.Len())
		h.Write(s.bytes)
		h.Write(rawfloat.Bytes(s.floats))
		h.Write(rawfloat.Bytes(s.targets))
		_ = binary.Write(h, binary.LittleEndian, s.labels) // a hash takes every write
		_ = binary.Write(h, binary.LittleEndian, s.users)
	}
	return hex.EncodeToString(h.Sum(nil))
}
