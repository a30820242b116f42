package experiment_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/xuri/excelize/v2"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/kernel"
)

// Configs are written as assignments with spaces between them, and a later one overrides an earlier one.
// The pins depend on these and on the workbench's files, so neither may change.
const (
	// tinyRun is beneath every config. It takes a few milliseconds.
	tinyRun = "nodes=4 rounds=4 data.path=images model.hidden=6 train.steps=2 train.batch=4 train.lr=0.1 " +
		"eval.every=2 graph.kind=ring network.transport=memory "

	// onTable, onGaps and onSites read the workbench's tables in place of its images.
	onTable = "data.path=table.csv data.ignore=site,ward "
	onGaps  = "data.path=gaps.csv data.ignore=site,ward "
	onSites = "data.path=site-{node}.csv data.partition=local nodes=3 data.ignore=site,ward data.classes=0,1,2 " +
		"data.mean=5 data.std=3 "

	withResNet = "model.name=resnet8 model.width=0.25 nodes=2 rounds=2 train.steps=1 eval.every=0 eval.samples=8 "
	inFedAvg   = "mode=fedavg "
	inScaleFL  = "mode=scalefl model.name=resnet8 federated.widths=0.25,0.5 nodes=3 rounds=2 train.steps=1 " +
		"eval.every=0 eval.samples=8 data.path=few-images "
	// inUncoded has two workers, whose sum is the same whichever answers first.
	inUncoded = "mode=coded-train nodes=2 coded.stragglers=0 coded.delay=0 coded.models=2 "
	inServing = "mode=coded-serve nodes=2 serve.scheme=none serve.k=2 serve.queries=24 serve.rate=2000 " +
		"serve.train_steps=20 serve.window=1m "
)

const (
	northID = "12D3KooWCqvcC1CQZ6qCvPQKVQNyYTuVAmk33PVLc2zgVZSRo3wm"
	southID = "12D3KooWGa66GJoe4pffDuQfL17FujyLHVRgfF1P4hyAuK8sY6jT"
	otherID = "12D3KooWNJH6ok6U2grqgTwqzNdMfYBVp7VLYXQwRwkBPRU72M7Q"
)

// siteRows is the length of each site's table. They differ, so that weights by samples matter.
var siteRows = []int{20, 50, 110}

// usePortableKernels makes runs give the same bits on every processor. The choice holds for the whole process,
// so the test must not be parallel.
func usePortableKernels(t *testing.T) {
	t.Helper()
	before := kernel.Active()
	check(t, kernel.Use(kernel.Portable))
	t.Cleanup(func() { check(t, kernel.Use(before)) })
}

// enterWorkbench moves the test to a new folder with the files that configs name, and to the portable kernels.
func enterWorkbench(t *testing.T) {
	t.Helper()
	usePortableKernels(t)
	key := read(t, "../internal/net/roster/testdata/format1.key")
	t.Chdir(t.TempDir())
	write(t, "site.key", key)
	t.Setenv("STARLING_CACHE", t.TempDir()) // no named set is in it

	writeImages(t, "images/train", 96)
	writeImages(t, "images/t10k", 40)
	writeImages(t, "few-images/train", 24)
	writeImages(t, "few-images/t10k", 12)
	writeArrays(t, "arrays.npz", 60)
	writeFaces(t)
	write(t, "table.csv", tableText(120))
	writeWorkbook(t, "book.xlsx")
	write(t, "other.csv", tableText(30))
	write(t, "gaps.csv", tableText(60)+"s0,w0,,1.5,2,1\n"+"s1,w1,2.5,,0,2\n")
	for node, rows := range siteRows {
		write(t, fmt.Sprintf("site-%d.csv", node), tableText(rows))
	}
	write(t, "path.edges", "0 1\n1 2\n2 3\n")
	write(t, "apart.edges", "0 1\n2 3\n")
	write(t, "secret", strings.Repeat("s", 32))

	trained := complete(t, configOf(t, "nodes=1 rounds=10"))
	write(t, "trained.safetensors", read(t, filepath.Join(trained, "nodes", "0", "model.safetensors")))
}

