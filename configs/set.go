package configs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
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
	key, inner := splitEntry(name)
	if k, err := find(c.keys(), key); err == nil {
		value = asTyped(k.value.Interface(), inner != "", text, value)
	}
	return c.set(name, value, origin{place: "--set " + name})
}

// SetFrom gives a key a value that was decoded from TOML, as if a line of a config file had it.
// Errors about the key then name that line, and a path is relative to that file.
func (c *Config) SetFrom(file string, line int, key string, value any) error {
	if table, isTable := value.(map[string]any); isTable && len(table) == 0 && c.hasTable(key) {
		return nil
	}
	return c.set(key, value, origin{place: fmt.Sprintf("%s:%d", file, line), dir: filepath.Dir(file)})
}

// asTyped reads a command line's text for a key of like's type, or for an entry of it. parsed is what parseValue
// made of it. Text stays as it was typed, although TOML would take a label such as 1_1 or 1.50 for a number.
func asTyped(like any, isEntry bool, text string, parsed any) any {
	isBare := parsed == text
	switch like.(type) {
	case string:
		return parseText(text)
	case []string:
		if list, isList := parsed.([]any); isList && !slices.ContainsFunc(list, isNotText) {
			return list
		}
		return parseBareList(text, parseText)
	case map[string]string:
		if isEntry {
			return parseText(text)
		}
		return parsePairs(text, parsed)
	case *ClassWeights:
		if isBare && strings.Contains(text, ",") {
			return parseBareList(text, parseValue)
		}
	}
	kind := reflect.TypeOf(like)
	if kind.Kind() == reflect.Pointer {
		kind = kind.Elem()
	}
	if isBare && kind.Kind() == reflect.Slice {
		return parseBareList(text, parseValue)
	}
	return parsed
}

func isNotText(value any) bool {
	_, isText := value.(string)
	return !isText
}

// parseText returns the text within quotes, if it has them, and else all of it.
func parseText(text string) any {
	if unquoted, isText := parseValue(text).(string); isText {
		return unquoted
	}
	return text
}

// listEntry matches an entry of a list: text in quotes, which may have commas, or whatever comes before the next comma.
var listEntry = regexp.MustCompile(`\s*("(\\.|[^"\\])*"|'[^']*')\s*(,|$)|[^,]+`)

// parseBareList reads entries between commas. The brackets, and the quotes around text, may be left out.
func parseBareList(text string, parse func(string) any) []any {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	list := []any{}
	for _, entry := range listEntry.FindAllString(text, -1) {
		list = append(list, parse(strings.TrimSpace(strings.TrimSuffix(entry, ","))))
	}
	return list
}

// parsePairs reads a table of labels as in 2=1,3=1. The braces and the quotes may be left out.
// What is no such list is returned as it was parsed.
func parsePairs(text string, parsed any) any {
	if table, isTable := parsed.(map[string]any); isTable && strings.ContainsAny(text, `"'`) {
		return table
	}
	table := map[string]any{}
	for pair := range strings.FieldsFuncSeq(strings.Trim(text, "{} "), func(r rune) bool { return r == ',' }) {
		from, to, complete := strings.Cut(pair, "=")
		if !complete {
			return parsed
		}
		table[parseText(strings.TrimSpace(from)).(string)] = parseText(strings.TrimSpace(to))
	}
	return table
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

// origin is where a value comes from.
type origin struct {
	place   string   // such as "run.toml:9"
	entries []string // the places of the tables in a list, as far as they are known
	dir     string   // to which a path is relative
}

// blame puts the place in front of an error.
func (o origin) blame(err error) error {
	place := o.place
	if e, inList := errors.AsType[entryError](err); inList && e.index < len(o.entries) {
		place = o.entries[e.index]
	}
	return fmt.Errorf("%s: %w", place, err)
}

// set assigns a key, and records its origin for later errors.
func (c *Config) set(name string, value any, from origin) error {
	name, inner := splitEntry(name)
	if inner != "" {
		value = c.tableWith(name, inner, value)
	}
	k, err := find(c.keys(), name)
	if err != nil {
		return from.blame(err)
	}
	if err := k.assign(value); err != nil {
		return from.blame(err)
	}
	if k.has("path") && isPath(k.tag.Get("path"), k.value.String()) {
		path, err := absolute(k.value.String(), from.dir)
		k.value.SetString(path)
		if err != nil {
			return from.blame(err)
		}
	}
	if c.origins == nil {
		c.origins = map[string]string{}
		c.entryOrigins = map[string]string{}
	}
	c.origins[k.name] = from.place
	maps.DeleteFunc(c.entryOrigins, func(entry, _ string) bool { return strings.HasPrefix(entry, k.name+"[") })
	for i, place := range from.entries {
		c.entryOrigins[entryKey(k.name, i)] = place
	}
	return nil
}

// splitEntry divides a name such as sharing.options.rate into a key whose entries are the user's to name,
// and the entry. Any other name is all key.
func splitEntry(name string) (key, inner string) {
	for _, key := range []string{"data.relabel", "sharing.options", "python.options"} {
		if inner, isInside := strings.CutPrefix(name, key+"."); isInside {
			return key, inner
		}
	}
	return name, ""
}

// tableWith returns a copy of a key's table in which one entry is set. Only a Python learner's options are nested,
// so elsewhere a dot is a part of the entry's name.
func (c *Config) tableWith(key, inner string, value any) map[string]any {
	switch key {
	case "python.options":
		return withEntry(c.Python.Options, strings.Split(inner, "."), value)
	case "sharing.options":
		return withEntry(c.Sharing.Options, []string{inner}, value)
	}
	labels := map[string]any{}
	for from, to := range c.Data.Relabel {
		labels[from] = to
	}
	labels[inner] = value
	return labels
}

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
