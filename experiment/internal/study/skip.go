package study

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/text/suggest"
)

// skip leaves out the cells that meet all its conditions.
type skip []condition

// condition is met by the cells that have one of some values for a key, or one of some names if the key is "setting".
type condition struct {
	key   string
	texts []string
}

func (k skip) matches(cell Cell) bool {
	return !slices.ContainsFunc(k, func(c condition) bool { return !c.isMet(cell) })
}

func (c condition) isMet(cell Cell) bool {
	text, has := valueIn(cell, c.key)
	return has && slices.Contains(c.texts, text)
}

func valueIn(cell Cell, key string) (text string, has bool) {
	if key == "setting" {
		return cell.Setting, cell.Setting != ""
	}
	a, has := cell.Find(key)
	return a.Text, has
}

// readSkip reads a [[skip]]. It must name only what the cells have, as a slip would else leave nothing out, unnoticed.
func readSkip(table value, cells []Cell) (skip, error) {
	var k skip
	for _, leaf := range table.leaves(len(table.path)) {
		c, err := readCondition(leaf, leaf.key(len(table.path)), cells)
		if err != nil {
			return nil, err
		}
		k = append(k, c)
	}
	if len(k) == 0 {
		return nil, table.errorf("this [[skip]] is empty; give it a setting, or a key and a value")
	}
	if !slices.ContainsFunc(cells, k.matches) {
		return nil, table.errorf("this [[skip]] leaves nothing out: no cell has all of its values")
	}
	return k, nil
}

func readCondition(v value, key string, cells []Cell) (condition, error) {
	var known []string
	for _, cell := range cells {
		if text, has := valueIn(cell, key); has && !slices.Contains(known, text) {
			known = append(known, text)
		}
	}
	if known == nil {
		keys := append([]string{"setting"}, Keys(cells)...)
		if key == "setting" {
			return condition{}, v.errorf("[[skip]] names a setting, and the study has no [[setting]]")
		}
		return condition{}, v.errorf("[[skip]] can only name what the study varies: %w", suggest.Unknown("key", key, keys))
	}
	// A list is one value if the key takes lists, and otherwise several.
	wanted := []value{v}
	if entries := v.entries(); len(entries) > 0 && !slices.Contains(known, v.text()) {
		wanted = entries
	}
	c := condition{key: key}
	for _, w := range wanted {
		text := w.text()
		if name, isText := w.raw.(string); isText && key == "setting" {
			text = strings.TrimSpace(name)
		}
		if !slices.Contains(known, text) {
			have := fmt.Sprintf("%.200s", strings.Join(known, ", "))
			return c, w.errorf("no cell has %s = %.80s; they have %s", key, text, have)
		}
		c.texts = append(c.texts, text)
	}
	return c, nil
}
