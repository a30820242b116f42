package experiment

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/starling-learn/starling/"

// layoutRows returns the row of each path in the docs' table of packages.
func layoutRows(t *testing.T) map[string]int {
	docs, err := os.ReadFile("../docs/development.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(docs), "| Packages | Job |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]int{}
	for row, line := range strings.Split(table, "\n") {
		for _, path := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			rows[path[1]] = row
		}
	}
	return rows
}

// packages returns a list for each of the module's packages, such as its imports.
func packages(t *testing.T, list string) map[string][]string {
	format := `{{.ImportPath}} {{join .` + list + ` " "}}`
	output, err := exec.CommandContext(t.Context(), "go", "list", "-buildvcs=false", "-f", format, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]string{}
	for line := range strings.Lines(string(output)) {
		fields := strings.Fields(line)
		// The packages that support tests may import what they like, and only tests import them.
		if !strings.HasSuffix(fields[0], "test") {
			all[strings.TrimPrefix(fields[0], module)] = fields[1:]
		}
	}
	return all
}

func TestImportsPointDownTheTableInTheDocs(t *testing.T) {
	rows := layoutRows(t)
	rowOf := func(whole string) int {
		for path := whole; path != ""; path = path[:max(0, strings.LastIndex(path, "/"))] {
			if row, listed := rows[path]; listed {
				return row
			}
		}
		t.Fatalf("%s has no row", whole)
		return 0
	}
	for path, imports := range packages(t, "Imports") {
		for _, imported := range imports {
			imported, ours := strings.CutPrefix(imported, module)
			if ours && (rowOf(imported) < rowOf(path) || strings.HasSuffix(imported, "test")) {
				t.Errorf("%s imports %s", path, imported)
			}
		}
	}
}

func TestOnlyTheNativeTrainerAndItsUsersLinkGorgonia(t *testing.T) {
	var linking []string
	for path, dependencies := range packages(t, "Deps") {
		if slices.Contains(dependencies, "gorgonia.org/gorgonia") {
			top, _, _ := strings.Cut(path, "/")
			linking = append(linking, top)
		}
	}
	slices.Sort(linking)
	if want := []string{"cli", "cmd", "examples", "experiment", "models"}; !slices.Equal(slices.Compact(linking), want) {
		t.Errorf("it is linked below %v, want %v", slices.Compact(linking), want)
	}
}

func TestInternalHasAtMostEightEntries(t *testing.T) {
	if entries, err := os.ReadDir("../internal"); err != nil || len(entries) > 8 {
		t.Errorf("it has %v; error %v", entries, err)
	}
}
