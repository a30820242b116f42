package images

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

const (
	// The most lines that a refusal has for bad files, and for sizes.
	maxListedFiles = 100
	maxListedSizes = 5
	// checkedPixels is how much is decoded, only to find more bad files, once a refusal is certain. It takes well under
	// a second. A file counts for at least filePixels, since opening it takes time too.
	checkedPixels = 16 << 20
	filePixels    = 64 * 64
	// usualSide is the largest size that is offered for data.resize.
	usualSide = 64
)

// commonSize returns the size that all images must have or get, and words each other size that there is.
func commonSize(all []file, shape [3]int, q raw.Request) (size image.Point, misfits []string) {
	if q.Resizes() {
		return image.Pt(q.Resize[1], q.Resize[0]), nil
	}
	size = image.Pt(shape[2], shape[1])
	origin := "the training images are"
	if q.Model != [3]int{} {
		origin = "the model takes"
	}
	var examples []file // the first file of each other size
	counts := map[image.Point]int{}
	for _, f := range all {
		if f.problem != nil {
			continue
		}
		if size == (image.Point{}) {
			size = f.upright()
			origin = f.path + " is"
		}
		counts[f.upright()]++
		if f.upright() != size && counts[f.upright()] == 1 {
			examples = append(examples, f)
		}
	}
	for _, f := range examples[:min(len(examples), maxListedSizes)] {
		line := fmt.Sprintf("%s: the image is %d×%d pixels", f.path, f.upright().X, f.upright().Y)
		if f.turn.swap {
			line += " once it is turned by its EXIF tag"
		}
		line += fmt.Sprintf(", but %s %d×%d", origin, size.X, size.Y)
		if others := counts[f.upright()] - 1; others > 0 {
			line += fmt.Sprintf(" (and %d more of that size)", others)
		}
		misfits = append(misfits, line)
	}
	if len(examples) > maxListedSizes {
		misfits = append(misfits, fmt.Sprintf("and %d more sizes", len(examples)-maxListedSizes))
	}
	return size, misfits
}

// decodeSome looks for files whose headers are good and whose pixels are not. It reports whether it tried them all.
func decodeSome(all []file) bool {
	left := int64(checkedPixels)
	for i := range all {
		f := &all[i]
		if f.problem != nil {
			continue
		}
		left -= max(f.pixels(), filePixels)
		if left < 0 || limits.Allow(f.decodingBytes()) != nil {
			return false
		}
		f.problem = f.decode(func(image.Image) {})
	}
	return true
}

// refusal lists all that is wrong, and then what would settle it. checkedAll is set if every file was decoded.
func refusal(all []file, misfits []string, checkedAll bool, q raw.Request) error {
	var lines []string
	var bad, unsupported, tooLarge int
	for _, f := range all {
		if f.problem == nil {
			continue
		}
		bad++
		if _, is := errors.AsType[unsupportedError](f.problem); is {
			unsupported++
		} else if errors.Is(f.problem, errNeedsResize) {
			tooLarge++
		}
		if bad <= maxListedFiles {
			lines = append(lines, fmt.Sprintf("%s: %v", f.path, f.problem))
		}
	}
	if bad > maxListedFiles {
		lines = append(lines, fmt.Sprintf("and %d more files", bad-maxListedFiles))
	}
	var text strings.Builder
	if bad > 0 {
		fmt.Fprintf(&text, "%d of %d images cannot be used:", bad, len(all))
	} else {
		text.WriteString("the images must have one size:")
	}
	for _, line := range append(lines, misfits...) {
		text.WriteString("\n  " + line)
	}
	if !checkedAll {
		text.WriteString("\nOf some of the other files, only the headers were checked.")
	}
	if unsupported > 0 {
		text.WriteString("\n" + HowToConvert)
	}
	if bad > unsupported+tooLarge {
		text.WriteString("\nReplace or remove the files that are damaged or too large.")
	}
	if tooLarge > 0 || len(misfits) > 0 {
		text.WriteString("\n" + offerResize(all, q))
	}
	return errors.New(text.String())
}

// HowToConvert is the remedy for images that are valid but unsupported.
const HowToConvert = "Save the unsupported files again as plain PNG or JPEG, with Pillow or ImageMagick for example."

// offerResize proposes the model's size, or else a square that is no larger than the middle image.
func offerResize(all []file, q raw.Request) string {
	if q.Model != [3]int{} {
		return fmt.Sprintf("To resize them for the model, add: --set data.resize=%d,%d", q.Model[1], q.Model[2])
	}
	var sides []int
	for _, f := range all {
		if f.problem == nil || errors.Is(f.problem, errNeedsResize) {
			sides = append(sides, min(f.stored.X, f.stored.Y, usualSide))
		}
	}
	slices.Sort(sides)
	return fmt.Sprintf("To give all images one size, add these lines to the config:\n[data]\nresize = %d",
		sides[len(sides)/2])
}
