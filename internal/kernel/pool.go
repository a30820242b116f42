package kernel

// Pool applies 2×2 max pooling to two rows of a channels-last image. A floor of 0 adds ReLU.
//
//	dst[p,c] = max(floor, top[2p,c], top[2p+1,c], bottom[2p,c], bottom[2p+1,c])
func Pool(dst, top, bottom []float32, channels int, floor float32) {
	_ = dst[channels-1]
	_ = top[2*len(dst)-1]
	_ = bottom[2*len(dst)-1]
	pixels := len(dst) / channels
	if wide(channels) {
		poolSIMD(&dst[0], &top[0], &bottom[0], pixels, channels, floor, useZMM(channels))
		return
	}
	if padsWell(channels) {
		poolPadded(dst[:pixels*channels], top, bottom, channels, floor)
		return
	}
	for p := range pixels {
		for c := range channels {
			i := 2*p*channels + c
			best := floor
			for _, v := range [...]float32{top[i], top[i+channels], bottom[i], bottom[i+channels]} {
				if v > best {
					best = v
				}
			}
			dst[p*channels+c] = best
		}
	}
}

// Unpool is Pool's gradient. Where the pooled value y is above the floor, dy goes to the
// first of the four inputs that equals y, as in PyTorch. The others get zero.
func Unpool(dTop, dBottom, top, bottom, y, dy []float32, channels int, floor float32) {
	end := 2*len(y) - 1
	_ = y[channels-1]
	_ = dy[len(y)-1]
	_ = dTop[end]
	_ = dBottom[end]
	_ = top[end]
	_ = bottom[end]
	pixels := len(y) / channels
	if wide(channels) {
		unpoolSIMD(&dTop[0], &dBottom[0], &top[0], &bottom[0], &y[0], &dy[0], pixels, channels, floor, useZMM(channels))
		return
	}
	if padsWell(channels) {
		unpoolPadded(dTop, dBottom, top, bottom, y[:pixels*channels], dy, channels, floor)
		return
	}
	clear(dTop[:2*pixels*channels])
	clear(dBottom[:2*pixels*channels])
	for p := range pixels {
		for c := range channels {
			i := 2*p*channels + c
			o := p*channels + c
			best := y[o]
			switch {
			case !(best > floor): // the floor won, so no input has a gradient
			case top[i] == best:
				dTop[i] = dy[o]
			case top[i+channels] == best:
				dTop[i+channels] = dy[o]
			case bottom[i] == best:
				dBottom[i] = dy[o]
			case bottom[i+channels] == best:
				dBottom[i+channels] = dy[o]
			}
		}
	}
}
