package datasets

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/datasets/internal/cifar"
)

// npy returns an array's file. The values are a slice of the type that dtype names.
func npy(dtype, shape string, values any) []byte {
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s,), }\n", dtype, shape)
	file, _ := binary.Append(fmt.Appendf(nil, "\x93NUMPY\x01\x00%c\x00%s", len(header), header), binary.LittleEndian, values)
	return file
}

type arrays map[string][]byte

// save writes a .npz file, and returns its path.
func (a arrays) save(t testing.TB) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range a {
		w, _ := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy"})
		_, _ = w.Write(content)
	}
	_ = archive.Close()
	return fileOf(t, "a.npz", packed.String())
}

// noise returns so many random bytes.
func noise(n int) []byte {
	values := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(values)
	return values
}

var (
	twoLabels = npy("|u1", "2, 1", []byte{0, 1})
	twoImages = npy("|u1", "2, 1, 2", []byte{1, 2, 3, 4})
)

func TestArraysUnderTheirManyNames(t *testing.T) {
	for _, list := range []string{
		"train_images train_labels test_images test_labels", "X_train Y_train X_test Y_test", "train_x train_y test_x test_y",
		"trainX trainY testX testY", "train_set_x train_set_y test_set_x test_set_y", "images labels test_images test_labels",
		"data target data_test target_test", "x_train y_train x_val y_val", "TRAINING_DATA TRAINING_LABELS valid_data valid_label",
	} {
		names := strings.Fields(list)
		d := load(t, Options{Path: arrays{
			names[0]: twoImages, names[1]: twoLabels,
			names[2]: npy("|u1", "1, 1, 2", []byte{5, 6}), names[3]: npy("|u1", "1", []byte{1}),
		}.save(t)})
		got := fmt.Sprintf("%d %d %d %d", d.Train.bytes, d.Train.labels, d.Test.bytes, d.Test.labels)
		if got != "[1 2 3 4] [0 1] [5 6] [1]" {
			t.Errorf("%s: got %s", list, got)
		}
	}
}

func TestMedMNISTAndItsUnusedArrays(t *testing.T) {
	set := arrays{
		"train_images": twoImages, "val_images": npy("|u1", "2, 1, 2", []byte{5, 6, 7, 8}),
		"test_images":  npy("|u1", "2, 1, 2", []byte{9, 9, 9, 9}),
		"train_labels": twoLabels, "val_labels": twoLabels, "test_labels": twoLabels,
	}
	d := load(t, Options{Path: set.save(t)})
	equal(t, d.Test.bytes, 9, 9, 9, 9)
	noted(t, d, `not used: ["val_images" "val_labels"]`)
	equal(t, inputsOf(t, set.save(t), &d.Schema).bytes, 9, 9, 9, 9)

	delete(set, "test_labels")
	d = load(t, Options{Path: set.save(t)})
	equal(t, d.Test.bytes, 5, 6, 7, 8)
	noted(t, d, "val_images and val_labels are the test set")
	noted(t, d, `not used: ["test_images"]`)

	for want, a := range map[string]arrays{
		"row 1 has 2 of the 3 labels set: this is multi-label": {"x": twoImages, "y": npy("|u1", "2, 3", []byte{1, 0, 0, 1, 1, 0})},
		"5×5×5 look like 3-D volumes":                          {"x": npy("|u1", "2, 5, 5, 5", noise(250)), "y": twoLabels},
		"these are 3-D volumes":                                {"x": npy("|u1", "2, 1, 2, 2, 2", noise(16)), "y": twoLabels},
		"the labels for the samples images are missing":        {"images": twoImages, "kinds": twoLabels},
	} {
		refused(t, Options{Path: a.save(t)}, want)
	}
}

