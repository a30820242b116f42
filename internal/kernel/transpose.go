package kernel

// Transpose sets dst[c·rows+r] = src[r·columns+c]. The two must not overlap.
func Transpose(dst, src []float32, rows, columns int) {
	TransposeBlock(dst, src, rows, columns, rows, columns)
}

// TransposeBlock is Transpose between parts of larger matrices: dst[c·dstStride+r] = src[r·srcStride+c].
func TransposeBlock(dst, src []float32, rows, columns, dstStride, srcStride int) {
	if rows == 0 || columns == 0 {
		return
	}
	if dstStride < rows || srcStride < columns {
		panic("kernel: a block's rows overlap")
	}
	_ = dst[(columns-1)*dstStride+rows-1]
	_ = src[(rows-1)*srcStride+columns-1]
	switch {
	case wide(rows) && wide(columns):
		for r := 0; r < rows; r += lanes {
			top := min(r, rows-lanes)
			transposeSIMD(&dst[top], &src[top*srcStride], dstStride, srcStride, columns)
		}
	case srcStride == 1: // one column, and it is contiguous
		copy(dst[:rows], src)
	default:
		for r := range rows {
			for c, v := range src[r*srcStride:][:columns] {
				dst[c*dstStride+r] = v
			}
		}
	}
}
