package configs

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/starling-learn/starling/internal/text/textfile"
)

const maxFileBytes = 1 << 20

// Load reads a TOML file or, if there is no such file, the example of that name.
// Paths in a file are relative to the file.
func Load(nameOrPath string) (*Config, error) {
	info, err := os.Stat(nameOrPath)
	exists := err == nil
	if !exists || info.IsDir() {
		text, err := Example(nameOrPath)
		if err == nil {
			return parse(nameOrPath, text, "")
		}
		if !exists && !strings.ContainsAny(nameOrPath, `./\`) { // it looks more like a name than a path
			return nil, fmt.Errorf("there is no file %q, and: %w", nameOrPath, err)
		}
	}
	text, err := textfile.Read(nameOrPath, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return parse(nameOrPath, text, filepath.Dir(nameOrPath))
}

// parse applies a document to the defaults. It sets the keys in the order of their lines, so that
// an error is about the first bad one. Paths are relative to dir.
func parse(name, text, dir string) (*Config, error) {
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		return nil, syntaxError(name, text, err)
	}
	c := Default()
	given := c.flatten(document)
	lines := findKeyLines(text)
	inOrder := func(a, b string) int { return cmp.Or(lines.of(a)-lines.of(b), strings.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(given), inOrder) {
		origin := fmt.Sprintf("%s:%d", name, lines.of(key))
		// TOML tells lr from LR, and we do not.
		if first := c.origins[strings.ToLower(key)]; first != "" && !isOptions(strings.ToLower(key)) {
			return nil, fmt.Errorf("%s: %s is already set, in another letter case, at %s", origin, key, first)
		}
		if err := c.set(key, given[key], origin, dir); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// flatten lists a document's values by dotted name. An empty table that we know adds nothing.
// One that we do not know is listed itself, so that it is refused.
func (c *Config) flatten(document map[string]any) map[string]any {
	given := map[string]any{}
	for name, value := range document {
		table, isTable := value.(map[string]any)
		if !isTable || (len(table) == 0 && !c.hasTable(name)) {
			given[name] = value
			continue
		}
		for key, value := range table {
			given[name+"."+key] = value
		}
	}
	return given
}

func (c *Config) hasTable(name string) bool {
	prefix := strings.ToLower(name) + "."
	return slices.ContainsFunc(c.keys(), func(k key) bool { return strings.HasPrefix(k.name, prefix) })
}

// keyLines holds the line on which each key or table of a document first appears. The decoder does not keep them.
type keyLines map[string]int

// findKeyLines scans a valid document.
func findKeyLines(text string) keyLines {
	lines := keyLines{}
	table := ""  // of the latest header
	line := 1    // that holds the byte at counted
	counted := 0 // newlines are counted from here on, so that the text is gone through once
	var p unstable.Parser
	p.Reset([]byte(text))
	for p.NextExpression() {
		e := p.Expression()
		isHeader := e.Kind != unstable.KeyValue
		name := table
		if isHeader {
			name = ""
		}
		for parts := e.Key(); parts.Next(); {
			part := parts.Node()
			name = strings.TrimPrefix(name+"."+string(part.Data), ".")
			if offset := int(part.Raw.Offset); offset > counted {
				line += strings.Count(text[counted:offset], "\n")
				counted = offset
			}
			lines[name] = cmp.Or(lines[name], line)
		}
		if isHeader {
			table = name
		}
	}
	return lines
}

// of returns a key's line. For a key inside an inline table, that is the table's.
func (l keyLines) of(key string) int {
	for l[key] == 0 && strings.Contains(key, ".") {
		key = key[:strings.LastIndexByte(key, '.')]
	}
	return l[key]
}
