package configs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/internal/text/textfile"
)

const (
	maxFileBytes = 1 << 20
	optionsKey   = "sharing.options"
)

// Load reads a TOML file or, if there is no such file, the example of that name.
// Paths in a file are relative to the file.
func Load(nameOrPath string) (*Config, error) {
	if info, err := os.Stat(nameOrPath); err != nil || info.IsDir() {
		if text, err := Example(nameOrPath); err == nil {
			return parse(nameOrPath, text, "")
		} else if info == nil && !strings.ContainsAny(nameOrPath, `./\`) {
			return nil, fmt.Errorf("there is no file %q, and: %w", nameOrPath, suggest.Unknown("example", nameOrPath, Examples()))
		}
	}
	text, err := textfile.Read(nameOrPath, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return parse(nameOrPath, text, filepath.Dir(nameOrPath))
}

func parse(name, text, dir string) (*Config, error) {
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		return nil, syntaxError(name, text, err)
	}
	c, lines, given := Default(), keyLines(text), map[string]any{}
	c.flatten(given, "", document)
	line := func(key string) int {
		for lines[key] == 0 && strings.Contains(key, ".") { // it is inside an inline table
			key = key[:strings.LastIndexByte(key, '.')]
		}
		return lines[key]
	}
	inOrder := func(a, b string) int { return cmp.Or(line(a)-line(b), strings.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(given), inOrder) {
		// TOML tells lr from LR, and we do not.
		if first := c.origins[strings.ToLower(key)]; first != "" && !strings.EqualFold(key, optionsKey) {
			return nil, fmt.Errorf("%s:%d: %s is already set, in another letter case, at %s", name, line(key), key, first)
		}
		if err := c.set(key, given[key], fmt.Sprintf("%s:%d", name, line(key)), dir); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// flatten lists a document's values by dotted name. An empty table that we know adds nothing.
func (c *Config) flatten(dst map[string]any, prefix string, table map[string]any) {
	for name, value := range table {
		inner, isTable := value.(map[string]any)
		known := slices.ContainsFunc(c.keys(), func(k key) bool { return strings.HasPrefix(k.name, strings.ToLower(name)+".") })
		if isTable && prefix == "" && (known || len(inner) > 0) {
			c.flatten(dst, name+".", inner)
		} else {
			dst[prefix+name] = value
		}
	}
}

// keyLines returns the line on which each key or table of a valid document first appears.
func keyLines(text string) map[string]int {
	lines, table := map[string]int{}, ""
	var p unstable.Parser
	line, counted := 1, 0
	for p.Reset([]byte(text)); p.NextExpression(); {
		e, name := p.Expression(), ""
		if e.Kind == unstable.KeyValue {
			name = table
		}
		for parts := e.Key(); parts.Next(); {
			name = strings.TrimPrefix(name+"."+string(parts.Node().Data), ".")
			if offset := int(parts.Node().Raw.Offset); offset > counted {
				line, counted = line+strings.Count(text[counted:offset], "\n"), offset
			}
			lines[name] = cmp.Or(lines[name], line)
		}
		if e.Kind != unstable.KeyValue {
			table = name
		}
	}
	return lines
}

func syntaxError(name, text string, err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	decode, located := errors.AsType[*toml.DecodeError](err)
	if !located {
		return fmt.Errorf("%s: %s", name, cause)
	}
	row, _ := decode.Position()
	lines := strings.Split(text, "\n")
	row = max(1, min(row, len(lines)))
	line := strings.TrimSpace(lines[row-1])
	_, value, _ := strings.Cut(line, "=")
	value, _, _ = strings.Cut(strings.TrimSpace(value), " #")
	switch lower := strings.ToLower(value); {
	case strings.Contains(cause, "already"):
	case strings.HasPrefix(line, "```"):
		cause = "remove the lines of backticks, which belong to the page that this was copied from"
	case strings.ContainsAny(lines[row-1], "\u00a0\u2009\u200b\u202f\u3000"):
		cause = "the line has a non-breaking or other special space; retype its spaces"
	case strings.ContainsAny(value, "“”‘’"):
		cause = "use straight quotes"
	case strings.Contains(value, `\`):
		cause = "put a path that has backslashes in 'single quotes'"
	case lower == "true" || lower == "false":
		cause = "write " + lower + " in lower case"
	case value != "" && hint(value) != "":
		cause = strings.TrimSuffix(hint(value)[2:], ", without quotes")
	case value != "" && !strings.ContainsAny(value[:1], `"'[{`):
		cause = "this is not a number, and text needs quotes"
	}
	return fmt.Errorf("%s:%d: cannot read `%.80s`: %s", name, row, line, cause)
}

// Set applies "key=value", as on the command line. The value is TOML, or else bare text.
// A list may be written without its brackets. Paths are relative to the current folder.
func (c *Config) Set(assignment string) error {
	name, text, complete := strings.Cut(assignment, "=")
	if !complete {
		return fmt.Errorf("--set %.80s: expected key=value, as in train.lr=0.1", assignment)
	}
	name, text = strings.TrimSpace(name), strings.TrimSpace(text)
	value := parseValue(text)
	if k, err := find(c.keys(), name); err == nil {
		_, isText := value.(string)
		switch _, isList := value.([]any); {
		case k.value.Kind() == reflect.String && !isText:
			value = text
		case k.value.Kind() == reflect.Slice && !isList && value == text:
			list := []any{}
			if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
				text = text[1 : len(text)-1]
			}
			for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
				list = append(list, parseValue(strings.TrimSpace(entry)))
			}
			value = list
		}
	}
	return c.set(name, value, "--set "+name, "")
}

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

func (c *Config) set(name string, value any, origin, dir string) error {
	if option, ok := strings.CutPrefix(name, optionsKey+"."); ok {
		options := map[string]any{}
		maps.Copy(options, c.Sharing.Options)
		options[option] = value
		name, value = optionsKey, options
	}
	k, err := find(c.keys(), name)
	if err == nil {
		err = k.assign(value)
	}
	if err == nil && k.has("path") && k.value.String() != "" {
		var path string
		path, err = absolute(k.value.String(), dir)
		k.value.SetString(path)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	if c.origins == nil {
		c.origins = map[string]string{}
	}
	c.origins[k.name] = origin
	return nil
}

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
