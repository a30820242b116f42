package main

import (
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writeNoise writes a square 16-bit PNG whose levels are drawn from least to least+spread.
func writeNoise(t *testing.T, r *rand.Rand, path string, side, least, spread int) {
	t.Helper()
	picture := image.NewGray16(image.Rect(0, 0, side, side))
	for at := range side * side {
		picture.SetGray16(at%side, at/side, color.Gray16{Y: uint16(least + r.IntN(spread))})
	}
	var file strings.Builder
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || png.Encode(&file, picture) != nil {
		t.Fatal("the image could not be written: ", err)
	}
	writeFile(t, filepath.Dir(path), filepath.Base(path), file.String())
}

const smallImageRun = "nodes = 2\nrounds = 20\nmodel.name = \"linear\"\nnetwork.transport = \"memory\"\n"

func TestClassesThatDifferOnlyInTheLowByteAreLearnt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 40 {
		writeNoise(t, r, filepath.Join(dir, "scans", "a", fmt.Sprint(i, ".png")), 4, 0, 60)
		writeNoise(t, r, filepath.Join(dir, "scans", "b", fmt.Sprint(i, ".png")), 4, 150, 60)
	}
	writeFile(t, dir, "c.toml", smallImageRun+"[data]\npath = \"scans\"\nmean = 0.0016\nstd = 0.0012\n")
	starling(t, dir, "run", "c.toml", "--out", "out").expect(0)
	if got := *readSummary(t, dir, "out").AccuracyMin; got != 100 {
		t.Errorf("the accuracy is %v", got)
	}
}

func TestTheOfferedResizeIsPastedAndThenKeptByTheModel(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := rand.New(rand.NewPCG(3, 4))
	for i := range 20 {
		writeNoise(t, r, filepath.Join(dir, "photos", "dark", fmt.Sprint(i, ".png")), 4+i%3, 0, 20000)
		writeNoise(t, r, filepath.Join(dir, "photos", "light", fmt.Sprint(i, ".png")), 4+i%3, 45000, 20000)
	}
	writeNoise(t, r, filepath.Join(dir, "new", "dark", "0.png"), 17, 0, 20000)
	writeNoise(t, r, filepath.Join(dir, "new", "light", "0.png"), 2, 45000, 20000)
	run := []string{"run", "c.toml", "--out", "out", "--set", "data.path=photos"}
	writeFile(t, dir, "c.toml", smallImageRun)
	refused := starling(t, dir, run...)
	refused.expect(2, "\n[data]\n")
	_, offered, _ := strings.Cut(refused.stderr.String(), "\n[data]\n")
	writeFile(t, dir, "c.toml", smallImageRun+"[data]\n"+offered)
	starling(t, dir, run...).expect(0)

	// Away from its run's config, only the file can tell.
	if err := os.Rename(filepath.Join(dir, "out/nodes/0/model.safetensors"), filepath.Join(dir, "m.safetensors")); err != nil {
		t.Fatal(err)
	}
	expectTexts(t, starling(t, dir, "eval", "m.safetensors", "--data", "new").expect(0), "100.00%")
	expectTexts(t, starling(t, dir, "predict", "m.safetensors", "new").expect(0), "0.png,dark,", "0.png,light,")
}
