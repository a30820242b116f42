package images

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/bep/imagemeta"
	"github.com/dustin/go-humanize"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// The most that one image may have. A photo that is resized can be that of a 200-megapixel phone.
const (
	maxPixels        = 4096 * 4096
	maxResizedPixels = 16384 * 16384
	maxResizedSide   = 1<<16 - 1
	maxGzippedBytes  = 128 << 20
)

// file is an image file, with what its header says.
type file struct {
	path   string
	format *format
	size   int64       // on disk
	stored image.Point // the width and height, before it is turned
	turn   orientation
	// grey is set if the file can hold no colour. With a palette, only the pixels can tell.
	grey, paletted bool
	deep           bool // it has 16 bits a channel
	progressive    bool
	hasMoreFrames  bool
	// problem is why it cannot be used, or nil.
	problem error
}

// upright returns the width and height that a viewer shows.
func (f *file) upright() image.Point { return f.turn.size(f.stored) }

func (f *file) pixels() int64 { return int64(f.stored.X) * int64(f.stored.Y) }

// use calls read with the file's content, and turns a decoder's panic into an error.
func (f *file) use(read func(content *io.SectionReader) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = f.explain(fmt.Errorf("its decoder failed: %v", cause))
		}
	}()
	info, err := os.Stat(f.path)
	if err != nil {
		return errors.Unwrap(err) // without the path
	}
	if !info.Mode().IsRegular() {
		return errors.New("this is not a plain file")
	}
	f.size = info.Size()
	opened, err := os.Open(f.path)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = opened.Close() }()
	content := io.NewSectionReader(opened, 0, f.size)
	if files.IsGzip(readHead(content)) {
		content, err = unzip(f.path)
		if err != nil {
			return err
		}
	}
	return read(content)
}

func readHead(content io.ReaderAt) []byte {
	head := make([]byte, headBytes)
	n, _ := content.ReadAt(head, 0) // the decoder will meet any error again
	return head[:n]
}

// unzip returns the content of a gzipped image.
func unzip(path string) (*io.SectionReader, error) {
	var content []byte
	folder, name := files.Split(path)
	err := folder.Use(name, func(r *bufio.Reader, size int64) (err error) {
		content, err = io.ReadAll(io.LimitReader(limits.Expansion(r, size), maxGzippedBytes))
		if len(content) == maxGzippedBytes {
			return fmt.Errorf("a gzipped image must be under %s; unzip it", humanize.IBytes(maxGzippedBytes))
		}
		return files.CutShort(err)
	})
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), err
}

// fromStart returns a reader of the content that has a position of its own.
func fromStart(content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(content, 0, content.Size())
}

// readHeader fills in all that can be known without decoding, and checks it against the limits.
func (f *file) readHeader(q raw.Request) error {
	return f.use(func(content *io.SectionReader) error {
		head := readHead(content)
		f.format = formatOf(head, f.path)
		switch {
		case f.format != nil && f.format.decode == nil:
			return unsupportedError(f.format.name)
		case f.format == nil || formatOf(head, "") == nil:
			f.format = nil
			return f.explain(errors.New("it does not start as one"))
		}
		config, err := f.format.config(fromStart(content))
		if err != nil {
			return f.explain(err)
		}
		f.stored = image.Pt(config.Width, config.Height)
		if err := f.checkSize(q, content.Size()); err != nil {
			return err
		}
		palette, paletted := config.ColorModel.(color.Palette)
		f.paletted = paletted
		f.grey = config.ColorModel == color.GrayModel || config.ColorModel == color.Gray16Model ||
			paletted && f.format != gifFormat && !slices.ContainsFunc(palette, hasColour) // a frame may have its own
		f.progressive = f.format == jpegFormat && readJPEGCoding(fromStart(content), false).progressive
		if q.FirstRules {
			return nil
		}
		f.grey = f.grey || f.format == pngFormat && isGreyWithAlpha(head)
		f.deep = !paletted && slices.Contains(deepModels, config.ColorModel)
		f.hasMoreFrames = f.format == tiffFormat && hasSecondPage(content, head)
		return f.readTags(content)
	})
}

var deepModels = []color.Model{color.Gray16Model, color.RGBA64Model, color.NRGBA64Model}

func hasColour(c color.Color) bool {
	r, g, b, _ := c.RGBA()
	return r != g || g != b
}

// errNeedsResize marks the problems that data.resize would settle.
var errNeedsResize = errors.New("resize it")

