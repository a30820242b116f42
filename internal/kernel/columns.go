package kernel

// The kernels here work on row-major matrices with one value or coefficient per
// column. For a channels-last image the rows are pixels and the columns channels.

// ColumnSum sets dst[c] = Σ_r x[r,c], where x has len(dst) columns and at least one row.
func ColumnSum(dst, x []float32) {
	columns := len(dst)
	rows := len(x) / len(dst)
	_ = x[columns-1]
	if wide(columns) {
		columnSumSIMD(&dst[0], &x[0], rows, columns, useZMM(columns))
		return
	}
	clear(dst)
	for r := range rows {
		for c, v := range x[r*columns:][:columns] {
			dst[c] += v
		}
	}
}

// ColumnDot sets dst[c] = Σ_r (a[r,c] − aMean[c])·(b[r,c] − bMean[c]).
func ColumnDot(dst, a, aMean, b, bMean []float32) {
	columns := len(dst)
	rows := len(a) / len(dst)
	_ = a[columns-1]
	_ = b[len(a)-1]
	_ = aMean[columns-1]
	_ = bMean[columns-1]
	if wide(columns) {
		columnDotSIMD(&dst[0], &a[0], &aMean[0], &b[0], &bMean[0], rows, columns, useZMM(columns))
		return
	}
	clear(dst)
	for r := range rows {
		for c := range dst {
			i := r*columns + c
			dst[c] += float32((a[i] - aMean[c]) * (b[i] - bMean[c]))
		}
	}
}

// Affine sets dst[r,c] = x[r,c]·scale[c] + shift[c]. dst and x must not overlap.
func Affine(dst, x, scale, shift []float32) {
	columns := len(scale)
	rows := len(dst) / len(scale)
	_ = dst[columns-1]
	_ = x[len(dst)-1]
	_ = shift[columns-1]
	if wide(columns) {
		affineSIMD(&dst[0], &x[0], &scale[0], &shift[0], rows, columns, useZMM(columns))
		return
	}
	for r := range rows {
		for c := range scale {
			dst[r*columns+c] = float32(x[r*columns+c]*scale[c]) + shift[c]
		}
	}
}

// Affine2 sets dst[r,c] = a[r,c]·aScale[c] + b[r,c]·bScale[c] + shift[c].
// dst must not overlap a or b.
func Affine2(dst, a, aScale, b, bScale, shift []float32) {
	columns := len(shift)
	rows := len(dst) / len(shift)
	_ = dst[columns-1]
	_ = a[len(dst)-1]
	_ = b[len(dst)-1]
	_ = aScale[columns-1]
	_ = bScale[columns-1]
	if wide(columns) {
		affine2SIMD(&dst[0], &a[0], &aScale[0], &b[0], &bScale[0], &shift[0], rows, columns, useZMM(columns))
		return
	}
	for r := range rows {
		for c := range shift {
			i := r*columns + c
			dst[i] = float32(a[i]*aScale[c]) + float32(b[i]*bScale[c]) + shift[c]
		}
	}
}
