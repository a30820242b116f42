package decentralizepy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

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

// converter fills in a config from their entries. Each step takes the entries that it understands,
// so whatever is left at the end is reported, and no setting of theirs is lost in silence.
type converter struct {
	Options
	entries []*entry
	config  *configs.Config
	origins map[string]string // by our key
	sources map[string]*entry // likewise
	dropped []string
	assumed []string
	errs    []error
	// starter is set if the learner is one of the Python package's starters, which take [train] as options.
	starter bool
}

// The origins of values that come from neither their files nor their defaults.
const (
	fromSet        = "--set"
	fromAssumption = "assumed"
)

const fromDefault = "decentralizepy's default"

func convert(text string, o Options) (*Result, error) {
	c := &converter{Options: o, config: configs.Default(), origins: map[string]string{}, sources: map[string]*entry{}}
	var err error
	c.entries, err = parseINI(text)
	if err != nil {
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
	dataset := c.data()
	c.model(dataset)
	c.optimizer()
	c.training(dataset)
	c.mode()
	c.sharing()
	c.schedule()
	c.graph()
	c.machines()
	c.server()
	c.learnerOptions()
	if err := errors.Join(c.errs...); err != nil {
		return nil, err
	}
	return c.render(), nil
}

// find returns an entry, or nil. As in Python, [DEFAULT] stands in for any section.
func (c *converter) find(section, key string) *entry {
	for _, section := range []string{section, "default"} {
		i := slices.IndexFunc(c.entries, func(e *entry) bool { return e.section == section && e.key == key })
		if i >= 0 {
			return c.entries[i]
		}
	}
	return nil
}

// take is find, and marks the entry as handled.
func (c *converter) take(section, key string) *entry {
	e := c.find(section, key)
	if e != nil {
		e.handled = true
	}
	return e
}

// supplied reports whether --set gives any of our keys.
func (c *converter) supplied(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return c.origins[key] == fromSet })
}

// drop notes why an entry is not carried over. The entry may be nil.
func (c *converter) drop(e *entry, reason string) {
	if e != nil {
		c.dropped = append(c.dropped, fmt.Sprintf("%v: %s", e, reason))
	}
}

func (c *converter) assume(format string, args ...any) {
	c.assumed = append(c.assumed, fmt.Sprintf(format, args...))
}

// fail records an error about an entry, which may be nil. Converting goes on, so that all errors are told at once.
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
		return
	}
	if err := c.config.Set(key + "=" + value); err != nil {
		c.fail(from, "%s", strings.TrimPrefix(err.Error(), "--set "+key+": "))
		return
	}
	if from == nil {
		c.origins[key] = fromDefault
		return
	}
	c.origins[key] = from.name()
	c.sources[key] = from
}

// choose sets a key to a value that is neither in their files nor a default of theirs, and says why.
func (c *converter) choose(key, value, reason string) {
	if !c.supplied(key) {
		c.set(key, value, nil)
		c.origins[key] = fromAssumption
		c.assume("%s = %s: %s", key, value, reason)
	}
}

// imply sets a key to what their code always does, and has no setting for.
func (c *converter) imply(key, value, reason string) {
	if !c.supplied(key) {
		c.set(key, value, nil)
		c.origins[key] = reason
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
		return false, e
	}
	c.fail(e, "expected True or False")
	return false, e
}

// carryFlag sets a key to one of two values.
func (c *converter) carryFlag(key, section, theirs string, fallback bool, yes, no string) {
	on, e := c.flag(section, theirs, fallback)
	if on {
		c.set(key, yes, e)
	} else {
		c.set(key, no, e)
	}
}

// path resolves one of theirs. They resolve it from the working folder, which is not recorded.
func (c *converter) path(theirs string) string {
	theirs = filepath.FromSlash(theirs)
	if filepath.IsAbs(theirs) || strings.HasPrefix(theirs, "~") {
		return theirs
	}
	return filepath.Join(filepath.Dir(c.Config), theirs)
}