func (f *file) checkSize(q raw.Request, contentSize int64) error {
	size := fmt.Sprintf("the image is %d×%d pixels", f.stored.X, f.stored.Y)
	longest := max(f.stored.X, f.stored.Y)
	switch {
	case f.stored.X < 1 || f.stored.Y < 1:
		return errors.New(size)
	case longest > maxResizedPixels || f.pixels() > maxResizedPixels:
		return fmt.Errorf("%s, over the limit of %s in all", size, humanize.Comma(maxResizedPixels))
	case q.Resizes() && longest > maxResizedSide:
		return fmt.Errorf("%s, over the limit of %s a side", size, humanize.Comma(maxResizedSide))
	case !q.Resizes() && f.pixels() > maxPixels:
		return fmt.Errorf("%s, over the limit of %s in all; %w", size, humanize.Comma(maxPixels), errNeedsResize)
	}
	// A decoder takes all the memory before it finds that the pixels are not there.
	if _, err := limits.ArrayBytes([]int{f.stored.Y, f.stored.X}, 1, contentSize); err != nil {
		return fmt.Errorf("%s: %w", size, err)
	}
	return nil
}

// readTags finds the orientation, and what else the decoders do not tell.
func (f *file) readTags(content *io.SectionReader) error {
	if f.format.tags == imagemeta.ImageFormatAuto {
		return nil
	}
	const separatePlanes = 2
	hasPlanes := false
	// Damaged tags leave the image as it is stored, as they do in a viewer.
	found, _ := imagemeta.Decode(imagemeta.Options{
		R: fromStart(content), ImageFormat: f.format.tags, Sources: imagemeta.EXIF | imagemeta.CONFIG,
		ShouldHandleTag: func(tag imagemeta.TagInfo) bool {
			return tag.Namespace == "IFD0" && (tag.Tag == "Orientation" || tag.Tag == "PlanarConfiguration")
		},
		HandleTag: func(tag imagemeta.TagInfo) error {
			value, _ := tag.Value.(uint16)
			if tag.Tag == "Orientation" {
				f.turn = orientationOf(value)
			} else {
				hasPlanes = value == separatePlanes
			}
			return nil
		},
	})
	f.hasMoreFrames = f.hasMoreFrames || found.ImageConfig.FrameCount > 1
	switch {
	case f.format == webpFormat && f.hasMoreFrames:
		return unsupportedError("animated WebP")
	case f.format == tiffFormat && hasPlanes && !f.grey && !f.paletted: // the decoder would mix the planes up
		return unsupportedError("TIFF with a plane for each colour")
	}
	return nil
}

// decode hands the picture to take. A panic there is caught too, since a damaged file can give a faulty picture.
func (f *file) decode(take func(image.Image)) error {
	return f.use(func(content *io.SectionReader) error {
		picture, err := f.format.decode(fromStart(content))
		switch {
		case err != nil && f.progressive && readJPEGCoding(fromStart(content), true).defeatsDecoder():
			return unsupportedError("progressive JPEG with restart markers and subsampled colours")
		case err != nil:
			return f.explain(err)
		case picture.Bounds() != image.Rectangle{Max: f.stored}:
			return f.explain(errors.New("its size is not the one in its header"))
		}
		take(picture)
		return nil
	})
}

// decodingBytes is about the most memory that decoding takes.
func (f *file) decodingBytes() int64 {
	perPixel := int64(4)
	switch {
	case f.progressive: // all coefficients are kept, at 4 bytes each, until the last scan
		perPixel = 16
	case f.format != jpegFormat: // a pass, a strip or a transform may be as large as the image
		perPixel = 8
	}
	if f.deep {
		perPixel *= 2
	}
	return perPixel * f.pixels()
}

// unsupportedError names a kind of image that is valid, and that no decoder here reads.
type unsupportedError string

func (e unsupportedError) Error() string { return "valid but unsupported: " + string(e) }

// explain words a decoder's error.
func (f *file) explain(err error) error {
	_, ofPNG := errors.AsType[png.UnsupportedError](err)
	_, ofJPEG := errors.AsType[jpeg.UnsupportedError](err)
	_, ofTIFF := errors.AsType[tiff.UnsupportedError](err)
	switch {
	case f.format == nil:
		return fmt.Errorf("this is not a whole %s image (%w)", Formats, err)
	case errors.Is(err, bmp.ErrUnsupported):
		return unsupportedError("BMP that is compressed, has 16 bits a pixel or has a rare header")
	case ofPNG || ofJPEG || ofTIFF:
		_, feature, _ := strings.Cut(err.Error(), "feature: ")
		return unsupportedError(fmt.Sprintf("%s (%s)", f.format.name, feature))
	}
	return fmt.Errorf("this is not a whole %s image (%w)", f.format.name, err)
}
