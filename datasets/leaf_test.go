package datasets

import (
	"bytes"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"
)

func TestLEAFThatNamesImages(t *testing.T) {
	pixel := func(level byte) []byte {
		var file bytes.Buffer
		if err := png.Encode(&file, &image.Gray{Pix: []byte{level}, Stride: 1, Rect: image.Rect(0, 0, 1, 1)}); err != nil {
			t.Fatal(err)
		}
		return file.Bytes()
	}
	faces := folderOf(t, map[string][]byte{"a.png": pixel(10), "b.png": pixel(20), "c.png": pixel(30), "bad.png": {1}})
	const names = `{"user_data":{"u":{"x":["c.png","a.jpg"],"y":[1,0]},"v":{"x":["b.jpg"],"y":[1]}}}`
	path := folderOf(t, map[string][]byte{"train/a.json": []byte(names), "test/a.json": []byte(names)})
	d := load(t, Options{Path: path, Images: faces, Resize: []int{1, 2}})
	equal(t, d.Train.bytes, 30, 30, 10, 10, 20, 20)
	equal(t, d.Train.labels, 1, 0, 1)
	equal(t, d.Train.users, 0, 0, 1)
	equal(t, d.Test.bytes, d.Train.bytes...)

	refused(t, Options{Path: path}, "set data.images")
	refused(t, Options{Path: path, Images: faces + "/a.png"}, "is a file")
	refused(t, Options{Path: fileOf(t, "a.json", leafSample), Images: faces}, "x must be a list of the names")
	for want, name := range map[string]string{
		`user "v": sample 0: there is no image "d.jpg"`: `"d.jpg"`,
		"not the name of a file within":                 `"../b.jpg"`,
		"1 labels for 2 samples":                        `"b.jpg","b.jpg"`,
		"bad.png":                                       `"bad.png"`,
	} {
		refused(t, Options{Path: fileOf(t, "a.json", strings.Replace(names, `"b.jpg"`, name, 1)), Images: faces}, want)
	}
	notes := load(t, Options{Path: "testdata/hwc_uint8.npz", Images: faces}).Notes
	if !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "data.images") }) {
		t.Errorf("the idle key has no note: %q", notes)
	}
}
