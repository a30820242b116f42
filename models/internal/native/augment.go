package native

import (
	"math/rand/v2"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/models/internal/nn"
)

// augmented is images under train.crop and train.flip. Each Fill draws anew, so the
// result depends on the order of the calls, and it serves one goroutine.
type augmented struct {
	images        nn.Inputs
	height, width int
	padding       int
	flip          bool
	black         []float32 // a pixel of the padding, scaled as the others are
	draws         *rand.Rand
	original      []float32 // scratch space for one image
}

func (m *model) augments() bool { return m.Config.Train.Crop > 0 || m.Config.Train.Flip }

// augment returns the images as training is to see them.
func (m *model) augment(images nn.Inputs, draws *rand.Rand) nn.Inputs {
	schema := m.Schema()
	channels, height, width := schema.Shape[0], schema.Shape[1], schema.Shape[2]
	black := make([]float32, channels)
	if len(schema.Mean) == channels && len(schema.Std) == channels { // floats are not scaled, and get zeros
		for c := range black {
			black[c] = (0 - schema.Mean[c]) / schema.Std[c]
		}
	}
	return &augmented{
		images: images, height: height, width: width, padding: m.Config.Train.Crop, flip: m.Config.Train.Flip,
		black: black, draws: draws, original: make([]float32, channels*height*width),
	}
}

// Fill pads image i on all sides, cuts a window of the original size from it anywhere, and mirrors half of those.
func (a *augmented) Fill(dst []float32, i int) {
	a.images.Fill(a.original, i)
	var top, left int // where the window starts in the original
	if a.padding > 0 {
		top = a.draws.IntN(2*a.padding+1) - a.padding
		left = a.draws.IntN(2*a.padding+1) - a.padding
	}
	mirrored := a.flip && a.draws.IntN(2) == 1

	channels := len(a.black)
	length := a.width * channels
	for y := range a.height {
		row := dst[y*length:][:length]
		if top+y < 0 || top+y >= a.height {
			a.blacken(row)
			continue
		}
		a.shift(row, a.original[(top+y)*length:][:length], left*channels)
		if mirrored {
			mirror(row, channels)
		}
	}
}

// shift sets dst[i] = src[i+by], and black where src has no such value.
func (a *augmented) shift(dst, src []float32, by int) {
	if by < 0 {
		a.blacken(dst[:-by])
		copy(dst[-by:], src)
		return
	}
	copied := copy(dst, src[by:])
	a.blacken(dst[copied:])
}

func (a *augmented) blacken(pixels []float32) {
	for pixel := range slices.Chunk(pixels, len(a.black)) {
		copy(pixel, a.black)
	}
}

// mirror reverses the order of a row's pixels, but not of each pixel's channels.
func mirror(row []float32, channels int) {
	slices.Reverse(row)
	if channels == 1 {
		return
	}
	for pixel := range slices.Chunk(row, channels) {
		slices.Reverse(pixel)
	}
}

// checkAugmentation refuses to crop or flip what is no image, or to crop so far that nothing of one may be left.
func (m *model) checkAugmentation() error {
	if !m.augments() {
		return nil
	}
	crop := m.Config.Train.Crop
	key := "train.flip"
	if crop > 0 {
		key = "train.crop"
	}
	shape := m.Schema().Shape
	height, width := shape[1], shape[2]
	switch {
	case len(m.Schema().Columns) > 0:
		return blame(m.Config, key, "%s is for images, and the data is a table; remove the key", key)
	case height == 1 || width == 1:
		return blame(m.Config, key, "%s is for images, and the samples are %s, as channels, height and width; "+
			"remove the key, or give the arrays the shape of their images", key, flat.Dimensions(shape[:]))
	case crop >= min(height, width):
		return blame(m.Config, key, "train.crop = %d can move an image of %d×%d pixels out of view; it is the padding "+
			"on each side, such as 4 for 32×32, and must be below %d", crop, height, width, min(height, width))
	}
	return nil
}
