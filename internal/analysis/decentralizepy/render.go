package decentralizepy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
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
	for _, s := range c.config.Settings() {
		origin := c.origins[s.Key]
		if origin == "" {
			continue
		}
		table, name, nested := strings.Cut(s.Key, ".")
		if !nested {
			name = s.Key
		} else if table != openTable {
			openTable = table
			fmt.Fprintf(&body, "\n[%s]\n", table)
		}
		fmt.Fprintf(&body, "%-32s # %s\n", name+" = "+s.Value, printable(origin))
		source := c.sources[s.Key]
		written[source] = true
		if source == nil && origin != fromSet && origin != fromAssumption {
			defaults = append(defaults, s.Key+" = "+s.Value)
		}
	}
	if defaults != nil {
		c.assume("decentralizepy's defaults: %s", strings.Join(defaults, ", "))
	}
	return body.String(), written
}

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
