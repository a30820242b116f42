package datasets

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/datasets/internal/cifar"
)

func load(t testing.TB, o Options) *Dataset {
	t.Helper()
	d, err := Load(o)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func refused(t *testing.T, o Options, want string) {
	t.Helper()
	if _, err := Load(o); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error %v, want %q", err, want)
	}
}

func sample(s *Set, i int) []float32 {
	x := make([]float32, s.width)
	s.Fill(x, i)
	return x
}

func folderOf(t testing.TB, files map[string][]byte) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, content, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(content)
	_ = w.Close()
	return packed.Bytes()
}

func idxFile(values []byte, shape ...uint32) []byte {
	header, _ := binary.Append([]byte{0, 0, 8, byte(len(shape))}, binary.BigEndian, shape)
	return append(header, values...)
}

func TestEmbeddedSample(t *testing.T) {
	d := load(t, Options{})
	counts := make([]int, 10)
	for i := range d.Train.Len() {
		counts[d.Train.Label(i)]++
	}
	x := sample(d.Train, 0)
	if !slices.Equal(counts, slices.Repeat([]int{600}, 10)) || d.Test.Len() != 1000 || d.Schema.Shape != [3]int{1, 28, 28} ||
		d.Schema.Classes[d.Train.Label(0)] != "Ankle boot" || slices.Min(x) != -1 || slices.Max(x) != 1 {
		t.Errorf("counts %v, %d test images, schema %+v", counts, d.Test.Len(), d.Schema)
	}
}

func TestIDXUnderItsManyNames(t *testing.T) {
	images, labels := idxFile([]byte{0, 51, 102, 153, 204, 255}, 3, 1, 2), idxFile([]byte{1, 0, 1}, 3)
	for name, files := range map[string]map[string][]byte{
		"plain": {
			"train-images-idx3-ubyte": images, "train-labels-idx1-ubyte": labels,
			"t10k-images-idx3-ubyte": images, "t10k-labels-idx1-ubyte": labels,
		},
		"dotted": {
			"train-images.idx3-ubyte": images, "train-labels.idx1-ubyte": labels,
			"t10k-images.idx3-ubyte": images, "t10k-labels.idx1-ubyte": labels,
		},
		"gzip, whatever the name says": {
			"raw/x-train-images-idx3-ubyte.gz": gzipped(images), "raw/x-train-labels-idx1-ubyte": gzipped(labels),
			"raw/x-test-images-idx3-ubyte.gz": images, "raw/x-test-labels-idx1-ubyte.gz": gzipped(labels),
		},
	} {
		d := load(t, Options{Path: folderOf(t, files), Mean: []float64{0}, Std: []float64{0.5}})
		if got := sample(d.Test, 1); d.Train.Len() != 3 || d.Test.Label(1) != 0 || !slices.Equal(got, []float32{0.8, 1.2}) {
			t.Errorf("%s: %d samples, the second is %v", name, d.Train.Len(), got)
		}
	}
}

func TestBadIDXIsRefusedWithTheCause(t *testing.T) {
	good, labels := idxFile(make([]byte, 12), 3, 2, 2), idxFile([]byte{1, 0, 1}, 3)
	damaged := gzipped(good)
	damaged[len(damaged)-6]++
	for want, images := range map[string][]byte{
		"after 2 of 3 samples: the file is cut short": good[:len(good)-1],
		"cut short":                       gzipped(good)[:20],
		"there are 3 labels for 4 sample": idxFile(make([]byte, 4), 4, 1, 1),
		"more data than the header says":  append(slices.Clone(good), 0),
		"not an IDX file":                 []byte("<!DOCTYPE html>"),
		"the file is damaged":             damaged,
	} {
		dir := folderOf(t, map[string][]byte{"train-images-idx3-ubyte": images, "train-labels-idx1-ubyte": labels})
		refused(t, Options{Path: dir}, want)
	}
	refused(t, Options{Path: folderOf(t, map[string][]byte{"train-images-idx3-ubyte": good})}, "the other one is missing")
}

func npzOf(shape string, zeros int64) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range []string{"x_train.npy", "y_train.npy"} {
		w, _ := archive.Create(name)
		header := "{'descr': '|u1', 'fortran_order': False, 'shape': (" + shape + "), }\n"
		_, _ = fmt.Fprintf(w, "\x93NUMPY\x01\x00%c\x00%s", len(header), header)
		_, _ = io.CopyN(w, zeroReader{}, zeros)
	}
	_ = archive.Close()
	return packed.Bytes()
}

type zeroReader struct{}

