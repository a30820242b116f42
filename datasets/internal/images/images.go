// Package images finds PNG and JPEG files, and decodes them into samples of one shape.
package images

import (
	"bufio"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg" // for image.Decode
	_ "image/png"
	"io"
	"os"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

const maxPixels = 4096 * 4096 // of one image

// Read decodes a list of one or more images into the given shape. If that is zero, the images decide it:
// they have the size of the first, and one channel if all are grey.
func (l List) Read(shape [3]int) (*raw.Samples, error) {
	shape, err := measure(l.Paths, shape)
	if err != nil {
		return nil, err
	}
	samples := &raw.Samples{Shape: shape}
	if err := limits.Allow(int64(len(l.Paths)) * int64(samples.Width())); err != nil {
		return nil, blameAll(l.Paths, err)
	}
	samples.Bytes = make([]byte, 0, len(l.Paths)*samples.Width())
	for i, path := range l.Paths {
		picture, err := decodeFile(path, image.Decode)
		if err != nil {
			return nil, err
		}
		samples.Bytes = appendPixels(samples.Bytes, picture, shape)
		samples.Labels.Add(l.Labels[i])
	}
	return samples, nil
}

func blameAll(paths []string, err error) error {
	return fmt.Errorf("%s and the images beside it: %w", paths[0], err)
}

// decodeFile applies image.Decode or image.DecodeConfig to a file.
func decodeFile[T any](path string, decode func(io.Reader) (T, string, error)) (decoded T, err error) {
	folder, name := files.Split(path)
	err = folder.Read(name, func(r *bufio.Reader, _ int64) error {
		decoded, _, err = decode(r)
		if err != nil {
			return fmt.Errorf("this is not a whole PNG or JPEG image (%w); replace or remove it", err)
		}
		return nil
	})
	return decoded, err
}

// measure checks every header before any image is decoded, and settles the shape if it is zero.
func measure(paths []string, shape [3]int) ([3]int, error) {
	open := shape == [3]int{}
	if !open && shape[0] != 1 && shape[0] != 3 {
		return shape, fmt.Errorf("%s: this is an image, and the model takes %s", paths[0], flat.Dimensions(shape[:]))
	}
	origin := "the model takes" // of the size, for messages
	var stored int64
	for i, path := range paths {
		c, err := decodeFile(path, image.DecodeConfig)
		if err != nil {
			return shape, err
		}
		if open && i == 0 {
			shape = [3]int{1, c.Height, c.Width}
			origin = path + " is"
		}
		if int64(c.Width)*int64(c.Height) > maxPixels {
			return shape, fmt.Errorf("%s: the image is %d×%d pixels, over the limit of %s in all",
				path, c.Width, c.Height, humanize.Comma(maxPixels))
		}
		if c.Height != shape[1] || c.Width != shape[2] {
			return shape, fmt.Errorf("%s: the image is %d×%d pixels, but %s %d×%d; resize the images to one size",
				path, c.Width, c.Height, origin, shape[2], shape[1])
		}
		if open && !isGrey(c.ColorModel) {
			shape[0] = 3
		}
		if info, err := os.Stat(path); err == nil {
			stored += info.Size()
		}
	}
	if _, err := limits.ArrayBytes([]int{len(paths), shape[0], shape[1], shape[2]}, 1, stored); err != nil {
		return shape, blameAll(paths, err)
	}
	return shape, nil
}

func isGrey(model color.Model) bool {
	if palette, ok := model.(color.Palette); ok {
		return !slices.ContainsFunc(palette, func(c color.Color) bool {
			r, g, b, _ := c.RGBA()
			return r != g || g != b
		})
	}
	return model == color.GrayModel || model == color.Gray16Model
}

// appendPixels adds an image as grey or RGB bytes.
func appendPixels(dst []byte, picture image.Image, shape [3]int) []byte {
	for y := range shape[1] {
		for x := range shape[2] {
			r, g, b := overWhite(picture.At(x, y))
			if shape[0] == 1 {
				dst = append(dst, highByte(luma(r, g, b)))
			} else {
				dst = append(dst, highByte(r), highByte(g), highByte(b))
			}
		}
	}
	return dst
}

// overWhite returns the 16-bit channels of a colour that is laid over white.
// RGBA has multiplied them by alpha already, so what shows of the white is just added.
func overWhite(c color.Color) (r, g, b uint32) {
	r, g, b, alpha := c.RGBA()
	white := 0xffff - alpha
	return r + white, g + white, b + white
}

// luma is a colour's brightness by ITU-R 601.
func luma(r, g, b uint32) uint32 { return (299*r + 587*g + 114*b) / 1000 }

// highByte narrows a 16-bit channel to 8 bits: it is channel/256.
func highByte(channel uint32) byte { return byte(channel >> 8) }
