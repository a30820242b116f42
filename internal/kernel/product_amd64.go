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

// lastVectorMask has a bit for each lane in use in a row's last AVX-512
// vector: the low columns%16 bits, or all 16 if that vector is full.
func lastVectorMask(columns int) int32 {
	used := (columns-1)%16 + 1
	return 1<<used - 1
}

// tileFor returns the widest tile that suits the columns that are left.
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

// divide returns how many of the rows t should take, and the tile for the others. A tile that
// is not full wastes work, so what is left by tiles of 6 rows goes to tiles of 4 where those fit better.
func (t tile) divide(rows int) (int, tile) {
	rest := rows % t.rows
	switch {
	case t != tile6x16 || rest == 0 || rest == 5:
		return rows, t
	case rest <= 2 && rows > t.rows: // with the last 6, these make 7 or 8
		return rows - rest - t.rows, tile4x16
	default:
		return rows - rest, tile4x16
	}
}

// tiles computes count tiles, one under the other, of which only the given columns are stored.
func (p *Product) tiles(t tile, c, a, b, bias *float32, cRows, aRows *int32, count, columns int, from start) {
	aCols := &p.ACols.offsets[0]
	bRows := &p.BRows.offsets[0]
	terms := len(p.ACols.offsets)
	bits := lastVectorMask(columns)
	if p.even() && t == tile8x8 {
		evenProduct8x8(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from), &laneMasks[lanes-columns])
		return
	}
	if p.even() && t == tile6x16 {
		evenProduct6x16(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from), nil)
		return
	}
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

// even reports whether the terms are next to each other in a, and evenly spaced in b, as in a dense layer.
func (p *Product) even() bool {
	a, b := &p.ACols, &p.BRows
	return len(a.offsets) > 1 && a.period == 1 && a.peak == 0 && a.step == 1 && b.period == 1 && b.peak == 0
}
