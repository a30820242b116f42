//go:build !purego

package kernel

var (
	tile8x32 = tile{8, 32} // AVX-512
	tile8x16 = tile{8, 16} // AVX-512
	tile6x16 = tile{6, 16} // AVX2; it cannot mask its last vector
	tile4x16 = tile{4, 16} // likewise
	tile8x8  = tile{8, 8}  // AVX2
)

// laneMasks[8-n:] selects the first n lanes of an AVX2 register.
var laneMasks = [2 * lanes]int32{-1, -1, -1, -1, -1, -1, -1, -1}

func tileFor(columns int) tile {
	switch {
	case active == AVX512 && columns > 16:
		return tile8x32
	case active == AVX512 && columns > 8:
		return tile8x16
	case columns >= 16:
		return tile6x16
	default:
		return tile8x8
	}
}

// divide returns how many of the rows t should take, and the tile for the others.
func (t tile) divide(rows int) (int, tile) {
	switch rest := rows % t.rows; {
	case t != tile6x16 || rest == 0 || rest == 5:
		return rows, t
	case rest <= 2 && rows > t.rows:
		return rows - rest - t.rows, tile4x16
	default:
		return rows - rest, tile4x16
	}
}

func (p *Product) tiles(t tile, c, a, b, bias *float32, cRows, aRows *int32, count, columns int, from start) {
	aCols, bRows, terms := &p.ACols.offsets[0], &p.BRows.offsets[0], len(p.ACols.offsets)
	bits := int32(1)<<((columns-1)%16+1) - 1
	switch t {
	case tile8x32:
		product8x32(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from), &bits)
	case tile8x16:
		product8x16(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from), &bits)
	case tile6x16:
		product6x16(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from), nil)
	case tile4x16:
		product4x16(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from), nil)
	default:
		product8x8(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from), &laneMasks[lanes-columns])
	}
}
