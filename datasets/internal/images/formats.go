package images

import (
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bep/imagemeta"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
	"golang.org/x/image/webp"
)

// Formats names the formats that are read, for messages.
const Formats = "PNG, JPEG, BMP, TIFF, WebP or GIF"

// format is a kind of image file. One that is known but not read has no decoder.
type format struct {
	name       string
	magic      []string // what a file starts with; ? stands for any byte
	extensions []string
	config     func(io.Reader) (image.Config, error)
	decode     func(io.Reader) (image.Image, error)
	tags       imagemeta.ImageFormat // zero if it has none
}

var (
	pngFormat = &format{
		name: "PNG", magic: []string{"\x89PNG\r\n\x1a\n"}, extensions: []string{".png"},
		config: png.DecodeConfig, decode: png.Decode, tags: imagemeta.PNG,
	}
	jpegFormat = &format{
		name: "JPEG", magic: []string{"\xff\xd8"}, extensions: []string{".jpg", ".jpeg"},
		config: jpeg.DecodeConfig, decode: jpeg.Decode, tags: imagemeta.JPEG,
	}
	bmpFormat = &format{
		name: "BMP", magic: []string{"BM????\x00\x00\x00\x00"}, extensions: []string{".bmp"},
		config: bmp.DecodeConfig, decode: bmp.Decode,
	}
	tiffFormat = &format{
		name: "TIFF", magic: []string{"II*\x00", "MM\x00*"}, extensions: []string{".tif", ".tiff"},
		config: tiff.DecodeConfig, decode: tiff.Decode, tags: imagemeta.TIFF,
	}
	webpFormat = &format{
		name: "WebP", magic: []string{"RIFF????WEBP"}, extensions: []string{".webp"},
		config: webp.DecodeConfig, decode: decodeWebP, tags: imagemeta.WebP,
	}
	gifFormat = &format{
		name: "GIF", magic: []string{"GIF87a", "GIF89a"}, extensions: []string{".gif"},
		config: gif.DecodeConfig, decode: decodeGIF, tags: imagemeta.GIF,
	}

	formats = []*format{
		pngFormat, jpegFormat, bmpFormat, tiffFormat, webpFormat, gifFormat,
		{name: "HEIC", magic: []string{"????ftyphei", "????ftypmif1"}},
		{name: "AVIF", magic: []string{"????ftypavi"}},
		{name: "JPEG XL", magic: []string{"\xff\x0a", "\x00\x00\x00\x0cJXL "}},
		{name: "JPEG 2000", magic: []string{"\x00\x00\x00\x0cjP  ", "\xff\x4f\xff\x51"}},
		{name: "BigTIFF", magic: []string{"II+\x00", "MM\x00+"}},
		{name: "Photoshop", magic: []string{"8BPS\x00"}},
		{name: "OpenEXR", magic: []string{"\x76\x2f\x31\x01"}},
		{name: "DICOM", magic: []string{strings.Repeat("?", 128) + "DICM\x02\x00"}},
		{name: "Netpbm", extensions: []string{".pbm", ".pgm", ".ppm", ".pnm"}}, // its magic could start a table
		{name: "SVG", extensions: []string{".svg"}},
	}
)

// headBytes is enough of a file for any format's magic.
const headBytes = 144

// formatOf goes by a file's first bytes, and failing that by its name. It returns nil for what is no image.
func formatOf(head []byte, name string) *format {
	for _, f := range formats {
		if slices.ContainsFunc(f.magic, func(magic string) bool { return startsWith(head, magic) }) {
			return f
		}
	}
	for _, f := range formats {
		if slices.Contains(f.extensions, strings.ToLower(filepath.Ext(name))) {
			return f
		}
	}
	return nil
}

func startsWith(head []byte, magic string) bool {
	if len(head) < len(magic) {
		return false
	}
	for i := range len(magic) {
		if magic[i] != '?' && magic[i] != head[i] {
			return false
		}
	}
	return true
}

// Identify reports whether a file is to be read as an image. If it is an image in a format that is not read,
// that format is named. The first rules knew only the names of PNG and JPEG files.
func Identify(path string, firstRules bool) (isImage bool, unsupported string) {
	f := formatOf(nil, path)
	if f == pngFormat || f == jpegFormat {
		return true, "" // whatever it holds, it is read or refused
	}
	if firstRules {
		return false, ""
	}
	f = formatOf(headOf(path), path)
	switch {
	case f == nil:
		return false, ""
	case f.decode == nil:
		return false, f.name
	}
	return true, ""
}

// headOf returns what can be had of a file's first bytes. It leaves a pipe alone, which could block or lose them.
func headOf(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, headBytes))
	return head
}
