// Package configdiff says whether two configs mean the same run, and if not, where they differ.
//
// It has no list of keys. It reads them from the definition of configs.Config, where
// a key counts unless its "varies" tag says otherwise, so a new key cannot be forgotten.
package configdiff

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
)

// Occasion is a reason to compare two configs. It is a word of the "varies" tag.
type Occasion string

// The occasions.
const (
	Machine Occasion = "machine" // two machines meet
	Resume  Occasion = "resume"  // a stored run is resumed
	Sweep   Occasion = "sweep"   // a sweep finds one of its runs finished
)

const pythonOptions = "python.options"

// maxShown bounds a message. One key, such as mode, can bring many differences with it.
const maxShown = 8

// Values returns the keys that must agree on an occasion, with their values in TOML.
// Keys that have no value, or no effect in this config, are absent.
func Values(c *configs.Config, on Occasion) map[string]string {
	all := fieldsOf(c)
	values := map[string]string{}
	for _, s := range c.Settings() {
		if !slices.Contains(all[s.Key].varies, string(on)) {
			values[s.Key] = s.Value
		}
	}
	// A Python learner may have many options, and a message should name the one that differs.
	if _, compared := values[pythonOptions]; compared {
		delete(values, pythonOptions)
		for name, value := range c.Python.Options {
			values[pythonOptions+"."+name] = fmt.Sprint(value)
		}
	}
	return values
}

// Identity returns a text that two resolved configs share only if they give the same run.
// It leaves out the keys that the run does not use, and takes those that it ignores for unset.
func Identity(c *configs.Config) string {
	plain := c.Clone()
	fields := fieldsOf(plain)
	defaults := fieldsOf(configs.Default())
	for _, key := range c.Ignored() {
		fields[key].value.Set(defaults[key].value)
	}
	return plain.TOML()
}

// Describe lists the differences, as in "train.lr is 0.1 here and 0.2 there". It returns "" if there are none.
//
// A key that one side lacks has its default there: that side may be older than the key. The maps may also
// hold other entries than keys, such as a fingerprint of the data. Those have no default, and neither
// has a key that this version does not know, so they differ if one side lacks them.
func Describe(ours, theirs map[string]string, there string) string {
	var parts []string
	for _, name := range names(ours, theirs) {
		our, weHave := ours[name]
		their, theyHave := theirs[name]
		same := our == their
		switch {
		case !weHave:
			same = isDefault(name, their, ours)
			our = "unset"
		case !theyHave:
			same = isDefault(name, our, theirs)
			their = "unset"
		}
		if !same {
			parts = append(parts, fmt.Sprintf("%s is %.80s here and %.80s %s", name, our, their, there))
		}
	}
	if len(parts) > maxShown {
		parts = append(parts[:maxShown], fmt.Sprintf("and %d more", len(parts)-maxShown))
	}
	return strings.Join(parts, "; ")
}

// names returns the entries of both sides. Keys come first, in the config's order, which puts causes before effects.
func names(ours, theirs map[string]string) []string {
	all := fieldsOf(configs.Default())
	place := func(name string) int {
		if f, isKey := all[name]; isKey {
			return f.place
		}
		return len(all)
	}
	both := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	slices.Sort(both)
	slices.SortStableFunc(both, func(a, b string) int { return place(a) - place(b) })
	return slices.Compact(both)
}

// isDefault reports whether a key would have this value if it were left out of a config with the given others.
// They matter because a default can follow from them, as that of data.seed does from seed.
func isDefault(key, value string, others map[string]string) bool {
	if key == rulesKey {
		return value == strconv.Itoa(firstRules)
	}
	without := configs.Default()
	if _, isKey := fieldsOf(without)[key]; !isKey {
		return false
	}
	for name, text := range others {
		_ = without.Set(name + "=" + text) // an entry that is not a key decides no default
	}
	with := without.Clone()
	if with.Set(key+"="+value) != nil {
		return false
	}
	without, withoutErr := without.Resolved()
	with, withErr := with.Resolved()
	if withoutErr != nil || withErr != nil {
		return false
	}
	return equal(fieldsOf(with)[key].value, fieldsOf(without)[key].value)
}

// equal is reflect.DeepEqual, except that an empty list is the same as none.
func equal(a, b reflect.Value) bool {
	if a.Kind() == reflect.Slice && a.Len() == 0 && b.Len() == 0 {
		return true
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// field is a key of one config.
type field struct {
	place  int // in the order of definition
	value  reflect.Value
	varies []string
}

// fieldsOf returns all of a config's keys, used or not, by their dotted names.
func fieldsOf(c *configs.Config) map[string]field {
	all := map[string]field{}
	var add func(prefix string, table reflect.Value)
	add = func(prefix string, table reflect.Value) {
		for definition, value := range table.Fields() {
			name, isKey := definition.Tag.Lookup("toml")
			if value.Kind() == reflect.Struct {
				add(name+".", value)
			} else if isKey {
				all[prefix+name] = field{len(all), value, strings.Split(definition.Tag.Get("varies"), ",")}
			}
		}
	}
	add("", reflect.ValueOf(c).Elem())
	return all
}
