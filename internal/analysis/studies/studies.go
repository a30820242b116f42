// Package studies holds the built-in studies, which `starling sweep` takes by name.
package studies

import (
	"embed"
	"strings"
)

//go:embed *.toml
var files embed.FS

// Names lists them.
func Names() (names []string) {
	entries, _ := files.ReadDir(".")
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".toml"))
	}
	return names
}

// Text returns a study's file. Its first line is a comment that says what it is.
func Text(name string) (text string, found bool) {
	content, err := files.ReadFile(name + ".toml")
	return string(content), err == nil
}
