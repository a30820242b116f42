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
