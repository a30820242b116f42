package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestGraphCommands(t *testing.T) {
	dir := t.TempDir()
	starling(t, dir, "graph", "gen", "--kind", "ring", "--nodes", "6", "--out", "ring.edges").expect(0)
	var facts map[string]any
	err := json.Unmarshal([]byte(starling(t, dir, "graph", "info", "ring.edges", "--json").expect(0)), &facts)
	if err != nil {
		t.Fatal(err)
	}
	gap, _ := facts["spectral_gap"].(float64)
	if facts["nodes"] != 6.0 || facts["edges"] != 6.0 || facts["connected"] != true || facts["diameter"] != 3.0 ||
		math.Abs(gap-1.0/3) > 1e-6 {
		t.Errorf("a ring of 6: %v", facts)
	}
	for name, start := range map[string]string{"g.svg": "<?xml", "g.PNG": "\x89PNG", "g.dot": "graph"} {
		starling(t, dir, "graph", "draw", "ring.edges", "--out", name).expect(0)
		if picture, _ := os.ReadFile(filepath.Join(dir, name)); !strings.HasPrefix(string(picture), start) {
			t.Errorf("%s starts with %.20q", name, picture)
		}
	}
	starling(t, dir, "graph", "draw", "ring.edges", "--out", "g.bmp").expect(2, "svg, png, dot")
	starling(t, dir, "graph", "gen", "dynamic").expect(2, "changes every round")
	starling(t, dir, "graph", "gen", "--nodes", "5", "--degree", "3").expect(2, "must be even")
}
