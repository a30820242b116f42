package decentralizepy

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Options says what to import.
type Options struct {
	// Config is the INI file, and Args the args.json of a run, if there is one.
	Config, Args string
	// Sets are "key=value" assignments that win over both.
	Sets []string
}

// Result is an imported config.
type Result struct {
	// TOML is the config. Its comments hold the notes, and say where each value came from.
	TOML string
	// Notes says what was not carried over, and what was assumed.
	Notes string
}

// Import converts a config. It fails if the data set, model, optimizer or strategy has no
// counterpart here, unless the Sets supply one.
func Import(o Options) (*Result, error) {
	text, err := textfile.Read(o.Config, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return convert(text, o)
}

type converter struct {
	Options
	entries []*entry
	config  *configs.Config
	origins map[string]string // by our key
	sources map[string]*entry // likewise
	dropped []string
	assumed []string
	errs    []error
}

const fromSet = "--set"

func convert(text string, o Options) (*Result, error) {
	c := &converter{Options: o, config: configs.Default(), origins: map[string]string{}, sources: map[string]*entry{}}
	var err error
	if c.entries, err = parseINI(text); err != nil {
		return nil, fmt.Errorf("%s: %w", o.Config, err)
	}
	if !slices.ContainsFunc(c.entries, func(e *entry) bool { return e.section == "dataset" }) {
		return nil, fmt.Errorf("%s: this is not a decentralizepy config: it has no [DATASET] section", o.Config)
	}
	if o.Args != "" {
		args, err := readArgs(o.Args)
		if err != nil {
			return nil, err
		}
		c.entries = append(c.entries, args...)
	}
	for _, assignment := range o.Sets {
		if err := c.config.Set(assignment); err != nil {
			return nil, err
		}
		key, _, _ := strings.Cut(assignment, "=")
		key, _, isOption := strings.Cut(strings.ToLower(strings.TrimSpace(key)), "options.")
		if isOption {
			key += "options"
		}
		c.origins[key] = fromSet
	}
	c.model(c.data())
	c.optimizer()
	c.training()
	c.sharing()
	c.schedule()
	c.graph()
	c.machines()
	if err := errors.Join(c.errs...); err != nil {
		return nil, err
	}
	return c.render(), nil
}

// take returns an entry, or nil, and marks it as handled.
func (c *converter) take(section, key string) *entry {
	for _, section := range []string{section, "default"} {
		if i := slices.IndexFunc(c.entries, func(e *entry) bool { return e.section == section && e.key == key }); i >= 0 {
			c.entries[i].handled = true
			return c.entries[i]
		}
	}
	return nil
}

func (c *converter) supplied(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return c.origins[key] == fromSet })
}

func (c *converter) drop(e *entry, reason string) {
	if e != nil {
		c.dropped = append(c.dropped, fmt.Sprintf("%v: %s", e, reason))
	}
}

func (c *converter) assume(format string, args ...any) {
	c.assumed = append(c.assumed, fmt.Sprintf(format, args...))
}

func (c *converter) fail(e *entry, format string, args ...any) {
	where := c.Config
	if e != nil && e.section == argsSection {
		where = fmt.Sprintf("%s: %.80s = %.80s", c.Args, e.key, e.value)
	} else if e != nil {
		where += ": " + e.String()
	}
	c.errs = append(c.errs, fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...)))
}

// set gives one of our keys a value, which comes from an entry or else from their defaults. A --set wins.
func (c *converter) set(key, value string, from *entry) {
	if c.supplied(key) {
		c.drop(from, "replaced by --set "+key)
	} else if err := c.config.Set(key + "=" + value); err != nil {
		c.fail(from, "%s", strings.TrimPrefix(err.Error(), "--set "+key+": "))
	} else if from == nil {
		c.origins[key] = "decentralizepy's default"
	} else {
		c.origins[key], c.sources[key] = from.name(), from
	}
}

