//go:build !purego

package kernel

// tile names a block of the result that one assembly routine keeps in registers.
type tile struct{ rows, columns int }

var (
	tile8x32 = tile{8, 32} // AVX-512
	tile8x16 = tile{8, 16} // AVX-512
	tile6x16 = tile{6, 16} // AVX2; the only one that cannot mask its last vector
	tile8x8  = tile{8, 8}  // AVX2
)

const (
	maxTileRows = 8
	// stripRows is how many rows go through all columns before the next ones do. It is a
	// multiple of every tile's height, keeps those rows of a in cache, and keeps calls
	// short: the scheduler cannot preempt assembly.
	stripRows = 48
)

// laneMasks[8-n:] selects the first n lanes of an AVX2 register.
var laneMasks = [2 * lanes]int32{-1, -1, -1, -1, -1, -1, -1, -1}

func tileFor(columns int) tile {
	switch {
	case active == AVX512 && columns > 16:
		return tile8x32
	case active == AVX512:
		return tile8x16
	case columns >= 16:
		return tile6x16
	default:
		return tile8x8
	}
}

func (p *Product) tiled(c, a, b, bias []float32, from start) {
	for top := 0; top < len(p.CRows.offsets); top += stripRows {
		bottom := min(top+stripRows, len(p.CRows.offsets))
		cRows, aRows := p.CRows.offsets[top:bottom], p.ARows.offsets[top:bottom]
		for n := 0; n < p.Width; {
			t := tileFor(p.Width - n)
			columns := min(t.columns, p.Width-n)
			whole := len(cRows) / t.rows
			if whole > 0 {
				p.tiles(t, &c[n], &a[0], &b[n], &bias[n], &cRows[0], &aRows[0], whole, columns, from)
			}
			if done := whole * t.rows; done < len(cRows) {
				// A short tile repeats its last row. A tile loads all its rows before it stores any.
				var cRest, aRest [maxTileRows]int32
				for i := range t.rows {
					m := min(done+i, len(cRows)-1)
					cRest[i], aRest[i] = cRows[m], aRows[m]
				}
				p.tiles(t, &c[n], &a[0], &b[n], &bias[n], &cRest[0], &aRest[0], 1, columns, from)
			}
			n += columns
		}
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
	default:
		product8x8(c, a, b, bias, cRows, aRows, aCols, bRows, count, terms, int(from), &laneMasks[lanes-columns])
	}
}
