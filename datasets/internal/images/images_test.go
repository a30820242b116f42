package images

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"image/color/palette"
	"image/gif"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// The pin was made on amd64. It must hold on arm64 too, where the compiler fuses products and sums.
func TestResizingGivesTheSameBitsOnEveryProcessor(t *testing.T) {
	var list List
	for _, name := range []string{"noise.png", "rgba-16.png", "rgb.jpg", "lossy.webp", "grey.gif"} {
		list.Paths = append(list.Paths, "../../testdata/images/"+name)
		list.Labels = append(list.Labels, "")
	}
	sets, err := Read([]List{list}, [3]int{}, raw.Request{Resize: [2]int{67, 53}, Notes: new([]string)})
	if err != nil {
		t.Fatal(err)
	}
	if err := ResizeArray(sets[0], [2]int{29, 41}); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, sets[0].Floats))); got != "c942f3230557a040" {
		t.Errorf("the hash is %s", got)
	}
}

// Rounding must not darken or lighten, whatever the two sizes are.
func TestResizingKeepsAFlatImage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	side := func() int { return 1 + random.IntN(30) }
	for level := range 256 {
		s := &raw.Samples{Shape: [3]int{1 + random.IntN(5), side(), side()}}
		s.Labels.Add("")
		s.Bytes = bytes.Repeat([]byte{byte(level)}, s.Width())
		err := ResizeArray(s, [2]int{side(), side()})
		if err != nil || !slices.Equal(s.Bytes, bytes.Repeat([]byte{byte(level)}, s.Width())) {
			t.Fatalf("the level %d became %v, with the error %v", level, s.Bytes, err)
		}
	}
}

func TestADecodersPanicBecomesAnError(t *testing.T) {
	faulty := &format{name: "PNG", decode: func(io.Reader) (image.Image, error) { panic("index out of range") }}
	f := &file{path: "../../testdata/images/rgb.png", format: faulty}
	err := f.decodeInto(new(raw.Samples), 0)
	if err == nil || !strings.Contains(err.Error(), "not a whole PNG image (its decoder failed: index out of range)") {
		t.Errorf("error %v", err)
	}
}

func TestAGIFIsWhiteAroundASmallFrame(t *testing.T) {
	black := image.NewPaletted(image.Rect(1, 0, 2, 1), palette.WebSafe)
	var content bytes.Buffer
	screen := image.Config{ColorModel: color.Palette(palette.WebSafe), Width: 3, Height: 1}
	if err := gif.EncodeAll(&content, &gif.GIF{Image: []*image.Paletted{black}, Delay: []int{0}, Config: screen}); err != nil {
		t.Fatal(err)
	}
	picture, err := decodeGIF(&content)
	if err != nil {
		t.Fatal(err)
	}
	dst := &raw.Samples{Shape: [3]int{1, 1, 3}, Bytes: make([]byte, 3)}
	(&file{stored: image.Pt(3, 1)}).store(dst, 0, picture)
	if !slices.Equal(dst.Bytes, []byte{255, 0, 255}) {
		t.Errorf("the pixels are %v", dst.Bytes)
	}
}