// choose sets a key to a value that is neither in their files nor a default of theirs, and says why.
func (c *converter) choose(key, value, reason string) {
	if !c.supplied(key) {
		c.set(key, value, nil)
		c.origins[key] = "assumed"
		c.assume("%s = %s: %s", key, value, reason)
	}
}

// carry copies a value, or else their default, if there is one.
func (c *converter) carry(key, section, theirs, fallback string) {
	if e := c.take(section, theirs); e != nil {
		c.set(key, fromPython(e.value), e)
	} else if fallback != "" {
		c.set(key, fallback, nil)
	}
}

// fromPython rewrites the numbers and tuples that TOML spells differently.
func fromPython(value string) string {
	if whole, err := strconv.ParseInt(value, 10, 64); err == nil {
		return strconv.FormatInt(whole, 10)
	}
	if number, err := strconv.ParseFloat(value, 64); err == nil {
		return strconv.FormatFloat(number, 'g', -1, 64)
	}
	return strings.NewReplacer("(", "[", ")", "]").Replace(value)
}

// flag reads a truth value. The entry is nil if the fallback was used.
func (c *converter) flag(section, key string, fallback bool) (bool, *entry) {
	e := c.take(section, key)
	if e == nil {
		return fallback, nil
	}
	switch strings.ToLower(e.value) {
	case "true", "yes", "on", "1":
		return true, e
	case "false", "no", "off", "0":
	default:
		c.fail(e, "expected True or False")
	}
	return false, e
}

// carryFlag sets a key to one of two values.
func (c *converter) carryFlag(key, section, theirs string, fallback bool, yes, no string) {
	on, e := c.flag(section, theirs, fallback)
	c.set(key, map[bool]string{true: yes, false: no}[on], e)
}

// path resolves one of theirs. They resolve it from the working folder, which is not recorded.
func (c *converter) path(theirs string) string {
	if theirs = filepath.FromSlash(theirs); filepath.IsAbs(theirs) || strings.HasPrefix(theirs, "~") {
		return theirs
	}
	return filepath.Join(filepath.Dir(c.Config), theirs)
}

func (c *converter) render() *Result {
	var body, notes, text strings.Builder
	table, written := "", map[*entry]bool{}
	var defaults []string
	for _, s := range c.config.Settings() {
		origin := c.origins[s.Key]
		if origin == "" {
			continue
		}
		name := s.Key
		if own, rest, nested := strings.Cut(s.Key, "."); nested {
			if name = rest; own != table {
				table = own
				fmt.Fprintf(&body, "\n[%s]\n", table)
			}
		}
		fmt.Fprintf(&body, "%-32s # %s\n", name+" = "+s.Value, printable(origin))
		if written[c.sources[s.Key]] = true; c.sources[s.Key] == nil && origin != fromSet && origin != "assumed" {
			defaults = append(defaults, s.Key+" = "+s.Value)
		}
	}
	if defaults != nil {
		c.assume("decentralizepy's defaults: %s", strings.Join(defaults, ", "))
	}
	for _, e := range c.sources {
		e.handled = written[e]
	}
	for _, e := range c.entries {
		if !e.handled {
			c.drop(e, cmp.Or(reasons[e.key], "it has no counterpart, or no effect with these settings"))
		}
	}
	for i, list := range [][]string{c.dropped, c.assumed} {
		if len(list) > 0 {
			notes.WriteString([]string{"Not carried over:\n", "Assumed, or different here:\n"}[i])
		}
		for _, note := range slices.Compact(list) {
			fmt.Fprintf(&notes, "  - %s\n", printable(note))
		}
	}
	fmt.Fprintf(&text, "# Imported from decentralizepy's %s.\n#\n", printable(filepath.Base(c.Config)))
	for line := range strings.Lines(notes.String()) {
		text.WriteString("# " + line)
	}
	return &Result{TOML: text.String() + "\n" + body.String(), Notes: notes.String()}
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
