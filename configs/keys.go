package configs

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/starling-learn/starling/internal/text/interval"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// key is a field of a Config, with its dotted name. Its tags are:
//
//	is        the values that it may have, which are matched in any letter case
//	in        the interval that it, or each entry, lies in; for a duration, in seconds
//	encoding  it is "auto" or the name of a character encoding
//	fold      any letter case is accepted
//	path      it is relative to the file that sets it, where isPath says that it is one
//	varies    where it may differ within one run, as Config describes
type key struct {
	name  string
	value reflect.Value
	tag   reflect.StructTag
}

// definitions has the names and tags of a Config's keys, with the places of their fields. They are needed
// for every line of a file and every comparison, and are slow to work out.
var definitions = sync.OnceValue(func() []definition { return define("", reflect.TypeFor[Config](), nil) })

type definition struct {
	name  string
	tag   reflect.StructTag
	index []int
}

// define lists the fields of a table and of the tables in it, in the order of their definition.
func define(prefix string, table reflect.Type, within []int) (all []definition) {
	for field := range table.Fields() {
		name, exported := field.Tag.Lookup("toml")
		index := slices.Concat(within, field.Index)
		if field.Type.Kind() == reflect.Struct {
			all = append(all, define(name+".", field.Type, index)...)
		} else if exported {
			all = append(all, definition{prefix + name, field.Tag + strategyTag(prefix+name), index})
		}
	}
	return all
}

func (c *Config) keys() []key { return bind(definitions(), reflect.ValueOf(c).Elem()) }

// keysOf lists the keys of an entry of a list, such as a layer.
func keysOf(entry reflect.Value) []key { return bind(define("", entry.Type(), nil), entry) }

func bind(all []definition, table reflect.Value) []key {
	keys := make([]key, len(all))
	for i, d := range all {
		keys[i] = key{d.name, table.FieldByIndex(d.index), d.tag}
	}
	return keys
}

func (k key) has(tag string) bool {
	_, present := k.tag.Lookup(tag)
	return present
}

// find looks a key up by its name in any letter case.
func find(keys []key, name string) (key, error) {
	var names, sameEnd []string
	for _, k := range keys {
		if strings.EqualFold(k.name, name) {
			return k, nil
		}
		names = append(names, k.name)
		if strings.EqualFold(lastPart(k.name), lastPart(name)) {
			sameEnd = append(sameEnd, k.name)
		}
	}
	isInside := func(known string) bool { return strings.HasPrefix(known, name+".") }
	nearest, distance := suggest.Nearest(name, names)
	if distance > 1 && len(sameEnd) > 0 { // the right key in the wrong table
		nearest, _ = suggest.Nearest(name, sameEnd)
	} else if i := slices.IndexFunc(names, isInside); i >= 0 {
		return key{}, fmt.Errorf("%s is a table, not a key; did you mean %q?", name, names[i])
	}
	return key{}, fmt.Errorf("unknown key %.80q; did you mean %q?", name, nearest)
}

func lastPart(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// check reports a value that is out of its key's range.
func (k key) check() error {
	v := reflect.Indirect(k.value)
	if choices, listed := k.tag.Lookup("is"); listed && !slices.Contains(strings.Split(choices, "|"), v.String()) {
		return suggest.Unknown(k.name, v.String(), strings.Split(strings.Trim(choices, "|"), "|"))
	}
	if k.has("encoding") {
		_, err := textfile.Encoding(v.String())
		return err
	}
	if v.Kind() != reflect.Slice {
		return k.checkNumber(v)
	}
	for _, entry := range v.Seq2() {
		if err := k.checkNumber(entry); err != nil {
			return err
		}
	}
	return nil
}

func (k key) checkNumber(v reflect.Value) error {
	bounds := k.tag.Get("in")
	unit := ""
	var x float64
	switch {
	case !v.IsValid():
		return nil
	case v.Type() == reflect.TypeFor[time.Duration]():
		x = time.Duration(v.Int()).Seconds()
		unit = "s"
		bounds = cmp.Or(bounds, "[0,86400]") // up to a day
	case v.CanInt():
		x = float64(v.Int())
	case v.CanFloat():
		x = v.Float()
	}
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return fmt.Errorf("%s must be a finite number", k.name)
	}
	if bounds == "" {
		return nil
	}
	allowed, err := interval.Parse(bounds)
	if err != nil || allowed.Contains(x) {
		return err
	}
	return fmt.Errorf("%s = %s is out of range: it must be %s", k.name, format(v), allowed.Words(unit))
}

// Clone returns a copy that shares nothing with c but the values in the two tables of options.
func (c *Config) Clone() *Config {
	clone := *c
	clone.origins = maps.Clone(c.origins)
	clone.entryOrigins = maps.Clone(c.entryOrigins)
	clone.Sharing.Options = maps.Clone(c.Sharing.Options)
	clone.Data.Relabel = maps.Clone(c.Data.Relabel)
	clone.Python.Options = maps.Clone(c.Python.Options)
	for _, k := range clone.keys() {
		v := k.value
		if v.Kind() == reflect.Pointer && !v.IsNil() {
			fresh := reflect.New(v.Type().Elem())
			fresh.Elem().Set(v.Elem())
			v.Set(fresh)
			v = fresh.Elem()
		}
		if v.Kind() == reflect.Slice && !v.IsNil() {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		}
	}
	if weights := clone.Train.ClassWeights; weights != nil {
		weights.PerClass = slices.Clone(weights.PerClass)
	}
	for i, site := range clone.Cluster.Sites {
		if site.Nodes != nil {
			clone.Cluster.Sites[i].Nodes = new(*site.Nodes)
		}
	}
	clone.Network.unshare()
	return &clone
}

// IsSet reports whether a file or Set has given a key a value, even if that is its default.
func (c *Config) IsSet(key string) bool { return c.origins[key] != "" }

// Blame puts the place where a key was set, such as "run.toml:9", in front of an error about it.
// One table in a list is named by its index, as in "cluster.sites[0]".
func (c *Config) Blame(key string, err error) error {
	list, _, _ := strings.Cut(key, "[")
	if origin := cmp.Or(c.entryOrigins[key], c.origins[list]); origin != "" && err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	return err
}

// entryKey is the name by which Blame knows a table in a list.
func entryKey(list string, index int) string { return fmt.Sprintf("%s[%d]", list, index) }
