package decentralizepy

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/starling-learn/starling/configs"
)

// render writes the config, with the notes as comments above it.
func (c *converter) render() *Result {
	body, written := c.renderSettings()
	// An entry whose key the config does not use, such as that of another strategy, was not carried over after all.
	for _, e := range c.sources {
		e.handled = written[e]
	}
	for _, e := range c.entries {
		if !e.handled {
			c.drop(e, cmp.Or(reasons[e.key], "it has no counterpart, or no effect with these settings"))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.origins)) {
		isKey := func(s configs.Setting) bool { return s.Key == key }
		if c.supplied(key) && !strings.HasPrefix(key, optionKey) && !slices.ContainsFunc(c.config.Settings(), isKey) {
			c.dropped = append(c.dropped, fmt.Sprintf("--set %s: it has no effect with these settings", key))
		}
	}
	notes := renderList("Not carried over:", c.dropped) + renderList("Assumed, or different here:", c.assumed)

	var head strings.Builder
	fmt.Fprintf(&head, "# Imported from decentralizepy's %s.\n#\n", printable(filepath.Base(c.Config)))
	for line := range strings.Lines(notes) {
		head.WriteString("# " + line)
	}
	return &Result{TOML: head.String() + "\n" + body, Notes: notes}
}

// renderSettings returns the keys that were set as TOML, each with its origin, and the entries that those came from.
// It notes which of the values are their defaults.
func (c *converter) renderSettings() (text string, written map[*entry]bool) {
	var body strings.Builder
	var defaults []string
	written = map[*entry]bool{}
	openTable := ""
	for _, s := range c.settings() {
		origin := c.origins[s.Key]
		if origin == "" {
			continue
		}
		dot := strings.LastIndex(s.Key, ".")
		name := s.Key[dot+1:]
		if table := s.Key[:max(0, dot)]; table != openTable {
			openTable = table
			fmt.Fprintf(&body, "\n[%s]\n", table)
		}
		fmt.Fprintf(&body, "%-32s # %s\n", name+" = "+s.Value, printable(origin))
		source := c.sources[s.Key]
		written[source] = true
		if origin == fromDefault {
			defaults = append(defaults, s.Key+" = "+s.Value)
		}
	}
	if defaults != nil {
		c.assume("decentralizepy's defaults: %s", strings.Join(defaults, ", "))
	}
	return body.String(), written
}

// settings is the config's, with one for each entry of python.options, since each has its own origin.
func (c *converter) settings() []configs.Setting {
	all := c.config.Settings()
	at := slices.IndexFunc(all, isOptions)
	if at < 0 || !c.starter {
		return all
	}
	var options []configs.Setting
	for _, name := range slices.Sorted(maps.Keys(c.config.Python.Options)) {
		if !bareKey.MatchString(name) {
			return all
		}
		c.origins[optionKey+name] = cmp.Or(c.origins[optionKey+name], fromSet)
		// The config writes the option, as a table that has no other.
		alone := *c.config
		alone.Python.Options = map[string]any{"x": c.config.Python.Options[name]}
		value := strings.TrimSuffix(strings.TrimPrefix(alone.Settings()[at].Value, "{x = "), "}")
		options = append(options, configs.Setting{Key: optionKey + name, Value: value})
	}
	return slices.Replace(all, at, at+1, options...)
}

var bareKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func isOptions(s configs.Setting) bool { return s.Key == "python.options" }

// renderList returns notes under a heading, or nothing if there are none.
func renderList(heading string, notes []string) string {
	if len(notes) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintln(&text, heading)
	for _, note := range slices.Compact(notes) {
		fmt.Fprintf(&text, "  - %s\n", printable(note))
	}
	return text.String()
}

// printable keeps their text from ending a comment.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
