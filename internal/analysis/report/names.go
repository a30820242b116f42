package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// maxNameLength bounds a name in which a value is long, such as a list of layers.
const maxNameLength = 240

// namer words keys and values as briefly as it can, without losing what differs.
type namer struct {
	keys   map[string]map[string]bool // those that the runs have, by their last part
	homes  map[string]map[string]bool // the varied keys, by each of their values
	labels map[string]string          // the user's words
}

func newNamer(groups []*group) namer {
	n := namer{keys: map[string]map[string]bool{}, homes: map[string]map[string]bool{}}
	add := func(sets map[string]map[string]bool, name, key string) {
		if sets[name] == nil {
			sets[name] = map[string]bool{}
		}
		sets[name][strings.ToLower(key)] = true
	}
	for _, g := range groups {
		for key := range g.config() {
			add(n.keys, lastPart(key), key)
		}
		for _, a := range slices.Concat(g.naming, g.tuned) {
			add(n.keys, lastPart(a.key), a.key)
			add(n.homes, a.value, a.key)
		}
	}
	return n
}

func lastPart(key string) string { return key[strings.LastIndex(key, ".")+1:] }

// key is the last part of a key, unless that says too little, or another key ends alike, as with data.alpha and sharing.alpha.
func (n namer) key(key string) string {
	short := lastPart(key)
	if len(n.keys[short]) > 1 || slices.Contains([]string{"kind", "name", "path", "file", "every"}, short) {
		return cmp.Or(n.labels[key], n.labels[short], key)
	}
	return cmp.Or(n.labels[key], n.labels[short], short)
}

// assignment leaves out the key before a word such as ring, which speaks for itself.
// A number needs its key, and so does a word that two keys have: "full" is a graph and a strategy.
func (n namer) assignment(a assignment) string {
	if label := cmp.Or(n.labels[a.key+"="+a.value], n.labels[lastPart(a.key)+"="+a.value]); label != "" {
		return label
	}
	value := cmp.Or(n.labels[a.value], a.value)
	isWord := strings.IndexFunc(a.value, unicode.IsLetter) == 0
	isVague := slices.Contains([]string{"true", "false", "none", "all", "auto"}, value)
	if isWord && !isVague && len(n.homes[a.value]) <= 1 {
		return value
	}
	return n.key(a.key) + "=" + value
}

// describe words a study's setting, which may be "", and some assignments.
func (n namer) describe(setting string, assignments []assignment) string {
	var parts []string
	if setting != "" {
		parts = append(parts, cmp.Or(n.labels[setting], setting))
	}
	for _, a := range assignments {
		parts = append(parts, n.assignment(a))
	}
	return shorten(Printable(strings.Join(parts, ", ")), maxNameLength)
}

func (n namer) group(g *group) string {
	return cmp.Or(n.describe(g.cell.Setting, g.naming), n.describe("", g.tuned), Printable(g.origin))
}

// name gives each group a name and a label that no other has. The cells that are not compared get theirs too.
func (c *comparison) name() {
	plain := newNamer(c.cells)
	c.namer = plain
	c.namer.labels = c.view.Labels
	all := slices.Concat(c.groups, c.cells)
	for _, g := range all {
		g.name = plain.group(g)
	}
	separate(c.groups, func(g *group) *string { return &g.name })
	for _, g := range all {
		g.label = cmp.Or(oneLine(c.view.Labels[g.name]), c.namer.group(g))
	}
	separate(c.groups, func(g *group) *string { return &g.label })
}

// separate adds their origin to the texts that occur twice, and a number if that is not enough.
func separate(groups []*group, text func(*group) *string) {
	sharing := func() map[string][]*group {
		byText := map[string][]*group{}
		for _, g := range groups {
			byText[*text(g)] = append(byText[*text(g)], g)
		}
		maps.DeleteFunc(byText, func(_ string, alike []*group) bool { return len(alike) == 1 })
		return byText
	}
	for _, alike := range sharing() {
		originsDiffer := slices.ContainsFunc(alike, func(g *group) bool { return g.origin != alike[0].origin })
		for _, g := range alike {
			if originsDiffer && g.origin != *text(g) {
				*text(g) += " (" + Printable(g.origin) + ")"
			}
		}
	}
	for _, alike := range sharing() {
		for i, g := range alike {
			*text(g) += fmt.Sprintf(" (%d)", i+1)
		}
	}
}

// capital is for the project's own words, which start with a letter of ASCII.
func capital(words string) string { return strings.ToUpper(words[:1]) + words[1:] }