func (zeroReader) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestHugeClaimsAndBombsAreRefusedBeforeMemoryIsTaken(t *testing.T) {
	labels, zeros := idxFile([]byte{1, 0}, 2), bytes.Repeat(gzipped(make([]byte, 1<<20)), 512)
	dir := folderOf(t, map[string][]byte{
		"claim/train-images-idx3-ubyte": idxFile(nil, 1<<20, 1<<10, 1<<10), "claim/train-labels-idx1-ubyte": labels,
		"bomb/train-images-idx3-ubyte": append(gzipped(idxFile(nil, 2, 1<<14, 1<<14)), zeros...),
		"bomb/train-labels-idx1-ubyte": labels,
		"tail/train-images-idx3-ubyte": append(gzipped(idxFile(nil, 2, 2, 2)), zeros...),
		"tail/train-labels-idx1-ubyte": labels,
		"claim.npz":                    npzOf("1099511627776,", 0), "bomb.npz": npzOf("70000000,", 70_000_000),
	})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for name, want := range map[string]string{
		"claim": "over the limit of 8.0 GiB", "bomb": "limit of 250 times", "tail": "more data than the header says",
		"claim.npz": "1099511627776 samples, over the limit", "bomb.npz": "limit of 250 times",
	} {
		refused(t, Options{Path: filepath.Join(dir, name)}, want)
	}
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 16<<20 {
		t.Errorf("refusing took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestNPZLayoutsAndTypes(t *testing.T) {
	asByte := func(v int) float32 { return (float32(v)/255 - 0.5) / 0.5 }
	asFloat := func(v int) float32 { return float32(v)/4 - 9 }
	for name, c := range map[string]struct {
		value   func(int) float32
		classes string
	}{
		"chw_uint8": {asByte, "0 1 2"}, "hwc_uint8": {asByte, "0 1 2"}, "fortran_onehot": {asByte, "0 1 2"},
		"half_text": {asFloat, "ant bée cat"}, "big_endian_gaps": {asFloat, "-1 9 10"},
	} {
		d := load(t, Options{Path: "testdata/" + name + ".npz"})
		if d.Schema.Shape != [3]int{3, 4, 5} || strings.Join(d.Schema.Classes, " ") != c.classes || d.Test.Len() != 2 ||
			!slices.Equal(d.Train.labels, []int32{0, 1, 2, 2, 1, 0}) {
			t.Fatalf("%s: schema %+v, labels %v", name, d.Schema, d.Train.labels)
		}
		for at, got := range sample(d.Train, 4) {
			if want := c.value((4*60 + at%3*20 + at/3) % 251); got != want {
				t.Fatalf("%s: value %d is %v, want %v", name, at, got, want)
			}
		}
	}
	for name, want := range map[string]string{
		"nan": "x_train: row 2, counting from 0, holds NaN", "objects": "y_train: the array holds Python objects",
		"regression": "row 1 has the label 0.5", "short_labels": "5 labels for 6 samples", "unnamed": `found ["arr_0" "arr_1"]`,
	} {
		refused(t, Options{Path: "testdata/" + name + ".npz"}, want)
	}
}

func TestATestSetIsHeldOutWhenThereIsNone(t *testing.T) {
	d := load(t, Options{Path: "testdata/no_test.npz", TestFraction: 0.34})
	firsts := map[float32]bool{}
	for _, s := range []*Set{d.Train, d.Test} {
		for i := range s.Len() {
			firsts[sample(s, i)[0]] = true
		}
	}
	if d.Test.Len() != 2 || d.Train.Len() != 4 || len(firsts) != 6 || d.Schema.Shape != [3]int{60, 1, 1} {
		t.Errorf("%d + %d samples, of which %d differ", d.Train.Len(), d.Test.Len(), len(firsts))
	}
}

func TestCIFARAsFolderAndArchive(t *testing.T) {
	record := func(label byte) []byte {
		plane := func(value byte) []byte { return bytes.Repeat([]byte{value}, 1024) }
		return slices.Concat([]byte{label}, plane(0), plane(51), plane(255))
	}
	files := map[string][]byte{
		"data_batch_2.bin": record(3), "test_batch.bin": record(8), "data_batch_1.bin": append(record(8), record(5)...),
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for name, content := range files {
		_ = archive.WriteHeader(&tar.Header{Name: "cifar-10-batches-bin/" + name, Size: int64(len(content))})
		_, _ = archive.Write(content)
	}
	_ = archive.Close()
	for _, dir := range []string{folderOf(t, files), folderOf(t, map[string][]byte{cifar.Archive: gzipped(packed.Bytes())})} {
		d := load(t, Options{Name: "cifar10", Path: dir, Mean: []float64{0, 0, 0.5}, Std: []float64{1}})
		if got := sample(d.Train, 2)[3:6]; !slices.Equal(got, []float32{0, 0.2, 0.5}) ||
			!slices.Equal(d.Train.labels, []int32{2, 1, 0}) || !slices.Equal(d.Schema.Classes, []string{"cat", "dog", "ship"}) {
			t.Errorf("pixel %v, labels %v, classes %v", got, d.Train.labels, d.Schema.Classes)
		}
	}
	refused(t, Options{Path: folderOf(t, map[string][]byte{"data_batch_1.bin": record(1)[:3000]})}, "cut short")
	refused(t, Options{Path: folderOf(t, map[string][]byte{"data_batch_1": nil})}, "Python pickles")
}

func TestAMissingSetNamesTheCommand(t *testing.T) {
	t.Setenv("STARLING_CACHE", t.TempDir())
	refused(t, Options{Name: "kmnist"}, "`starling data get kmnist`")
}
