package tomlfile

import (
	"strings"
	"testing"
)

func TestEveryValueHasItsLine(t *testing.T) {
	d, err := Parse("f.toml", `a = 1
[[s]]
x.y = [
  1,
  {z = 2},
]
[[s]]
"p.q" = """
"""
[s.grid]
k = 3
[[s.layers]]
[[s.layers]]
out = 4
`)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]int{
		"a": 1, "s": 2, "s 0": 2, "s 0 x y": 3, "s 0 x y 0": 4, "s 0 x y 1 z": 5, "s 1": 7, "s 1 p.q": 8,
		"s 1 grid k": 11, "s 1 layers 1": 13, "s 1 layers 1 out": 14, "s 1 absent": 7,
	} {
		if got := d.Line(strings.Fields(path)...); got != want {
			t.Errorf("%s is on line %d, want %d", path, got, want)
		}
	}
}
