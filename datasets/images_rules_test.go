package datasets

import (
	"strings"
	"testing"

	"github.com/starling-learn/starling/datasets/internal/cifar"
)

// The fingerprints are those that `starling data info` printed in the last release that had only the first rules.
// They are never made again: a run that it stored resumes only if its data still has the same one.
func TestTheFirstRulesGiveTheReleasedImagesAndArrays(t *testing.T) {
	// inClasses puts each of Pillow's files in the folders a and b.
	inClasses := func(names string) string {
		files := map[string][]byte{}
		for _, name := range strings.Fields(names) {
			files["a/"+name] = imageFile(t, name)
			files["b/"+name] = imageFile(t, name)
		}
		return folderOf(t, files)
	}
	labelled := func(y []byte) string { return arrays{"x": npy("|u1", "4, 2", noise(8)), "y": y}.save(t) }
	_, packed := cifarBatches("data_batch_1.bin", "test_batch.bin")
	for _, c := range []struct{ name, fingerprint, path string }{
		{"16 bits", "b386b6cc72ce323d", inClasses("grey-16.png rgb-16.png rgba-16.png grey-alpha-16.png")},
		{"grey with alpha", "d3906ca209fa7e07", inClasses("grey-alpha.png grey.png")},
		{"an unused colour", "aa612f970cebd955", inClasses("grey-palette.png one-bit.png")},
		{"EXIF", "cd280cabd73ea0fc", inClasses("turn-3.jpg turn-6.jpg turn.png")},
		{"JPEG", "c56cd7da164724a6", inClasses("rgb.jpg grey.jpg cmyk.jpg progressive.jpg")},
		{"skipped formats", "6feffba09bb3eeb2", inClasses("rgba.png rgb.bmp rgb.tiff rgb.gif lossless.webp float.tiff")},
		{"a gzipped image", "a23e17514e854c5a", folderOf(t, map[string][]byte{
			"a/1.png": gzipped(imageFile(t, "rgb.png")), "b/1.png": imageFile(t, "rgba.png"),
		})},
		{"splits as classes", "c447646d2e90a612", treeOf(t, "training_set/a:2 training_set/b:2 test_set/a test_set/b")},
		{"flat splits", "076a15ee538180c2", treeOf(t, "train:4 test:2")},
		{"an unlabelled test set", "9394ee735f0cbabb", treeOf(t, "train/a train/b test/images:2 val/a")},
		{"a dropped class", "404a73673909f5f6", treeOf(t, "bus/old car/old train/old:2 train/new:2")},
		{"doubled folders", "092042968f99ab53", treeOf(t, "Train/Train/a Train/Train/b Test/Test/a")},
		{"big labels", "f9c355692e51d2ce", labelled(npy("<i8", "4", []int64{1 << 53, 1<<53 + 1, 5, 6}))},
		{"byte labels", "40a20c954e217c65", labelled(npy("|S1", "4", []byte("\xe8\xe9\xe8\xe9")))},
		{"big LEAF labels", "0b233fb456bdb1f5",
			fileOf(t, "a.json", strings.Replace(leafSample, "[0,1]", "[9007199254740992,9007199254740993]", 1))},
		{"validation arrays", "4b449665a544143a", arrays{"x": twoImages, "y": twoLabels, "x_val": twoImages, "y_val": twoLabels}.save(t)},
		{"uint16", "802c07163636f9a4", arrays{"x": npy("<u2", "2, 2, 2", noise(16)), "y": twoLabels}.save(t)},
		{"volumes", "1b7c9dc33c15a6f5", arrays{"x": npy("|u1", "2, 5, 5, 5", noise(250)), "y": twoLabels}.save(t)},
		{"a flipped bit", "960b65beed4adade", fileOf(t, cifar.Archive, string(withFlippedBit(packed, 2000)))},
	} {
		if got := load(t, Options{Path: c.path, Seed: 1, Rules: 1}).Fingerprint()[:16]; got != c.fingerprint {
			t.Errorf("%s: the fingerprint is %s, want %s", c.name, got, c.fingerprint)
		}
	}
}
