//go:build (amd64 || arm64) && !purego

package kernel

// tile names a block of the result that one assembly routine keeps in registers.
type tile struct{ rows, columns int }

const (
	maxTileRows = 8
	// stripRows is how many rows go through all columns before the next ones do. It is a
	// multiple of every tile's height, keeps those rows of a in cache, and keeps calls
	// short: the scheduler cannot preempt assembly.
	stripRows = 48
)

// band is some tiles of one kind, one under the other.
type band struct {
	tile
	first, count int // first is a row of the strip
}

// bands covers a strip's rows with whole tiles. What is left over needs one more of the last band's kind.
func bands(t tile, rows int) (upper, lower band, done int) {
	share, below := t.divide(rows)
	upper = band{tile: t, count: share / t.rows}
	covered := upper.count * t.rows
	lower = band{tile: below, first: covered, count: (rows - covered) / below.rows}
	return upper, lower, lower.first + lower.count*below.rows
}

// tiled covers the result with tiles, a strip of rows at a time. Each element belongs to one tile,
// which adds all its terms in order, so the choice of tiles cannot change the bits.
func (p *Product) tiled(c, a, b, bias []float32, from start) {
	for top := 0; top < len(p.CRows.offsets); top += stripRows {
		bottom := min(top+stripRows, len(p.CRows.offsets))
		cRows := p.CRows.offsets[top:bottom]
		aRows := p.ARows.offsets[top:bottom]
		for n := 0; n < p.Width; {
			t := tileFor(p.Width - n)
			upper, lower, done := bands(t, len(cRows))
			// A short tile repeats its last row. That does no harm, as a tile loads all its rows before it stores any.
			var cRest, aRest [maxTileRows]int32
			for i := 0; i < lower.rows && done < len(cRows); i++ {
				m := min(done+i, len(cRows)-1)
				cRest[i] = cRows[m]
				aRest[i] = aRows[m]
			}
			for ; n < p.Width && tileFor(p.Width-n) == t; n += t.columns {
				c, b, bias := &c[n], &b[n], &bias[n] // each from column n on
				columns := min(t.columns, p.Width-n)
				if upper.count > 0 {
					p.tiles(t, c, &a[0], b, bias, &cRows[0], &aRows[0], upper.count, columns, from)
				}
				if lower.count > 0 {
					p.tiles(lower.tile, c, &a[0], b, bias, &cRows[lower.first], &aRows[lower.first],
						lower.count, columns, from)
				}
				if done < len(cRows) {
					p.tiles(lower.tile, c, &a[0], b, bias, &cRest[0], &aRest[0], 1, columns, from)
				}
			}
		}
	}
}
