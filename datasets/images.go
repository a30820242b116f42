package datasets

import (
	"bufio"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg" // for image.Decode
	_ "image/png"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/unicode/norm"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

func isImageName(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(filepath.Ext(name)))
}

// findImages lists the images at or below a path, in order of name, and counts the other files.
func findImages(path string) (files []string, others int, err error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return []string{path}, 0, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case name != "." && isHidden(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || isHidden(entry.Name()):
		case isImageName(name):
			files = append(files, filepath.Join(path, name))
		default:
			others++
		}
		return nil
	})
	return files, others, err
}

// imagesByClass lists the images in a folder's subfolders, whose names are the labels.
func (rd *reading) imagesByClass(f folder, names []string) (files, labels []string, err error) {
	skipped := 0
	for _, name := range names {
		if info, err := fs.Stat(f, name); err != nil || !info.IsDir() {
			skipped++
			continue
		}
		found, others, err := findImages(f.join(name))
		if err != nil {
			return nil, nil, err
		}
		name = norm.NFC.String(name) // macOS may store an accent apart from its letter
		files, labels, skipped = append(files, found...), append(labels, slices.Repeat([]string{name}, len(found))...), skipped+others
	}
	if len(files) > 0 && skipped > 0 {
		rd.notes = append(rd.notes, fmt.Sprintf("%s: %d files are skipped: only PNG and JPEG images in a class's folder are read", f.path, skipped))
	}
	return files, labels, nil
}

func openImage(path string, use func(*bufio.Reader) error) error {
	return diskFolder(filepath.Dir(path)).read(filepath.Base(path), func(r *bufio.Reader, _ int64) error {
		if err := use(r); err != nil {
			return fmt.Errorf("this is not a whole PNG or JPEG image (%w); replace or remove it", err)
		}
		return nil
	})
}

// measure checks every header before any image is decoded, and settles the shape if it is still open.
func (rd *reading) measure(files []string) error {
	shape, like, stored := rd.shape, "the model takes", int64(0)
	if shape != [3]int{} && shape[0] != 1 && shape[0] != 3 {
		return fmt.Errorf("%s: this is an image, and the model takes %s", files[0], flat.Dimensions(shape[:]))
	}
	for _, path := range files {
		var c image.Config
		if err := openImage(path, func(r *bufio.Reader) (err error) { c, _, err = image.DecodeConfig(r); return }); err != nil {
			return err
		}
		if shape == [3]int{} {
			shape, like = [3]int{1, c.Height, c.Width}, path+" is"
		}
		switch {
		case int64(c.Width)*int64(c.Height) > maxPixels:
			return fmt.Errorf("%s: the image is %d×%d pixels, over the limit of %s in all", path, c.Width, c.Height, humanize.Comma(maxPixels))
		case c.Height != shape[1] || c.Width != shape[2]:
			return fmt.Errorf("%s: the image is %d×%d pixels, but %s %d×%d; resize the images to one size", path, c.Width, c.Height, like, shape[2], shape[1])
		case rd.shape == [3]int{} && !isGrey(c.ColorModel):
			shape[0] = 3
		}
		if info, err := os.Stat(path); err == nil {
			stored += info.Size()
		}
	}
	rd.shape = shape
	if _, err := arrayBytes(append([]int{len(files)}, shape[:]...), 1, stored); err != nil {
		return fmt.Errorf("%s and the images beside it: %w", files[0], err)
	}
	return nil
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

func (rd *reading) images(files, labels []string) (*raw, error) {
	if err := rd.measure(files); err != nil {
		return nil, err
	}
	r := &raw{shape: rd.shape}
	if err := allow(int64(len(files)) * int64(r.width())); err != nil {
		return nil, fmt.Errorf("%s and the images beside it: %w", files[0], err)
	}
	r.bytes = make([]byte, 0, len(files)*r.width())
	for i, path := range files {
		var m image.Image
		if err := openImage(path, func(body *bufio.Reader) (err error) { m, _, err = image.Decode(body); return }); err != nil {
			return nil, err
		}
		r.bytes = appendPixels(r.bytes, m, r.shape)
		r.labels.add(labels[i])
	}
	return r, nil
}

// appendPixels adds an image as grey or RGB bytes. What is transparent becomes white.
func appendPixels(dst []byte, m image.Image, shape [3]int) []byte {
	for y := range shape[1] {
		for x := range shape[2] {
			r, g, b, a := m.At(x, y).RGBA()
			r, g, b = r+0xffff-a, g+0xffff-a, b+0xffff-a
			if shape[0] == 1 {
				dst = append(dst, byte((299*r+587*g+114*b)/1000>>8)) // ITU-R 601 luma
			} else {
				dst = append(dst, byte(r>>8), byte(g>>8), byte(b>>8))
			}
		}
	}
	return dst
}
