package study

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/internal/text/tomlfile"
)

// value is a part of the file, with the path that leads to it.
type value struct {
	file *tomlfile.Document
	path []string
	raw  any
}

func (v value) place() string { return fmt.Sprintf("%s:%d", v.file.Name, v.file.Line(v.path...)) }

func (v value) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", v.place(), fmt.Errorf(format, args...))
}

// name is the last part of its path. As in a config, letter case does not count.
func (v value) name() string { return strings.ToLower(v.path[len(v.path)-1]) }

// key is the config key that its path spells, after so many parts.
func (v value) key(depth int) string { return canonical(strings.Join(v.path[depth:], ".")) }

func (v value) child(name string, raw any) value {
	return value{v.file, append(slices.Clone(v.path), name), raw}
}

func (v value) isTable() bool {
	_, is := v.raw.(map[string]any)
	return is
}

// fields returns a table's values in the file's order.
func (v value) fields() (fields []value) {
	table, _ := v.raw.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(table)) {
		fields = append(fields, v.child(name, table[name]))
	}
	slices.SortStableFunc(fields, inFileOrder)
	return fields
}

func inFileOrder(a, b value) int { return a.file.Compare(a.path, b.path) }

// entries returns a list's values.
func (v value) entries() (entries []value) {
	list, _ := v.raw.([]any)
	for i, raw := range list {
		entries = append(entries, v.child(strconv.Itoa(i), raw))
	}
	return entries
}

// leaves returns the values of config keys in and below v, in the file's order. The keys start after depth parts of
// a path. A table is itself a value if it is empty, or if it is a learner's options with a name that has a dot.
func (v value) leaves(depth int) (leaves []value) {
	fields := v.fields()
	hasDot := func(field value) bool { return strings.Contains(field.name(), ".") }
	isOptions := strings.HasPrefix(v.key(depth), "python.options") && slices.ContainsFunc(fields, hasDot)
	if len(v.path) > depth && (len(fields) == 0 || isOptions) {
		return []value{v}
	}
	for _, field := range fields {
		leaves = append(leaves, field.leaves(depth)...)
	}
	slices.SortStableFunc(leaves, inFileOrder)
	return leaves
}

// assignTo returns the assignment of v to a key, which it has tried.
func (v value) assignTo(key string) (Assignment, error) {
	line := v.file.Line(v.path...)
	set := func(c *configs.Config) error { return c.SetFrom(v.file.Name, line, key, v.raw) }
	return Assignment{Key: key, Text: v.text(), Place: v.place(), set: set}, set(configs.Default())
}

// word matches the text that needs no quotes to be told from other values.
var word = regexp.MustCompile(`^\pL[\pL\pN_./+-]*$`)

// plainExponent spells 1e-05 and 1e+30 as people do.
var plainExponent = strings.NewReplacer("e-0", "e-", "e+0", "e", "e+", "e")

// text spells the value as one would on a command line. Equal numbers are spelled alike.
func (v value) text() string {
	switch raw := v.raw.(type) {
	case string:
		if word.MatchString(raw) && raw != "true" && raw != "false" {
			return raw
		}
		return strconv.Quote(raw)
	case float64:
		if raw == math.Trunc(raw) && math.Abs(raw) < 1e15 {
			return strconv.FormatInt(int64(raw), 10)
		}
		return plainExponent.Replace(strconv.FormatFloat(raw, 'g', -1, 64))
	case []any:
		var texts []string
		for _, entry := range v.entries() {
			texts = append(texts, entry.text())
		}
		return "[" + strings.Join(texts, ",") + "]"
	}
	var line bytes.Buffer
	_ = toml.NewEncoder(&line).SetTablesInline(true).Encode(map[string]any{"v": v.raw}) // it was TOML before
	return strings.TrimSpace(strings.TrimPrefix(line.String(), "v = "))
}

// choice returns the one of some words that v is, in any letter case.
func (v value) choice(choices ...string) (string, error) {
	text, isText := v.raw.(string)
	if !isText {
		text = v.text()
	}
	text = strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(choices, text) {
		return "", v.errorf("%w", suggest.Unknown(v.name(), text, choices))
	}
	return text, nil
}

// tables returns those of a [[list]].
func (v value) tables() ([]value, error) {
	tables := v.entries()
	if len(tables) == 0 || slices.ContainsFunc(tables, func(t value) bool { return !t.isTable() }) {
		return nil, v.errorf("begin each %s with the line [[%[1]s]], in double brackets", v.name())
	}
	return tables, nil
}
