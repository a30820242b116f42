package configs

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/text/textfile"
	"github.com/starling-learn/starling/internal/text/tomlfile"
)

// Load reads a TOML file or, if there is no such file, the example of that name.
// Paths in a file are relative to the file.
func Load(nameOrPath string) (*Config, error) {
	info, err := os.Stat(nameOrPath)
	exists := err == nil
	if !exists || info.IsDir() {
		text, err := Example(nameOrPath)
		if err == nil {
			return parseExample(nameOrPath, text)
		}
		if !exists && !strings.ContainsAny(nameOrPath, `./\`) { // it looks more like a name than a path
			return nil, fmt.Errorf("there is no file %q, and: %w", nameOrPath, err)
		}
	}
	text, err := textfile.Read(nameOrPath, tomlfile.MaxBytes)
	if err != nil {
		return nil, err
	}
	return parse(nameOrPath, text, filepath.Dir(nameOrPath))
}

func parseExample(name, text string) (*Config, error) {
	c, err := parse(name, text, "")
	if err == nil {
		c.example = name
	}
	return c, err
}

// parse applies a document to the defaults. It sets the keys in the order of their lines, so that
// an error is about the first bad one. Paths are relative to dir.
func parse(name, text, dir string) (*Config, error) {
	document, err := tomlfile.Parse(name, text)
	if err != nil {
		return nil, err
	}
	if err := refuseStudy(document); err != nil {
		return nil, err
	}
	c := Default()
	given := c.flatten(document)
	if err := refuseRepeats(name, given); err != nil {
		return nil, err
	}
	for _, e := range given {
		from := origin{place: fmt.Sprintf("%s:%d", name, e.line), dir: dir}
		for _, line := range e.tableLines {
			from.entries = append(from.entries, fmt.Sprintf("%s:%d", name, line))
		}
		if err := c.set(e.key, e.value, from); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// refuseStudy gives a better error than that of an unknown key, for the keys that are most typical of a study.
func refuseStudy(document *tomlfile.Document) error {
	for _, key := range []string{"setting", "grid", "tune", "base", "seeds"} {
		if _, present := document.Values[key]; !present {
			continue
		}
		advice := "give the file to `starling sweep`"
		if key == "seeds" {
			advice = `write "seed", or ` + advice
		}
		return fmt.Errorf("%s:%d: %q belongs to a study, and the config of one run is needed here; %s",
			document.Name, document.Line(key), key, advice)
	}
	return nil
}

// entry is a value in a document, with its dotted name.
type entry struct {
	key        string
	value      any
	line       int
	tableLines []int // if the value is a list of tables
}

func newEntry(document *tomlfile.Document, value any, path ...string) entry {
	e := entry{key: strings.Join(path, "."), value: value, line: document.Line(path...)}
	list, _ := value.([]any)
	for i, element := range list {
		if _, isTable := element.(map[string]any); !isTable {
			break
		}
		e.tableLines = append(e.tableLines, document.Line(append(path, strconv.Itoa(i))...))
	}
	return e
}

// flatten lists a document's values in the order of their lines. An empty table that we know adds nothing.
// One that we do not know is listed itself, so that it is refused.
func (c *Config) flatten(document *tomlfile.Document) (given []entry) {
	for name, value := range document.Values {
		table, isTable := value.(map[string]any)
		if !isTable || (len(table) == 0 && !c.hasTable(name)) {
			given = append(given, newEntry(document, value, name))
			continue
		}
		for key, value := range table {
			given = append(given, newEntry(document, value, name, key))
		}
	}
	slices.SortFunc(given, func(a, b entry) int { return cmp.Or(a.line-b.line, strings.Compare(a.key, b.key)) })
	return given
}

// refuseRepeats finds a key that is set twice in ways that TOML tells apart, and we do not: lr and LR,
// "train.lr" in quotes and lr under [train], or a table of options and a quoted name within it.
func refuseRepeats(file string, given []entry) error {
	first := map[string]entry{} // by the key's name in lower case
	for _, e := range given {
		key, _ := splitEntry(e.key)
		earlier, repeated := first[strings.ToLower(key)]
		if !repeated {
			first[strings.ToLower(key)] = e
			continue
		}
		_, inner := splitEntry(e.key)
		_, earlierInner := splitEntry(earlier.key)
		if inner != "" && earlierInner != "" && inner != earlierInner {
			continue // two entries of one table
		}
		how := "as a duplicate"
		if e.key != earlier.key && strings.EqualFold(e.key, earlier.key) {
			how = "in another letter case"
		}
		return fmt.Errorf("%s:%d: %s is already set, %s, at %s:%d", file, e.line, e.key, how, file, earlier.line)
	}
	return nil
}

func (c *Config) hasTable(name string) bool {
	prefix := strings.ToLower(name) + "."
	return slices.ContainsFunc(c.keys(), func(k key) bool { return strings.HasPrefix(k.name, prefix) })
}