func TestLabelsStayExact(t *testing.T) {
	for want, labels := range map[string][]byte{
		"-9007199254740993 -9007199254740992":         npy("<i8", "2", []int64{-1<<53 - 1, -1 << 53}),
		"9007199254740992 9007199254740993":           npy("<i8", "2", []int64{1 << 53, 1<<53 + 1}),
		"18446744073709551614 18446744073709551615":   npy("<u8", "2", []uint64{math.MaxUint64 - 1, math.MaxUint64}),
		"10000000000000000000 1000000000000000000000": npy("<f8", "2", []float64{1e19, 1e21}),
		"cafè café": npy("|S4", "2", []byte("caf\xe8caf\xe9")),
	} {
		path := arrays{"x": twoImages, "y": labels}.save(t)
		d := unscaled(t, Options{Path: path})
		equal(t, []string{d.Schema.Labels[d.Train.Label(0)], d.Schema.Labels[d.Train.Label(1)]}, strings.Fields(want)...)
		// A model file keeps the schema as JSON.
		var saved Schema
		text, _ := json.Marshal(d.Schema)
		if err := json.Unmarshal(text, &saved); err != nil {
			t.Fatal(err)
		}
		equal(t, unscaled(t, Options{Path: path, Schema: &saved}).Test.labels, d.Test.labels...)
	}
	refused(t, Options{Path: arrays{"x": twoImages, "y": npy("|S2", "2", []byte("é\xe9\x00"))}.save(t)}, "two encodings")
	big := strings.Replace(leafSample, "[0,1]", "[9007199254740992,9007199254740993]", 1)
	equal(t, unscaled(t, Options{Path: fileOf(t, "a.json", big)}).Schema.Labels, "1", "9007199254740992", "9007199254740993")
}

func TestALayoutIsGuessedAloudOrSet(t *testing.T) {
	values := noise(2 * 16 * 20 * 10)
	path := arrays{"x": npy("|u1", "2, 16, 20, 10", values), "y": twoLabels}.save(t)
	guessed := unscaled(t, Options{Path: path})
	equal(t, guessed.Schema.Shape[:], 10, 16, 20)
	equal(t, guessed.Train.bytes[:2], values[0], values[1])
	noted(t, guessed, `taken for channels-last: 10 channels, 16 high and 20 wide; data.layout = "channels-first"`)

	set := unscaled(t, Options{Path: path, Layout: "channels-first"})
	equal(t, set.Schema.Shape[:], 16, 20, 10)
	equal(t, set.Train.bytes[:2], values[0], values[200])
	equal(t, set.Notes)
	equal(t, inputsOf(t, path, &set.Schema).bytes, set.Train.bytes...)
	equal(t, unscaled(t, Options{Path: path, Schema: &set.Schema}).Test.bytes, set.Train.bytes...)

	cube := arrays{"x": npy("|u1", "2, 5, 5, 5", values[:250]), "y": twoLabels}.save(t)
	equal(t, unscaled(t, Options{Path: cube, Layout: "channels-last"}).Train.bytes, values[:250]...)
	refused(t, Options{Path: path, Layout: "chanels-last"}, `did you mean "channels-last"`)
}

func TestArraysAndLEAFGiveTargets(t *testing.T) {
	for _, path := range []string{
		arrays{"x": twoImages, "y": npy("<f8", "2", []float64{1e9 + 0.25, 1e9 + 0.75})}.save(t),
		arrays{"x": twoImages, "y": npy("<f8", "2, 1", []float64{1e9 + 0.25, 1e9 + 0.75})}.save(t),
		fileOf(t, "a.json", `{"user_data":{"u":{"x":[[1],[2]],"y":[1000000000.25,1000000000.75]}}}`),
	} {
		d := unscaled(t, Options{Path: path, Regression: true})
		equal(t, []Target{*d.Schema.Target}, Target{Mean: 1e9 + 0.5, Std: 0.25})
		equal(t, d.Train.targets, -1, 1)
		refused(t, Options{Path: path}, "\n[data]\ntask = \"regression\"")
	}
	for want, y := range map[string][]byte{
		"row 1, counting from 0, is NaN": npy("<f8", "2", []float64{1, math.NaN()}),
		"predicts one number":            npy("<f4", "2, 2", []float32{1, 0, 0, 1}),
	} {
		refused(t, Options{Path: arrays{"x": twoImages, "y": y}.save(t), Regression: true}, want)
	}
}

func TestImagesOfUint16ArePixels(t *testing.T) {
	levels := []uint16{0, 13107, 65535, 1}
	path := arrays{"x": npy("<u2", "2, 1, 2", levels), "y": twoLabels}.save(t)
	equal(t, unscaled(t, Options{Path: path}).Train.floats, 0, 0.2, 1, 1.0/65535)
	// They are plain numbers in rows, and to a model that was trained on them as such.
	rows := arrays{"x": npy("<u2", "2, 2", levels), "y": twoLabels}.save(t)
	equal(t, unscaled(t, Options{Path: rows}).Train.floats, 0, 13107, 65535, 1)
	equal(t, inputsOf(t, path, &unscaled(t, Options{Path: path, Rules: 1}).Schema).floats, 0, 13107, 65535, 1)
}

