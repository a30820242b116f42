package deltacode

import "github.com/starling-learn/starling/sharing/internal/bitcode"

// largeCode holds the chances of the large entries of one vector: of the sign, and of the magnitude less 1.
type largeCode struct {
	sign       bitcode.Chance
	magnitudes bitcode.Counts
}

// put codes a value whose magnitude is at least 2.
func (c *largeCode) put(e *bitcode.Encoder, value int32) {
	e.Put(&c.sign, value < 0)
	e.PutCount(&c.magnitudes, max(value, -value)-1)
}

// get undoes put.
func (c *largeCode) get(d *bitcode.Decoder) int32 {
	isNegative := d.Get(&c.sign)
	magnitude := d.GetCount(&c.magnitudes) + 1
	if isNegative {
		return -magnitude
	}
	return magnitude
}
