//go:build linux && !race

// The race detector cannot start under a limit on the address space.

package main

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// tooLarge needs over 4 GB while it runs, and little to be planned.
var tooLarge = set("nodes=400", "model.hidden=1000,1000", "network.transport=memory")

// underUlimit is a wrapper that sets a limit, in kB.
func underUlimit(flag string, kB int) []string {
	script := fmt.Sprintf(`ulimit %s %d && exec "$@"`, flag, kB)
	// With cgo, the C library would reserve 64 MiB for every thread, and so more on a machine with many cores.
	return []string{"env", "MALLOC_ARENA_MAX=1", "GOMAXPROCS=2", "sh", "-c", script, "sh"}
}

func TestARunOverItsUlimitIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	small := set("rounds=1", "nodes=2", "model.name=linear", "network.transport=memory")
	for flag, kB := range map[string]int{"-v": 3_000_000, "-d": 1_000_000} {
		wrapper := underUlimit(flag, kB)
		launch(t, dir, wrapper, append([]string{"run", "--out", "large"}, tooLarge...)...).
			expect(2, "400 nodes need about", "set by ulimit "+flag)
		launch(t, dir, wrapper, append([]string{"run", "--out", "small" + flag}, small...)...).expect(0)
	}
}

// Each of these would run out of memory while the run is planned, before its total is known.
func TestWhatCannotEvenBeLoadedIsRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const samples = 1_000_000
	images, _ := binary.Append(nil, binary.BigEndian, []uint32{0x803, samples, 28, 28})
	labels, _ := binary.Append(nil, binary.BigEndian, []uint32{0x801, samples})
	// The files are sparse, so they take no room on the disk.
	for name, f := range map[string]struct {
		start []byte
		size  int64
	}{
		"train-images-idx3-ubyte": {images, 16 + samples*28*28},
		"train-labels-idx1-ubyte": {labels, 8 + samples},
		"table.csv":               {wideTable(), 4 << 30},
		"large.edges":             {nil, 100 << 20},
	} {
		writeFile(t, dir, name, string(f.start))
		if err := os.Truncate(filepath.Join(dir, name), f.size); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		assignments []string
		want        string
	}{
		{set("data.path=train-images-idx3-ubyte"), "reading the data needs"},
		{set("data.path=table.csv"), "reading the data needs"},
		{set("model.hidden=10000,10000"), "the model alone needs"},
		{set("nodes=3000", "graph.degree=2998"), "making the graph needs"},
		{set("graph.file=large.edges"), "making the graph needs"},
	} {
		launch(t, dir, underUlimit("-d", 500_000), append([]string{"check"}, c.assignments...)...).
			expect(2, c.want, "set by ulimit -d")
	}
}

// wideTable returns more rows of CSV than are read to tell its dialect.
func wideTable() (text []byte) {
	for row := range 2200 {
		for column := range 1000 {
			text = append(text, byte('0'+(row+column)%10), ',')
		}
		text = append(text, byte('0'+row%2), '\n')
	}
	return text
}
