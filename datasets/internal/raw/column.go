package raw

import "strings"

// Column is a list of texts, most of them repeats. Each is stored once, so a row costs four bytes.
type Column struct {
	Values []string // distinct, in order of appearance
	Codes  []int32  // per row, an index into Values
	lookup map[string]int32
}

// Add appends a row.
func (c *Column) Add(value string) {
	code, known := c.lookup[value]
	if !known {
		if c.lookup == nil {
			c.lookup = map[string]int32{}
		}
		value = strings.Clone(value) // or it would keep its whole line in memory
		code = int32(len(c.Values))
		c.lookup[value] = code
		c.Values = append(c.Values, value)
	}
	c.Codes = append(c.Codes, code)
}

// At returns a row's text.
func (c *Column) At(row int) string { return c.Values[c.Codes[row]] }

// Has reports whether a text has been added.
func (c *Column) Has(value string) bool {
	_, known := c.lookup[value]
	return known
}
