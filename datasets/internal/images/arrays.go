package images

import (
	"fmt"
	"image"
	"image/color"

	"golang.org/x/image/draw"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// ResizeArray brings the pixels that were read from an array to another height and width, as if they were in files.
// Each channel is filtered alone, so there can be any number.
func ResizeArray(s *raw.Samples, size [2]int) error {
	from, to := image.Pt(s.Shape[2], s.Shape[1]), image.Pt(size[1], size[0])
	if from == to {
		return nil
	}
	if max(from.X, from.Y) > maxResizedSide {
		return fmt.Errorf("the images are %d×%d pixels, over the limit of %d a side", from.X, from.Y, maxResizedSide)
	}
	channels := s.Shape[0]
	old := *s
	s.Shape = [3]int{channels, size[0], size[1]}
	if err := allocate(s, s.Len(), resizingBytes(from, to)+2*int64(from.X)*int64(from.Y)); err != nil {
		return err
	}
	scaler := filter.NewScaler(to.X, to.Y, from.X, from.Y)
	plane := image.NewGray16(image.Rectangle{Max: from})
	resized := image.NewRGBA64(image.Rectangle{Max: to})
	for sample := range s.Len() {
		for c := range channels {
			takePlane(plane, &old, sample*old.Width()+c)
			scaler.Scale(resized, resized.Rect, plane, plane.Rect, draw.Src, nil)
			putPlane(s, sample*s.Width()+c, resized)
		}
	}
	return nil
}

// takePlane copies one channel of a sample, whose first value is at the given place.
func takePlane(dst *image.Gray16, s *raw.Samples, at int) {
	for y := range s.Shape[1] {
		for x := range s.Shape[2] {
			if s.Deep {
				dst.SetGray16(x, y, color.Gray16{Y: uint16(s.Floats[at])})
			} else {
				dst.SetGray16(x, y, color.Gray16{Y: widen(s.Bytes[at])})
			}
			at += s.Shape[0]
		}
	}
}

// putPlane is the reverse of takePlane.
func putPlane(dst *raw.Samples, at int, plane *image.RGBA64) {
	for y := range dst.Shape[1] {
		for x := range dst.Shape[2] {
			level := plane.RGBA64At(x, y).R
			if dst.Deep {
				dst.Floats[at] = float32(level)
			} else {
				dst.Bytes[at] = nearestByte(uint32(level))
			}
			at += dst.Shape[0]
		}
	}
}
