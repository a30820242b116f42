package study

import (
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/configs"
)

// Cell is a setting with one value for each key of its grids.
type Cell struct {
	Setting string // "" in a study without settings
	// Own has the setting's own keys, and then those that the command line fixes.
	Own []Assignment
	// Values are those of the grids. Tuned lists the keys among them that are tuned.
	Values []Assignment
	Tuned  []string
}

// Config returns the base with the cell's changes.
func (c Cell) Config(base *configs.Config) (*configs.Config, error) {
	config := base.Clone()
	for _, a := range slices.Concat(c.Own, c.Values) {
		if err := a.set(config); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// Find returns the last assignment to a key, which is the one that counts.
func (c Cell) Find(key string) (Assignment, bool) {
	for _, a := range slices.Backward(slices.Concat(c.Own, c.Values)) {
		if a.Key == key {
			return a, true
		}
	}
	return Assignment{}, false
}

// ErrTooLarge is the error of a sweep with more than MaxRuns.
var ErrTooLarge = fmt.Errorf("the grid is over the limit of %d runs; vary fewer values, or split the sweep", MaxRuns)

// Cells lists the cells that are not left out, setting by setting. The last key changes fastest.
func (s *Study) Cells() ([]Cell, error) {
	cells, err := s.allCells()
	if err != nil {
		return nil, err
	}
	cells = slices.DeleteFunc(cells, func(c Cell) bool {
		return slices.ContainsFunc(s.skips, func(k skip) bool { return k.matches(c) })
	})
	if len(cells) == 0 {
		return nil, s.Blame(errors.New("[[skip]] leaves out every cell"), "skip")
	}
	return cells, nil
}

func (s *Study) allCells() (all []Cell, err error) {
	settings := s.settings
	if len(settings) == 0 {
		settings = []setting{{}}
	}
	for _, each := range settings {
		cells := []Cell{{Setting: each.name, Own: slices.Concat(each.own, s.fixed)}}
		for _, a := range s.axesOf(each) {
			if len(all)+len(cells)*len(a.values) > MaxRuns {
				return nil, fmt.Errorf("%s: %w", a.values[0].Place, ErrTooLarge)
			}
			cells = cross(cells, a)
		}
		all = append(all, cells...)
	}
	return all, nil
}

// axesOf returns the common axes that a setting does not replace and its own, with the tuned ones last.
func (s *Study) axesOf(each setting) []axis {
	common := slices.DeleteFunc(slices.Clone(s.axes), func(a axis) bool {
		return slices.ContainsFunc(each.own, func(own Assignment) bool { return own.Key == a.key }) ||
			slices.ContainsFunc(each.axes, func(own axis) bool { return own.key == a.key })
	})
	var plain, tuned []axis
	for _, a := range slices.Concat(common, each.axes) {
		if a.tuned {
			tuned = append(tuned, a)
		} else {
			plain = append(plain, a)
		}
	}
	return append(plain, tuned...)
}

// cross extends each cell by each value of one more key.
func cross(cells []Cell, a axis) (crossed []Cell) {
	for _, cell := range cells {
		for _, value := range a.values {
			extended := cell
			extended.Values = append(slices.Clone(cell.Values), value)
			if a.tuned {
				extended.Tuned = append(slices.Clone(cell.Tuned), a.key)
			}
			crossed = append(crossed, extended)
		}
	}
	return crossed
}

// Keys lists the keys that any of the cells varies, with those that are only tuned last.
func Keys(cells []Cell) (keys []string) {
	for _, withTuned := range []bool{false, true} {
		for _, cell := range cells {
			for _, a := range cell.Values {
				if !slices.Contains(keys, a.Key) && (withTuned || !slices.Contains(cell.Tuned, a.Key)) {
					keys = append(keys, a.Key)
				}
			}
		}
	}
	return keys
}