func TestArraysAreResizedAsFilesAre(t *testing.T) {
	picture := image.NewRGBA(image.Rect(0, 0, 9, 7))
	colours := noise(9 * 7 * 3)
	deep := make([]uint16, len(colours))
	for i, level := range colours {
		picture.Pix[i/3*4+i%3] = level
		picture.Pix[i/3*4+3] = 255
		deep[i] = 257 * uint16(level)
	}
	dir := folderOf(t, map[string][]byte{"0/a.png": encodePNG(picture), "1/a.png": encodePNG(picture)})
	shallowPath := arrays{"x": npy("|u1", "2, 7, 9, 3", slices.Repeat(colours, 2)), "y": twoLabels}.save(t)
	deepPath := arrays{"x": npy("<u2", "2, 7, 9, 3", slices.Repeat(deep, 2)), "y": twoLabels}.save(t)
	for _, size := range [][]int{{4, 5}, {12, 3}} {
		want := unscaled(t, Options{Path: dir, Resize: size})
		equal(t, unscaled(t, Options{Path: shallowPath, Resize: size}).Train.bytes, want.Train.bytes...)
		equal(t, inputsOf(t, shallowPath, &want.Schema).bytes, want.Train.bytes...)
		for at, x := range unscaled(t, Options{Path: deepPath, Resize: size}).Train.floats {
			equal(t, []byte{byte(math.Round(255 * float64(x)))}, want.Train.bytes[at])
		}
	}
	named := load(t, Options{Resize: []int{2}})
	equal(t, []int{named.Schema.Shape[1], len(named.Train.bytes), len(named.Test.bytes)}, 2, 4*6000, 4*1000)
	refused(t, Options{Path: "testdata/half_text.npz", Resize: []int{2}}, "data.resize takes pixels of uint8 or uint16")
	refused(t, Options{Path: "testdata/no_test.npz", Resize: []int{2}}, "data.resize is for images")
}

// withFlippedBit gzips without compression, and changes one bit of the data. Only the checksum can tell.
func withFlippedBit(content []byte, at int) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	_, _ = w.Write(content)
	_ = w.Close()
	file := packed.Bytes()
	file[bytes.Index(file, content[:8])+at] ^= 1
	return file
}

// cifarBatches returns files of two images each, and a tar archive of them.
func cifarBatches(names ...string) (files map[string][]byte, packed []byte) {
	files = map[string][]byte{}
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, name := range names {
		files[name] = slices.Concat([]byte{0}, noise(3072), []byte{1}, noise(3072))
		_ = archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))})
		_, _ = archive.Write(files[name])
	}
	_ = archive.Close()
	return files, buffer.Bytes()
}

func TestAMissingCIFARBatchIsNamed(t *testing.T) {
	names := strings.Fields("data_batch_1.bin data_batch_2.bin data_batch_4.bin data_batch_5.bin test_batch.bin")
	files, packed := cifarBatches(names...)
	noted(t, load(t, Options{Path: folderOf(t, files)}), "it lacks data_batch_3.bin")
	noted(t, load(t, Options{Path: fileOf(t, cifar.Archive, string(gzipped(packed))+"\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00")}),
		"it lacks data_batch_3.bin")
	whole, _ := cifarBatches(append(names, "data_batch_3.bin")...)
	equal(t, load(t, Options{Path: folderOf(t, whole)}).Notes)
}

func TestGzipChecksumsAreRead(t *testing.T) {
	_, packed := cifarBatches("data_batch_1.bin", "test_batch.bin")
	for _, files := range []map[string][]byte{
		{cifar.Archive: withFlippedBit(packed, 2000)},
		{"a.json.gz": withFlippedBit([]byte(leafSample), strings.Index(leafSample, "6"))},
		{"a/1.png": withFlippedBit(imageFile(t, "rgb.bmp"), 60)},
		{
			"train-images-idx3-ubyte.gz": withFlippedBit(idxFile([]byte{7, 9}, 2, 1, 1), 16),
			"train-labels-idx1-ubyte":    idxFile([]byte{1, 0}, 2),
		},
	} {
		refused(t, Options{Path: folderOf(t, files)}, "the file is damaged: its compressed data or checksum is wrong")
	}
}
