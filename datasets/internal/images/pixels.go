package images

import (
	"image"
	"image/color"

	"golang.org/x/image/draw"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// filter is the one that torchvision's Resize uses by default. It widens as it shrinks, so every pixel counts.
// The library converts each product before it adds it, so all processors give the same bits.
var filter = draw.BiLinear

// orientation says where the pixels of an upright image are stored. The zero value leaves them in place.
type orientation struct {
	swap         bool // rows are stored as columns
	flipX, flipY bool // the stored axis runs backwards
}

// orientationOf takes the value of the EXIF tag.
func orientationOf(tag uint16) orientation {
	return orientation{
		swap:  tag >= 5 && tag <= 8,
		flipX: tag == 2 || tag == 3 || tag == 7 || tag == 8,
		flipY: tag == 3 || tag == 4 || tag == 6 || tag == 7,
	}
}

// size turns a stored size into the upright one, or back.
func (o orientation) size(p image.Point) image.Point {
	if o.swap {
		return image.Pt(p.Y, p.X)
	}
	return p
}

// source returns the place of an upright pixel in a stored image of a size.
func (o orientation) source(x, y int, stored image.Point) (int, int) {
	if o.swap {
		x, y = y, x
	}
	if o.flipX {
		x = stored.X - 1 - x
	}
	if o.flipY {
		y = stored.Y - 1 - y
	}
	return x, y
}

// store writes a file's picture as a sample: upright, of the samples' size, and grey or RGB.
func (f *file) store(dst *raw.Samples, sample int, picture image.Image) {
	channels, height, width := dst.Shape[0], dst.Shape[1], dst.Shape[2]
	size := f.turn.size(image.Pt(width, height)) // it is turned last, when it is small
	narrow := highByte
	if size != f.stored {
		resized := image.NewRGBA64(image.Rectangle{Max: size})
		filter.Scale(resized, resized.Rect, picture, picture.Bounds(), draw.Src, nil)
		picture = resized
		narrow = nearestByte
	}
	pixels := picture.(image.RGBA64Image) // as all the decoders' images are
	at := sample * dst.Width()
	for y := range height {
		for x := range width {
			levels := overWhite(pixels.RGBA64At(f.turn.source(x, y, size)))
			if channels == 1 {
				levels[0] = luma(levels)
			}
			for _, level := range levels[:channels] {
				switch {
				case !dst.Deep:
					dst.Bytes[at] = narrow(level)
				case f.deep:
					dst.Floats[at] = float32(level)
				default: // an 8-bit image means the same, whatever others it is read with
					dst.Floats[at] = float32(widen(narrow(level)))
				}
				at++
			}
		}
	}
}

// resizingBytes is the memory that the filter takes: four float64 for each pixel of the rows that it has narrowed,
// and the result.
func resizingBytes(from, to image.Point) int64 {
	if from == to {
		return 0
	}
	return int64(to.X) * (32*int64(from.Y) + 8*int64(to.Y))
}

// overWhite returns the 16-bit channels of a colour that is laid over white.
// They are multiplied by alpha already, so what shows of the white is just added.
func overWhite(c color.RGBA64) [3]uint32 {
	white := raw.MaxLevel - uint32(c.A)
	add := func(level uint16) uint32 { return min(uint32(level)+white, raw.MaxLevel) } // a bad TIFF can exceed its alpha
	return [3]uint32{add(c.R), add(c.G), add(c.B)}
}

// luma is a colour's brightness by ITU-R 601.
func luma(c [3]uint32) uint32 { return (299*c[0] + 587*c[1] + 114*c[2]) / 1000 }

// widen returns the 16-bit level that a byte stands for.
func widen(b byte) uint16 { return uint16(b) * 257 }

// highByte gives back the byte that a decoder has widened to 16 bits.
func highByte(level uint32) byte { return byte(level >> 8) }

// nearestByte rounds a level that lies between those of two bytes.
func nearestByte(level uint32) byte { return byte((level + 128) / 257) }

// showsColour reports whether any pixel is not grey.
func showsColour(picture image.Image) bool {
	pixels := picture.(image.RGBA64Image)
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if c := pixels.RGBA64At(x, y); c.R != c.G || c.G != c.B {
				return true
			}
		}
	}
	return false
}
