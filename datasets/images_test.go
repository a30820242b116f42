package datasets

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// imageFile returns one of the files that testdata/make_images.py wrote with Pillow.
func imageFile(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "images", name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func encodePNG(picture image.Image) []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, picture)
	return file.Bytes()
}

func deepPixel(level uint16) []byte {
	picture := image.NewGray16(image.Rect(0, 0, 1, 1))
	picture.SetGray16(0, 0, color.Gray16{level})
	return encodePNG(picture)
}

// unscaled loads a folder as both sets, with values from 0 to 1.
func unscaled(t testing.TB, o Options) *Dataset {
	t.Helper()
	o.TestPath = o.Path
	o.Mean = []float64{0}
	o.Std = []float64{1}
	return load(t, o)
}

func inputsOf(t *testing.T, path string, s *Schema) *Set {
	t.Helper()
	set, _, err := LoadInputs(Options{Path: path, Schema: s})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func refusedWithAll(t *testing.T, o Options, wanted ...string) {
	t.Helper()
	_, err := Load(o)
	for _, want := range wanted {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

// Each file has a name that says nothing of its format.
func TestImagesMatchPillow(t *testing.T) {
	var cases map[string]struct {
		File             string
		Resize           []int
		Shape            [3]int
		White, Tolerance float64
		Levels           []float64
	}
	if err := json.Unmarshal(imageFile(t, "pillow.json"), &cases); err != nil || len(cases) < 40 {
		t.Fatalf("%d cases, error %v", len(cases), err)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			dir := folderOf(t, map[string][]byte{"a/scan": imageFile(t, c.File), "b/scan.jpg": imageFile(t, c.File)})
			d := unscaled(t, Options{Path: dir, Resize: c.Resize})
			if d.Schema.Shape != c.Shape || d.Train.Len() != 2 {
				t.Fatalf("%d samples of %v, want 2 of %v", d.Train.Len(), d.Schema.Shape, c.Shape)
			}
			for at, x := range sample(d.Train, 0) {
				if got := math.Round(float64(x) * c.White); math.Abs(got-c.Levels[at]) > c.Tolerance {
					t.Fatalf("value %d is %v, want %v", at, got, c.Levels[at])
				}
			}
			equal(t, sample(inputsOf(t, filepath.Join(dir, "a/scan"), &d.Schema), 0), sample(d.Train, 0)...)
		})
	}
}

func TestTheLowByteOfSixteenBitsIsKept(t *testing.T) {
	dir := folderOf(t, map[string][]byte{"a/0.png": deepPixel(50), "b/0.png": deepPixel(150)})
	d := load(t, Options{Path: dir, TestPath: dir, Mean: []float64{100.0 / 65535}, Std: []float64{50.0 / 65535}})
	if dark, light := sample(d.Test, 0)[0], sample(d.Test, 1)[0]; math.Abs(float64(dark+1))+math.Abs(float64(light-1)) > 1e-5 {
		t.Errorf("the inputs are %v and %v, want -1 and 1", dark, light)
	}
	noted(t, load(t, Options{Path: dir, TestPath: dir}), "set data.mean = 0.001526 and data.std = 0.000763")
}

func TestEitherDepthGivesTheSameInputs(t *testing.T) {
	shallow, deep := image.NewGray(image.Rect(0, 0, 256, 1)), image.NewGray16(image.Rect(0, 0, 256, 1))
	for level := range 256 {
		shallow.Set(level, 0, color.Gray{uint8(level)})
		deep.Set(level, 0, color.Gray{uint8(level)})
	}
	eight, sixteen := encodePNG(shallow), encodePNG(deep)
	inputs := folderOf(t, map[string][]byte{"8.png": eight, "16.png": sixteen})
	var want []float32
	for _, depths := range [][3][]byte{{eight, eight, eight}, {eight, eight, sixteen}, {sixteen, eight, eight}} {
		d := load(t, Options{Mean: []float64{0.3}, Std: []float64{0.7}, Path: folderOf(t, map[string][]byte{
			"train/a/0.png": depths[0], "train/b/0.png": depths[1], "test/a/0.png": depths[2],
		})})
		if want == nil {
			want = sample(d.Train, 0)
		}
		for _, got := range [][]float32{
			sample(d.Train, 0), sample(d.Train, 1), sample(d.Test, 0),
			sample(inputsOf(t, filepath.Join(inputs, "8.png"), &d.Schema), 0),
			sample(inputsOf(t, filepath.Join(inputs, "16.png"), &d.Schema), 0),
		} {
			equal(t, got, want...)
		}
	}
}

func TestWhatIsDoneToSomeImagesIsNoted(t *testing.T) {
	d := unscaled(t, Options{Path: folderOf(t, map[string][]byte{
		"a/1.tif": imageFile(t, "pages.tiff"), "a/2.gif": imageFile(t, "frames.gif"), "a/3.jpg": imageFile(t, "turn-3.jpg"),
		"b/1.png": imageFile(t, "grey-16.png"), "b/2.heic": []byte(heicStart), "c/notes.txt": nil,
	})})
	noted(t, d, "frames or pages is read: 2 of 4 images")
	noted(t, d, "EXIF tags say: 1 of 4 images")
	noted(t, d, "16 bits among 8")
	noted(t, d, "1 images are skipped as valid but unsupported (HEIC)")
	noted(t, d, `hold no images, and are not classes: ["c"]`)
}

const heicStart = "\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic"

func TestARefusalListsEveryBadImage(t *testing.T) {
	good, restarts := imageFile(t, "rgb.png"), imageFile(t, "restarts.jpg")
	compressed := imageFile(t, "grey.bmp")
	compressed[30] = 1 // run lengths
	planes := imageFile(t, "rgb.tiff")
	planes[bytes.Index(planes, []byte("\x1c\x01\x03\x00\x01\x00\x00\x00"))+8] = 2
	refusedWithAll(t, Options{Resize: []int{4}, Path: folderOf(t, map[string][]byte{
		"train/a/good.png": good, "train/a/1.jpg": restarts, "test/a/2.jpg": restarts,
		"train/a/3.jpg": restarts[:len(restarts)-40], "train/b/4.png": good[:len(good)-20], "train/b/5.png": nil,
		"train/b/6.jpg": []byte(heicStart), "test/b/7": imageFile(t, "float.tiff"),
		"test/b/8.webp": imageFile(t, "animated.webp"), "test/b/9.bmp": compressed, "test/b/10.tif": planes,
	})},
		"10 of 11 images cannot be used",
		"1.jpg: valid but unsupported: progressive JPEG with restart markers", "2.jpg: valid but unsupported: progressive",
		"3.jpg: this is not a whole JPEG", "4.png: this is not a whole PNG", "5.png: this is not a whole",
		"6.jpg: valid but unsupported: HEIC", "7: valid but unsupported: TIFF (sample format)",
		"8.webp: valid but unsupported: animated", "9.bmp: valid but unsupported: BMP", "10.tif: valid but unsupported",
	)
	many := map[string][]byte{}
	for i := range 103 {
		many[fmt.Sprintf("a/%03d.png", i)] = nil
	}
	refusedWithAll(t, Options{Path: folderOf(t, many)}, "099.png", "and 3 more files")
	refusedWithAll(t, Options{Path: folderOf(t, map[string][]byte{
		"a/1.png": good, "b/1.png": good, "c/1.heic": []byte(heicStart), "c/2.pgm": []byte("P5 1 1 255 x"),
	})}, "1.heic: valid but unsupported: HEIC", "2.pgm: valid but unsupported: Netpbm")
}

func TestPhotosOfMixedSizesAreResizedAsTheRefusalOffers(t *testing.T) {
	dir := folderOf(t, map[string][]byte{
		"a/0.jpg": imageFile(t, "rgb.jpg"), "a/1.jpg": imageFile(t, "rgb.jpg"), "b/0.png": imageFile(t, "noise.png"),
	})
	refusedWithAll(t, Options{Path: dir}, "23×31 pixels once it is turned", "0.jpg is 12×8", "\n[data]\nresize = 8")
	d := unscaled(t, Options{Path: dir, Resize: []int{8}})
	equal(t, d.Schema.Shape[:], 3, 8, 8)
	equal(t, inputsOf(t, dir, &d.Schema).bytes, d.Train.bytes...)
	equal(t, load(t, Options{Path: dir, TestPath: dir, Schema: &d.Schema}).Test.bytes, d.Train.bytes...)

	refused(t, Options{Path: dir, Schema: &d.Schema, Resize: []int{9}}, "asks for 9×9, but the model takes 3×8×8")
	refused(t, Options{Path: dir, Resize: []int{1, 2, 3}}, "give a side, or a height and a width")
	refused(t, Options{Path: dir, Resize: []int{0}}, "from 1 to 4096")
	d.Schema.Resize = false
	refused(t, Options{Path: dir, Schema: &d.Schema}, "--set data.resize=8,8")
}

// claiming returns a file of each format whose header claims a square of the given side.
func claiming(t *testing.T, side uint16) map[string][]byte {
	little, big := binary.LittleEndian, binary.BigEndian
	claims := map[string][]byte{}
	for _, name := range []string{"rgb.png", "rgb.jpg", "rgb.bmp", "rgb.tiff", "rgb.gif", "turn.webp"} {
		file := imageFile(t, name)
		put := func(order binary.ByteOrder, first, second int) {
			order.PutUint16(file[first:], side)
			order.PutUint16(file[second:], side)
		}
		switch filepath.Ext(name) {
		case ".png":
			put(big, 18, 22)
			big.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
		case ".jpg":
			frame := bytes.Index(file, []byte{0xff, 0xc0})
			put(big, frame+5, frame+7)
		case ".bmp":
			put(little, 18, 22)
		case ".tiff":
			put(little, 18, 30) // the values of the first two tags
		case ".gif":
			put(little, 6, 8)
		case ".webp":
			put(little, 24, 27)
		}
		claims["a/"+name] = file
	}
	return claims
}

func TestHugeImagesAreRefusedBeforeMemoryIsTaken(t *testing.T) {
	for _, c := range []struct {
		side   uint16
		resize []int
		want   string
	}{
		{5000, nil, "over the limit of 16,777,216 in all"},
		{40000, []int{8}, "over the limit of 268,435,456 in all"},
		{16000, []int{8}, "over the limit of 250 times its size"},
	} {
		dir := folderOf(t, claiming(t, c.side))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Load(Options{Path: dir, Resize: c.resize})
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; err == nil || strings.Count(err.Error(), c.want) != 6 || taken > 4<<20 {
			t.Errorf("a side of %d took %d bytes, with the error %v", c.side, taken, err)
		}
	}
	refused(t, Options{Resize: []int{4096}}, "6000 images of 1×4096×4096 take 94 GiB, over the limit of 8.0 GiB")
}

// loadsOrIsRefused checks that a file of any content gives samples of the promised size and range, or an error.
func loadsOrIsRefused(t *testing.T, path string, content []byte) {
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
	schema := &Schema{Shape: [3]int{1, 2, 2}, Mean: []float32{0}, Std: []float32{1}}
	set, _, err := LoadInputs(Options{Path: path, Schema: schema})
	if err != nil && !strings.Contains(err.Error(), path) {
		t.Errorf("the error %q does not name the file", err)
	}
	if err == nil && (set.Len() != 1 || slices.Max(sample(set, 0)) > 1) {
		t.Errorf("%d samples, the first %v", set.Len(), sample(set, 0))
	}
}

var oneOfEachFormat = []string{"rgba-16.png", "turn-6.jpg", "progressive.jpg", "grey.bmp", "lzw.tiff", "lossy.webp", "frames.gif"}

func TestDamagedImagesAreReadOrRefused(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(t.TempDir(), "x.png")
	for _, name := range oneOfEachFormat {
		for range 20 {
			content := imageFile(t, name)
			content[random.IntN(len(content))] ^= 1 << random.IntN(8)
			loadsOrIsRefused(t, path, content)
			loadsOrIsRefused(t, path, content[:random.IntN(len(content))])
		}
	}
}

func FuzzImage(f *testing.F) {
	for _, name := range oneOfEachFormat {
		f.Add(imageFile(f, name))
	}
	f.Fuzz(func(t *testing.T, content []byte) { loadsOrIsRefused(t, filepath.Join(t.TempDir(), "x.png"), content) })
}
