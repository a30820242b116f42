package configs

import (
	"bytes"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// Setting is a key and its value in TOML.
type Setting struct{ Key, Value string }

// Settings lists the keys that have a value and that the mode, model, graph and strategy use.
func (c *Config) Settings() []Setting {
	var settings []Setting
	for _, k := range c.keys() {
		if v := reflect.Indirect(k.value); v.IsValid() && c.uses(k.name) {
			settings = append(settings, Setting{k.name, format(v)})
		}
	}
	return settings
}

// TOML returns the Settings as a file that Load reads.
func (c *Config) TOML() string {
	var text strings.Builder
	table := ""
	for _, s := range c.Settings() {
		if own := strings.TrimSuffix(s.Key, lastPart(s.Key)); own != table {
			table = own
			fmt.Fprintf(&text, "\n[%s]\n", strings.TrimSuffix(table, "."))
		}
		fmt.Fprintf(&text, "%s = %s\n", lastPart(s.Key), s.Value)
	}
	return text.String()
}

// format writes a value as TOML, on one line.
func format(v reflect.Value) string {
	var parts []string
	switch value := v.Interface().(type) {
	case time.Duration:
		return strconv.Quote(value.String())
	case string:
		// Go and TOML quote alike only while nothing is escaped.
		if quoted := strconv.Quote(value); !strings.Contains(quoted, `\`) {
			return quoted
		}
	case ClassWeights:
		return value.String()
	case Layer, Site, Link, Region:
		for _, k := range keysOf(v) {
			if !k.value.IsZero() {
				parts = append(parts, k.name+" = "+format(reflect.Indirect(k.value)))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	if v.Kind() == reflect.Slice {
		for _, entry := range v.Seq2() {
			parts = append(parts, format(entry))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	var line bytes.Buffer
	if err := toml.NewEncoder(&line).SetTablesInline(true).Encode(map[string]any{"v": v.Interface()}); err != nil {
		return strconv.Quote(fmt.Sprint(v)) // a program put something other than TOML in the options
	}
	return strings.TrimSpace(strings.TrimPrefix(line.String(), "v = "))
}
