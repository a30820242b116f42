package datasets

import (
	"cmp"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// treeOf makes a folder from a list such as "train/a:3 test/a:1", which gives the number of images in each folder.
func treeOf(t *testing.T, layout string) string {
	t.Helper()
	files := map[string][]byte{}
	for _, item := range strings.Fields(layout) {
		dir, count, _ := strings.Cut(item, ":")
		for i := range int(cmp.Or(count, "1")[0] - '0') {
			files[fmt.Sprintf("%s/%d.png", strings.ReplaceAll(dir, "+", " "), i)] = picture(color.Gray{uint8(len(files))}, 1)
		}
	}
	return folderOf(t, files)
}

func TestSplitsUnderTheirManyNames(t *testing.T) {
	for _, names := range [][2]string{
		{"training_set", "test_set"}, {"seg_train/seg_train", "seg_test/seg_test"}, {"Train", "Test"},
		{"train_data", "test_data"}, {"TrainingSet", "TestSet"}, {"TRAIN", "VALIDATION"}, {"trainset", "testset"},
		{"Training+Images", "Testing+Images"}, {"training_set/training_set", "test_set"}, {"train", "test1"},
		{"asl_alphabet_train", "asl_alphabet_test"}, {"archive/pets/train", "archive/pets/valid"}, {"train2017", "val2017"},
	} {
		d := load(t, Options{Path: treeOf(t, fmt.Sprintf("%s/a:3 %[1]s/b:2 %s/a %[2]s/b:2", names[0], names[1]))})
		if got := fmt.Sprint(d.Schema.Classes, d.Train.labels, d.Test.labels); got != "[a b] [0 0 0 1 1] [0 1 1]" {
			t.Errorf("%s: the classes and labels are %s", names, got)
		}
	}
}

func TestFoldersBecomeSetsOrClassesOrAreNamed(t *testing.T) {
	for _, c := range []struct {
		layout  string
		classes []string
		want    string // the classes, the number of samples, and that of test samples unless they are held out
		note    string
	}{
		{layout: "train/a train/b test/a val/a:2", want: "[a b] 3 1", note: `not used: ["val"]`},
		{layout: "train/a train/b test/images:4 val/a:2", want: "[a b] 4 2", note: "no labels of the training set, so"},
		{layout: "train/a train/b test:4 val/a:2", want: "[a b] 4 2", note: "val is the test set"},
		{layout: "train/a:3 train/b:3 test:4", want: "[a b] 6", note: "cannot be the test set"},
		{layout: "train/a train/b test/a seg_pred:2 train_2/a", want: "[a b] 3 1", note: `["seg_pred" "train_2"]`},
		{layout: "train/a:3 train/b:3 unlabelled:2", want: "[a b] 6", note: `not used: ["unlabelled"]`},
		{layout: "train/a/images train/b/images test/a/images", want: "[a b] 3 1"},
		{layout: "pets/a:3 pets/b:3 pets", want: "[a b] 6", note: "just one folder of data"},
		{layout: ". pets/a:3 pets/b:3", want: "[a b] 6", note: "1 images are not used"},
		{layout: "bus:3 train:3", want: "[bus train] 6"},
		{layout: "bus:3 test:3 train:3", want: "[bus test train] 9"},
		{layout: "bus/old:3 car/old:3 train/old:2 train/new:2", want: "[bus car train] 10", note: "is taken for a class"},
		{layout: "bus:3 train:3 train/more", want: "[bus train] 7"},
		{layout: "train_station/in:2 train_station/out:2 test_tube/in:3", want: "[test_tube train_station] 7"},
		{layout: "train/train:2 train/bus test/train", want: "[bus train] 4 1"},
		{layout: "test:3 train:3", classes: []string{"train", "test"}, want: "[train test] 6"},
		{layout: "a/monday:2 a/friday:3", classes: []string{"a", "b"}, want: "[a b] 5"},
	} {
		t.Run(c.layout, func(t *testing.T) {
			d := load(t, Options{Path: treeOf(t, c.layout), Classes: c.classes})
			got := fmt.Sprint(d.Schema.Classes, d.Train.Len()+d.Test.Len())
			if !strings.Contains(strings.Join(d.Notes, "\n"), "held out") {
				got += fmt.Sprint(" ", d.Test.Len())
			}
			if got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			noted(t, d, c.note)
		})
	}
}

func TestImagesWithoutLabelsAreRefused(t *testing.T) {
	refused(t, Options{Path: treeOf(t, "train:4 test1:2")}, "train: the images lie in this folder itself")
	refused(t, Options{Path: treeOf(t, ".:4")}, "put them in a folder for each class")
	refused(t, Options{Path: treeOf(t, "train/a train/b test/images:2")}, "no label of the training set")
	refused(t, Options{Path: treeOf(t, "test/a val/a")}, "a test set here, but no training set")
}

func TestATestPathLeavesTheOtherHalvesOut(t *testing.T) {
	d := load(t, Options{Path: treeOf(t, "train/a train/b test/a"), TestPath: treeOf(t, "train/a test/b:3")})
	equal(t, d.Test.labels, 1, 1, 1)
	noted(t, d, "test is not used, since data.test_path is set")
	noted(t, d, "train is not used")
}

func TestLinksAreFollowedOnce(t *testing.T) {
	dir := treeOf(t, "a b")
	for name, target := range map[string]string{"a/more": treeOf(t, ".:3"), "b/up": dir} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Skip(err)
		}
	}
	equal(t, unscaled(t, Options{Path: dir}).Train.labels, 0, 0, 0, 0, 1)
	equal(t, unscaled(t, Options{Path: dir, Rules: 1}).Train.labels, 0, 1)
}

func TestOtherFormatsInsideAWrappingFolder(t *testing.T) {
	d := load(t, Options{Path: folderOf(t, map[string][]byte{
		"data/train_data/a.json": []byte(leafSample), "data/test_data/a.json": []byte(leafSample),
	})})
	equal(t, d.Test.labels, 0, 1, 1)
	d = unscaled(t, Options{Path: folderOf(t, map[string][]byte{
		"MNIST/raw/train-images-idx3-ubyte": idxFile([]byte{7, 9}, 2, 1, 1),
		"MNIST/raw/train-labels-idx1-ubyte": idxFile([]byte{1, 0}, 2),
	})})
	equal(t, d.Train.bytes, 7, 9)
}
