// Package study reads the file that says which runs a sweep has, and lists its cells. docs/studies.md describes it.
package study

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/text/tomlfile"
)

// MaxRuns bounds a sweep, so that a slip is refused and does not run for a month.
const MaxRuns = 2000

// Study is a file's choices, apart from its base config. The zero value is a study of the base alone.
type Study struct {
	Seeds  Seeds
	Target *float64 // an accuracy, in percent
	Keep   string   // KeepAll, KeepLogs, or "" if it is not said
	TuneBy *Metric  // nil if it is not said
	View   *plan.View

	settings []setting
	axes     []axis // those that all settings have
	skips    []skip
	fixed    []Assignment // by --set
	file     *tomlfile.Document
}

// The values of Study.Keep.
const (
	KeepAll  = "all"
	KeepLogs = "logs"
)

// Keeps lists them.
var Keeps = []string{KeepAll, KeepLogs}

// setting is a named change to the base.
type setting struct {
	name string
	own  []Assignment
	axes []axis
}

// axis is a key of a grid, with its values.
type axis struct {
	key    string
	values []Assignment
	tuned  bool
}

// Assignment gives a config key a value.
type Assignment struct {
	Key string
	// Text is the value as on a command line.
	Text string
	// Place is where it was written, such as "study.toml:9" or "--vary train.lr".
	Place string

	set func(*configs.Config) error
}

func (a Assignment) String() string { return a.Key + "=" + a.Text }

// HasFile reports whether the study was read from a file, and is more than a command line.
func (s *Study) HasFile() bool { return s.file != nil }

// Blame puts the file and line of one of the study's own keys in front of an error about it.
func (s *Study) Blame(err error, path ...string) error {
	if s.file == nil || err == nil {
		return err
	}
	return fmt.Errorf("%s:%d: %w", s.file.Name, s.file.Line(path...), err)
}

// IsOwn reports whether a setting itself sets or varies a key, or an entry of that key's table.
func (s *Study) IsOwn(name, key string) bool {
	i := slices.IndexFunc(s.settings, func(each setting) bool { return each.name == name })
	return i >= 0 && (slices.ContainsFunc(s.settings[i].own, func(a Assignment) bool { return isWithin(a.Key, key) }) ||
		slices.ContainsFunc(s.settings[i].axes, func(a axis) bool { return isWithin(a.key, key) }))
}

// Clone returns a copy on which Fix and Vary leave s as it is.
func (s *Study) Clone() *Study {
	clone := *s
	clone.settings = slices.Clone(s.settings)
	clone.fixed = slices.Clone(s.fixed)
	return &clone
}

// Fix gives a key one value in every run, as --set does. It returns whether the file gave it others, beyond its base.
func (s *Study) Fix(assignment string) (replaced bool) {
	key, text, _ := strings.Cut(assignment, "=")
	key = canonical(key)
	set := func(c *configs.Config) error { return c.Set(assignment) }
	s.fixed = append(s.fixed, Assignment{Key: key, Text: text, Place: "--set " + key, set: set})
	return s.forget(key)
}

// Vary gives a key a grid in every setting, as --vary does. Its result is that of Fix.
func (s *Study) Vary(key string, values []string) (replaced bool) {
	key = canonical(key)
	varied := axis{key: key}
	for _, text := range values {
		set := func(c *configs.Config) error {
			if err := c.Set(key + "=" + text); err != nil {
				return fmt.Errorf("--vary %s: %w", key, err)
			}
			return nil
		}
		varied.values = append(varied.values, Assignment{Key: key, Text: text, Place: "--vary " + key, set: set})
	}
	replaced = s.forget(key)
	s.axes = append(s.axes, varied)
	return replaced
}

// forget removes all that the grids and settings say of a key, and reports whether there was any.
func (s *Study) forget(key string) (found bool) {
	matches := func(other string) bool {
		found = found || other == key
		return other == key
	}
	isAxis := func(a axis) bool { return matches(a.key) }
	s.axes = slices.DeleteFunc(slices.Clone(s.axes), isAxis)
	for i := range s.settings {
		each := &s.settings[i]
		each.axes = slices.DeleteFunc(slices.Clone(each.axes), isAxis)
		each.own = slices.DeleteFunc(slices.Clone(each.own), func(a Assignment) bool { return matches(a.Key) })
	}
	return found
}

// canonical spells a config key in lower case. What follows a table and a key is a name of the user's own.
func canonical(key string) string {
	parts := strings.SplitN(strings.TrimSpace(key), ".", 3)
	for i := range min(2, len(parts)) {
		parts[i] = strings.ToLower(parts[i])
	}
	return strings.Join(parts, ".")
}
