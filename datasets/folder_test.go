package datasets

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"path/filepath"
	"strings"
	"testing"
)

// picture returns a PNG of one colour, two pixels wide.
func picture(c color.Color, height int) []byte {
	var m draw.Image = image.NewNRGBA(image.Rect(0, 0, 2, height))
	if _, grey := c.(color.Gray); grey {
		m = image.NewGray(m.Bounds())
	}
	draw.Draw(m, m.Bounds(), image.NewUniform(c), image.Point{}, draw.Src)
	var file bytes.Buffer
	_ = png.Encode(&file, m)
	return file.Bytes()
}

func TestImagesByClass(t *testing.T) {
	var black bytes.Buffer
	_ = jpeg.Encode(&black, image.NewGray(image.Rect(0, 0, 2, 1)), nil)
	dir := folderOf(t, map[string][]byte{
		"Train/cat/a.png": picture(color.NRGBA{10, 20, 30, 255}, 1), "Train/cat/._a.png": nil, "Train/cat/notes.txt": nil,
		"Train/dog/deep/b.JPG": black.Bytes(), "test/dog/c.png": picture(color.NRGBA{}, 1),
	})
	d := load(t, Options{Path: dir})
	equal(t, d.Schema.Shape[:], 3, 1, 2)
	equal(t, d.Schema.Classes, "cat", "dog")
	equal(t, d.Train.bytes, 10, 20, 30, 10, 20, 30, 0, 0, 0, 0, 0, 0)
	equal(t, d.Test.bytes, 255, 255, 255, 255, 255, 255)
	equal(t, d.Test.labels, 1)
	noted(t, d, "1 files are skipped")

	grey := load(t, Options{Path: folderOf(t, map[string][]byte{
		"train/a.png": picture(color.Gray{7}, 1), "raw/a.png": picture(color.Gray{9}, 1),
	})})
	equal(t, grey.Schema.Classes, "raw", "train")
	set, names, err := LoadInputs(Options{Path: filepath.Join(dir, "Train"), Schema: &grey.Schema})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, set.bytes, 18, 18, 0, 0)
	equal(t, names[:1], filepath.Join(dir, "Train/cat/a.png"))
}

func TestBadImagesAreNamed(t *testing.T) {
	good := picture(color.Gray{}, 1)
	huge := bytes.Clone(good)
	binary.BigEndian.PutUint64(huge[16:], 50_000<<32|50_000)
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	for want, content := range map[string][]byte{
		"b.png: the image is 2×3 pixels, but": picture(color.Gray{}, 3),
		"b.png: this is not a whole":          good[:len(good)-20],
		"50000×50000 pixels, over the limit":  huge,
	} {
		refused(t, Options{Path: folderOf(t, map[string][]byte{"a/a.png": good, "b/b.png": content})}, want)
	}
}

const leafSample = `{"users":["u","v"],"num_samples":[2,1],` +
	`"user_data":{"u":{"x":[[1,2],[3,4]],"y":[0,1]},"v":{"y":[1.0],"x":[[5, 6]]}}}`

func TestLEAF(t *testing.T) {
	d := load(t, Options{Path: folderOf(t, map[string][]byte{
		"train/a.json":    []byte(leafSample),
		"train/b.json.gz": gzipped([]byte(`{"user_data":{"u":{"x":[[7,8]],"y":["0"]}}}`)),
		"test/a.json":     []byte(leafSample),
	})})
	equal(t, d.Train.floats, 1, 2, 3, 4, 5, 6, 7, 8)
	equal(t, d.Train.labels, 0, 1, 1, 0)
	equal(t, d.Train.users, 0, 0, 1, 0)
	equal(t, d.Test.labels, 0, 1, 1)
	for want, change := range map[string][2]string{
		`user "v": x holds null`:       {"5,", "null,"},
		"sample 0 has 1 values":        {"5,", ""},
		"1 labels for 2 samples":       {"[0,1]", "[0]"},
		"sets of text":                 {"[5, 6]", `"to be"`},
		"has the label 1.5":            {"1.0", "1.5"},
		"a.json: this is not LEAF":     {"user_data", "data"},
		"a.json: the file is cut shor": {"}}}", "}"},
	} {
		refused(t, Options{Path: fileOf(t, "a.json", strings.Replace(leafSample, change[0], change[1], 1))}, want)
	}
}

func TestArraysAsInputs(t *testing.T) {
	d := load(t, Options{Path: "testdata/hwc_uint8.npz"})
	set, _, err := LoadInputs(Options{Path: "testdata/chw_uint8.npz", Schema: &d.Schema})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, sample(set, 0), sample(d.Test, 0)...)

	const header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 2), }\n"
	table := Schema{Shape: [3]int{2, 1, 1}, Columns: make([]Column, 2), Mean: []float32{1, 1}, Std: []float32{2, 4}}
	npy := "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header + "\x05\x05"
	if set, _, err = LoadInputs(Options{Path: fileOf(t, "x.npy", npy), Schema: &table}); err != nil {
		t.Fatal(err)
	}
	equal(t, sample(set, 0), 2, 1)
}
