package kernel

// Transpose sets dst[c·rows+r] = src[r·columns+c]. The two must not overlap.
func Transpose(dst, src []float32, rows, columns int) {
	dst = dst[:rows*columns]
	src = src[:rows*columns]
	if wide(rows) && wide(columns) {
		for r := 0; r < rows; r += lanes {
			top := min(r, rows-lanes)
			transposeSIMD(&dst[top], &src[top*columns], rows, columns)
		}
		return
	}
	for r := range rows {
		for c, v := range src[r*columns:][:columns] {
			dst[c*rows+r] = v
		}
	}
}
