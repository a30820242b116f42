package configs

import (
	"embed"
	"strings"

	"github.com/starling-learn/starling/internal/text/suggest"
)

//go:embed examples/*.toml
var examples embed.FS

// Examples lists the names of the built-in example configs.
func Examples() []string {
	entries, _ := examples.ReadDir("examples")
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".toml")
	}
	return names
}

// Example returns an example's text. Its first line is a comment that says what it is.
func Example(name string) (string, error) {
	text, err := examples.ReadFile("examples/" + name + ".toml")
	if err != nil {
		return "", suggest.Unknown("example", name, Examples())
	}
	return string(text), nil
}
