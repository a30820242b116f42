//go:build !purego

package kernel

// Paths lists the paths that this build and processor can run, fastest first. Every arm64 has NEON.
func Paths() []Path { return []Path{NEON, Portable} }

// tileFor returns the widest tile that fits. NEON has no masks, so a ragged end goes through narrower tiles.
func tileFor(columns int) tile {
	switch {
	case columns >= 8:
		return tile{8, 8}
	case columns >= 4:
		return tile{8, 4}
	default:
		return tile{8, 1}
	}
}

// divide returns how many of the rows t should take, and the tile for the others.
func (t tile) divide(rows int) (int, tile) { return rows, t }

// tiles computes count tiles, one under the other.
func (p *Product) tiles(t tile, c, a, b, bias *float32, cRows, aRows *int32, count, _ int, from start) {
	aCols := &p.ACols.offsets[0]
	bRows := &p.BRows.offsets[0]
	terms := len(p.ACols.offsets)
	switch t.columns {
	case 8:
		neon8x8(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from))
	case 4:
		neon8x4(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from))
	default:
		neon8x1(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from))
	}
}

//go:noescape
func neon8x8(c, a, b, bias *float32, cRows, aRows, aCols, bRows *int32, count, terms, from int)

//go:noescape
func neon8x4(c, a, b, bias *float32, cRows, aRows, aCols, bRows *int32, count, terms, from int)

//go:noescape
func neon8x1(c, a, b, bias *float32, cRows, aRows, aCols, bRows *int32, count, terms, from int)
