package sweep

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestParseVary(t *testing.T) {
	for text, want := range map[string][]string{
		"k=a, b":                       {"a", "b"},
		"k=[1,2],[3]":                  {"[1,2]", "[3]"},
		`k=[{type="a]",out=1}],[]`:     {`[{type="a]",out=1}]`, "[]"},
		`k="a,\"b",'c,d',bob's.csv,""`: {`"a,\"b"`, "'c,d'", "bob's.csv", `""`},
		"k":                            nil,
		"k=":                           nil,
		"k=a,,b":                       nil,
		"k=a,a":                        nil,
		"k=[1,2":                       nil,
		"k=1],2":                       nil,
		`k="a`:                         nil,
	} {
		if _, got, err := parseVary(text); !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestFolderNamesAreSafeAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	long := strings.Repeat("x", 300)
	for _, value := range []string{"a/b", "a_b", "A_b", `a\b`, "../..", "a.", "é", "è", long + "1", long + "2"} {
		name := folderName([]string{"k=" + value})
		if seen[strings.ToLower(name)] || !filepath.IsLocal(name) || strings.ContainsAny(name, `/\`) ||
			strings.HasSuffix(name, ".") ||
			len(name) > 120 {
			t.Errorf("%s gives %s", value, name)
		}
		seen[strings.ToLower(name)] = true
	}
	if name := folderName([]string{"b=1", "a=x"}); name != "a=x,b=1" {
		t.Errorf("the order of the keys must not matter, but got %s", name)
	}
}
