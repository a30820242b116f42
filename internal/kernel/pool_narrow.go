package kernel

// An image with fewer channels than a vector has lanes is pooled through copies in which each pixel fills a vector.
// The copying costs far less than the plain loop's branches, which no processor can predict.

// paddedPixels are pooled at a time, so that the copies are small enough for the stack.
const paddedPixels = 8

type (
	paddedInput  [2 * paddedPixels * lanes]float32
	paddedOutput [paddedPixels * lanes]float32
)

// padsWell reports whether the vector kernels are on, and a pixel has enough channels to be worth padding.
func padsWell(channels int) bool { return channels >= 2 && wide(lanes) }

func poolPadded(dst, top, bottom []float32, channels int, floor float32) {
	var t, b paddedInput
	var out paddedOutput
	for at := 0; at < len(dst); at += paddedPixels * channels {
		size := min(paddedPixels*channels, len(dst)-at)
		pad(t[:], top[2*at:][:2*size], channels)
		pad(b[:], bottom[2*at:][:2*size], channels)
		poolSIMD(&out[0], &t[0], &b[0], size/channels, lanes, floor, false)
		unpad(dst[at:][:size], out[:], channels)
	}
}

func unpoolPadded(dTop, dBottom, top, bottom, y, dy []float32, channels int, floor float32) {
	var t, b, dt, db paddedInput
	var out, dOut paddedOutput
	for at := 0; at < len(y); at += paddedPixels * channels {
		size := min(paddedPixels*channels, len(y)-at)
		pad(t[:], top[2*at:][:2*size], channels)
		pad(b[:], bottom[2*at:][:2*size], channels)
		pad(out[:], y[at:][:size], channels)
		pad(dOut[:], dy[at:][:size], channels)
		unpoolSIMD(&dt[0], &db[0], &t[0], &b[0], &out[0], &dOut[0], size/channels, lanes, floor, false)
		unpad(dTop[2*at:][:2*size], dt[:], channels)
		unpad(dBottom[2*at:][:2*size], db[:], channels)
	}
}

// pad puts each pixel of src at the start of a vector of dst. The other lanes get any values.
func pad(dst, src []float32, channels int) {
	for ; len(src) > 0; src = src[channels:] {
		copyPixel(dst, src)
		dst = dst[lanes:]
	}
}

// unpad undoes pad. Each pixel overwrites the spare lanes of the one before.
func unpad(dst, src []float32, channels int) {
	for ; len(dst) > 0; dst = dst[channels:] {
		copyPixel(dst, src)
		src = src[lanes:]
	}
}

// copyPixel copies a whole vector, which needs no call, or else what is left of a row.
func copyPixel(dst, src []float32) {
	if min(len(dst), len(src)) < lanes {
		copy(dst, src)
		return
	}
	vector := [lanes]float32(src)
	*(*[lanes]float32)(dst) = vector
}
