package configs

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// Set applies "key=value", as on the command line. The value is TOML, or else bare text.
// A list may be written without its brackets. Paths are relative to the current folder.
func (c *Config) Set(assignment string) error {
	name, text, complete := strings.Cut(assignment, "=")
	if !complete {
		return fmt.Errorf("--set %.80s: expected key=value, as in train.lr=0.1", assignment)
	}
	name = strings.TrimSpace(name)
	text = strings.TrimSpace(text)
	value := parseValue(text)
	if k, err := find(c.keys(), name); err == nil {
		_, isText := value.(string)
		isBare := value == text
		switch {
		case k.value.Kind() == reflect.String && !isText:
			value = text // a label such as 1.50 keeps its spelling
		case k.value.Kind() == reflect.Slice && isBare:
			value = parseBareList(text)
		}
	}
	return c.set(name, value, "--set "+name, "")
}

// parseBareList reads entries between commas. The brackets, and the quotes around text, may be left out.
func parseBareList(text string) []any {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = text[1 : len(text)-1]
	}
	list := []any{}
	for entry := range strings.SplitSeq(text, ",") {
		if entry != "" {
			list = append(list, parseValue(strings.TrimSpace(entry)))
		}
	}
	return list
}

// parseValue returns the TOML value that a text spells, or else the text.
func parseValue(text string) any {
	var document map[string]any
	if toml.Unmarshal([]byte("v = "+text), &document) == nil && len(document) == 1 {
		return document["v"]
	}
	if strings.HasPrefix(text, ".") && toml.Unmarshal([]byte("v = 0"+text), &document) == nil {
		return document["v"] // .5
	}
	return text
}

// set assigns a key, and records its origin for later errors. A path is relative to dir.
func (c *Config) set(name string, value any, origin, dir string) error {
	if parts := strings.Split(name, "."); len(parts) > 2 && isOptions(parts[0]+"."+parts[1]) {
		name = parts[0] + "." + parts[1]
		if parts[0] == "python" {
			value = withEntry(c.Python.Options, parts[2:], value)
		} else { // a strategy's options are not nested, so a dot is a part of the name
			value = withEntry(c.Sharing.Options, []string{strings.Join(parts[2:], ".")}, value)
		}
	}
	k, err := find(c.keys(), name)
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	if err := k.assign(value); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	if k.has("path") && isPath(k.tag.Get("path"), k.value.String()) {
		path, err := absolute(k.value.String(), dir)
		k.value.SetString(path)
		if err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
	}
	if c.origins == nil {
		c.origins = map[string]string{}
	}
	c.origins[k.name] = origin
	return nil
}

// isOptions reports whether a key is a table whose entries are the user's to name.
func isOptions(key string) bool { return key == "sharing.options" || key == "python.options" }

// withEntry returns a copy of a table in which one entry is set, through the tables that lead to it.
func withEntry(table map[string]any, path []string, value any) map[string]any {
	if len(path) > 1 {
		inner, _ := table[path[0]].(map[string]any)
		value = withEntry(inner, path[1:], value)
	}
	changed := map[string]any{}
	maps.Copy(changed, table)
	changed[path[0]] = value
	return changed
}

// absolute resolves a path against dir, or against the home folder if it starts with "~/".
func absolute(path, dir string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Abs(filepath.Join(dir, path))
}