// writeImages writes IDX files of noisy 8×8 images, in which the class is the quarter that is brighter.
func writeImages(t *testing.T, prefix string, count int) {
	t.Helper()
	const side, classes = 8, 4
	source := rand.NewPCG(uint64(count), 1)
	images := binary.BigEndian.AppendUint32([]byte{0, 0, 8, 3}, uint32(count))
	images = append(images, 0, 0, 0, side, 0, 0, 0, side)
	labels := binary.BigEndian.AppendUint32([]byte{0, 0, 8, 1}, uint32(count))
	for range count {
		class := source.Uint64() % classes
		labels = append(labels, byte(class))
		for pixel := range uint64(side * side) {
			value := source.Uint64() % 160
			if pixel/(side*side/classes) == class {
				value += 90
			}
			images = append(images, byte(value))
		}
	}
	write(t, prefix+"-images-idx3-ubyte", string(images))
	write(t, prefix+"-labels-idx1-ubyte", string(labels))
}

// writeArrays writes random bytes of the shape count×2×4×4, with random labels.
func writeArrays(t *testing.T, path string, count int) {
	t.Helper()
	source := rand.NewPCG(uint64(count), 3)
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	add := func(name, shape string, values int, limit uint64) {
		header := fmt.Sprintf("{'descr': '|u1', 'fortran_order': False, 'shape': (%d, %s)}\n", count, shape)
		array := binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header)))
		array = append(array, header...)
		for range values {
			array = append(array, byte(source.Uint64()%limit))
		}
		w, err := archive.Create(name)
		check(t, err)
		_, err = w.Write(array)
		check(t, err)
	}
	add("x.npy", "2, 4, 4", count*2*4*4, 256)
	add("y.npy", "", count, 2)
	check(t, archive.Close())
	write(t, path, file.String())
}

// writeWorkbook writes a table of 60 rows, and one of 30 in the sheet "Short".
func writeWorkbook(t *testing.T, path string) {
	t.Helper()
	book := excelize.NewFile()
	_, err := book.NewSheet("Short")
	check(t, err)
	for sheet, rows := range map[string]int{"Sheet1": 60, "Short": 30} {
		for i, line := range strings.Fields(tableText(rows)) {
			check(t, book.SetSheetRow(sheet, fmt.Sprint("A", i+1), new(strings.Split(line, ","))))
		}
	}
	check(t, errors.Join(book.SaveAs(path), book.Close()))
}

// tableText returns a table in which the class shows in x. Tables of different lengths have different rows.
func tableText(rows int) string {
	source := rand.NewPCG(uint64(rows), 2)
	var text strings.Builder
	text.WriteString("site,ward,x,y,grade,class\n")
	for row := range rows {
		class := source.Uint64() % 3
		x := 2*class + source.Uint64()%5
		y := source.Uint64() % 10
		grade := source.Uint64() % 3
		fmt.Fprintf(&text, "s%d,w%d,%d.5,%d.25,%d,%d\n", row%4, row%5, x, y, grade, class)
	}
	return text.String()
}

// configOf returns the tiny run with some assignments.
func configOf(t *testing.T, assignments string) *configs.Config {
	t.Helper()
	config := configs.Default()
	for assignment := range strings.FieldsSeq(tinyRun + assignments) {
		check(t, config.Set(assignment))
	}
	return config
}

// runOnFakeClock runs a config on a clock that moves only while every node waits. Delays then cost nothing,
// and the times in the run folder are exact however busy the machine is.
func runOnFakeClock(t *testing.T, config *configs.Config, o experiment.Options) (err error) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		_, err = experiment.Run(t.Context(), config, o)
	})
	return err
}

// complete runs a config to its end, and returns the run folder.
func complete(t *testing.T, config *configs.Config) string {
	t.Helper()
	out := t.TempDir()
	check(t, runOnFakeClock(t, config, experiment.Options{Out: out}))
	return out
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
}
