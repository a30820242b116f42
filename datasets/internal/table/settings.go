package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// Settings are the keys of [data] that a remedy may change. Each is as in datasets.Options.
type Settings struct {
	Label, Missing, Decimal      string
	Regression                   bool
	Ignore, Categorical, Classes []string
	Relabel                      map[string]string
}

// Clone returns a copy that a remedy can change without changing s.
func (s Settings) Clone() Settings {
	s.Ignore = slices.Clone(s.Ignore)
	s.Categorical = slices.Clone(s.Categorical)
	s.Classes = slices.Clone(s.Classes)
	s.Relabel = maps.Clone(s.Relabel)
	return s
}

// Lines returns a line of TOML for each key whose value is not the given one.
func (s Settings) Lines(given Settings) string {
	old := given.lines()
	changed := slices.DeleteFunc(s.lines(), func(line string) bool { return slices.Contains(old, line) })
	return strings.Join(changed, "\n")
}

func (s Settings) lines() []string {
	task := "classification"
	if s.Regression {
		task = "regression"
	}
	var pairs []string
	for _, from := range slices.Sorted(maps.Keys(s.Relabel)) {
		pairs = append(pairs, quote(from)+" = "+quote(s.Relabel[from]))
	}
	return []string{
		"task = " + quote(task),
		"label = " + quote(s.Label),
		"classes = " + quoteList(s.Classes),
		"relabel = {" + strings.Join(pairs, ", ") + "}",
		"ignore = " + quoteList(s.Ignore),
		"categorical = " + quoteList(lastEntries(s.Categorical)),
		"missing = " + quote(s.Missing),
		"decimal = " + quote(s.Decimal),
	}
}

// lastEntries returns the entries of data.categorical that no later one for the same column overrides.
func lastEntries(entries []string) (last []string) {
	seen := map[string]bool{}
	for _, entry := range slices.Backward(entries) {
		name, _ := splitCategorical(entry)
		if !seen[vocab.Fold(name)] {
			last = append(last, entry)
		}
		seen[vocab.Fold(name)] = true
	}
	slices.Reverse(last)
	return last
}

func quoteList(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// quote writes a TOML string that is also safe to print. Go's quoting has escapes that TOML lacks, and the TOML
// library's leaves characters that steer a terminal as they are.
func quote(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsPrint(r):
			quoted.WriteRune(r)
		default:
			fmt.Fprintf(&quoted, `\U%08X`, r)
		}
	}
	return `"` + quoted.String() + `"`
}
