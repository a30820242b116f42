package report

import (
	"slices"
	"strings"
)

// bySetting is the value of a view's Lines that stands for a study's named settings.
const bySetting = "setting"

// linesKey returns what the groups of one line have in common: the user's choice, or else the setting of a study,
// the strategy, or the first of several varied keys. It is "" if all are on one line.
func (c *comparison) linesKey() string {
	varies := func(key string) bool {
		has := func(g *group) bool {
			return slices.ContainsFunc(g.naming, func(a assignment) bool { return a.key == key })
		}
		return slices.ContainsFunc(c.groups, has)
	}
	switch first := c.groups[0]; {
	case c.view.Lines != "":
		return c.view.Lines
	case slices.ContainsFunc(c.groups, func(g *group) bool { return g.cell.Setting != "" }):
		return bySetting
	case varies("sharing.strategy"):
		return "sharing.strategy"
	case len(first.naming) > 0 && slices.ContainsFunc(c.groups, func(g *group) bool { return len(g.naming) > 1 }):
		return first.naming[0].key
	}
	return ""
}

// dress gives each group its line and its look. It takes in the groups that are not shown,
// so a setting looks the same in every figure of a sweep, whichever others are chosen beside it.
func (c *comparison) dress() {
	key := c.linesKey()
	for _, g := range c.groups {
		rest := slices.DeleteFunc(slices.Clone(g.naming), func(a assignment) bool { return strings.EqualFold(a.key, key) })
		switch value := g.value(key); {
		case key == "" && g.sweep != nil:
			g.line = Printable(g.origin)
			g.variant = g.label
		case key == bySetting && g.cell.Setting != "":
			g.line = c.namer.describe(g.cell.Setting, nil)
			g.variant = c.namer.describe("", rest)
		case value != "":
			g.line = c.namer.describe("", []assignment{{key, value}})
			g.variant = c.namer.describe(g.cell.Setting, rest)
		default:
			g.line = g.label
		}
		if key != "" && len(c.titles) > 1 && g.sweep != nil && g.line != g.label {
			g.line += " (" + Printable(g.origin) + ")" // two sweeps may differ in anything
		}
	}
	lines := byLine(c.groups)
	variants := variantsOf(c.groups)
	crowded := slices.ContainsFunc(lines, func(line []*group) bool { return len(line) > len(shapes) })
	c.coloursAreLines = len(lines) > 1 && len(lines) < len(c.groups) && len(lines) <= len(palette) && !crowded
	if !c.coloursAreLines {
		for i, g := range c.groups {
			g.look = nthLook(i)
		}
		return
	}
	// If it can be, a variant such as lr=0.1 has the same shape on all lines.
	repeats := slices.ContainsFunc(lines, func(line []*group) bool { return len(variantsOf(line)) < len(line) })
	c.shapesAreVariants = len(variants) <= len(shapes) && !repeats
	for colour, line := range lines {
		for place, g := range line {
			if c.shapesAreVariants {
				place = slices.Index(variants, g.variant)
			}
			g.look = look{colour: colour, shape: place, dash: place % len(dashes)}
		}
	}
}

// byLine sorts groups by their line, and keeps their order.
func byLine(groups []*group) (lines [][]*group) {
	places := map[string]int{}
	for _, g := range groups {
		if _, known := places[g.line]; !known {
			places[g.line] = len(lines)
			lines = append(lines, nil)
		}
		lines[places[g.line]] = append(lines[places[g.line]], g)
	}
	return lines
}

func variantsOf(groups []*group) (variants []string) {
	for _, g := range groups {
		if !slices.Contains(variants, g.variant) {
			variants = append(variants, g.variant)
		}
	}
	return variants
}
