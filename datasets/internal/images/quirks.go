package images

// This file makes up for what the libraries' decoders leave to their callers, or get wrong.

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"image"
	"image/draw"
	"image/gif"
	"io"

	"golang.org/x/image/webp"
)

// decodeWebP widens the levels of a lossy file, which are those of video. Go takes every YCbCr image to have JPEG's
// full range, and would make black 16 and white 235.
func decodeWebP(r io.Reader) (image.Image, error) {
	picture, err := webp.Decode(r)
	switch p := picture.(type) {
	case *image.YCbCr:
		toFullRange(p)
	case *image.NYCbCrA:
		toFullRange(&p.YCbCr)
	}
	return picture, err
}

func toFullRange(p *image.YCbCr) {
	stretch(p.Y, 16, 219, 0)
	stretch(p.Cb, 128, 224, 128)
	stretch(p.Cr, 128, 224, 128)
}

// stretch maps each level v to (v − from)·255/span + to, rounded and clamped.
func stretch(plane []byte, from, span, to int) {
	var stretched [256]byte
	for v := range stretched {
		stretched[v] = byte(min(max(((v-from)*255+to*span+span/2)/span, 0), 255))
	}
	for i, v := range plane {
		plane[i] = stretched[v]
	}
}

// decodeGIF returns the first frame. It may cover only a part of the image, and the rest is then transparent.
func decodeGIF(r io.Reader) (image.Image, error) {
	var header bytes.Buffer
	screen, err := gif.DecodeConfig(io.TeeReader(r, &header))
	if err != nil {
		return nil, err
	}
	frame, err := gif.Decode(io.MultiReader(&header, r))
	whole := image.Rect(0, 0, screen.Width, screen.Height)
	if err != nil || frame.Bounds() == whole {
		return frame, err
	}
	picture := image.NewRGBA(whole)
	draw.Draw(picture, frame.Bounds(), frame, frame.Bounds().Min, draw.Src)
	return picture, nil
}

// isGreyWithAlpha reads a PNG's colour type. The decoder reports such a file as one in colour.
func isGreyWithAlpha(head []byte) bool {
	const colourTypeAt, greyWithAlpha = 25, 4
	return len(head) > colourTypeAt && head[colourTypeAt] == greyWithAlpha
}

// hasSecondPage reports whether a TIFF's first directory, which is a count and 12 bytes for each tag, links to another.
func hasSecondPage(content io.ReaderAt, head []byte) bool {
	var order binary.ByteOrder = binary.LittleEndian
	if head[0] == 'M' {
		order = binary.BigEndian
	}
	directory := int64(order.Uint32(head[4:]))
	var count, link [4]byte // they stay 0 beyond the end
	_, _ = content.ReadAt(count[:2], directory)
	_, _ = content.ReadAt(link[:], directory+2+12*int64(order.Uint16(count[:])))
	return order.Uint32(link[:]) != 0
}

// jpegCoding is what a JPEG's markers say of how it is coded.
type jpegCoding struct {
	progressive bool
	subsampled  bool // the colours have fewer pixels than the brightness
	restarts    bool // there is a restart interval
	ended       bool // the last marker was reached
}

// defeatsDecoder reports whether a whole file is of the kind that image/jpeg fails on. In a scan of one component, the
// standard counts the restart interval in single blocks. The decoder counts it in the groups of an interleaved scan,
// so with subsampling it runs into a marker that it does not expect yet.
func (c jpegCoding) defeatsDecoder() bool {
	return c.progressive && c.subsampled && c.restarts && c.ended
}

// readJPEGCoding goes through the markers: up to the first scan, or with toEnd through the whole file.
func readJPEGCoding(content io.Reader, toEnd bool) (c jpegCoding) {
	const (
		progressiveFrame = 0xc2
		firstRestart     = 0xd0
		startOfImage     = 0xd8
		endOfImage       = 0xd9
		startOfScan      = 0xda
		restartInterval  = 0xdd
	)
	r := bufio.NewReader(content)
	for {
		marker, err := nextMarker(r)
		if err != nil || marker == endOfImage || marker == startOfScan && !toEnd {
			c.ended = marker == endOfImage
			return c
		}
		if marker >= firstRestart && marker <= startOfImage {
			continue // these have no segment
		}
		// A segment starts with its length. A frame's goes on with the precision, the size, the number of
		// components, and the first one's name and sampling factors.
		segment, err := r.Peek(10)
		if err != nil {
			return c
		}
		switch marker {
		case progressiveFrame:
			c.progressive = true
			c.subsampled = segment[7] > 1 && segment[9] != 0x11
		case restartInterval:
			c.restarts = c.restarts || binary.BigEndian.Uint16(segment[2:]) > 0
		}
		_, _ = r.Discard(int(binary.BigEndian.Uint16(segment))) // the next read fails too
	}
}

// nextMarker skips to the next 0xff that is followed by neither 0 nor another 0xff, and returns what does follow.
func nextMarker(r io.ByteReader) (byte, error) {
	var previous byte
	for {
		b, err := r.ReadByte()
		if err != nil || previous == 0xff && b != 0 && b != 0xff {
			return b, err
		}
		previous = b
	}
}
