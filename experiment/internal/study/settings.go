package study

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxName bounds a setting's name, in characters. A longer one fits no legend.
const maxName = 60

func readSettings(list value) (settings []setting, err error) {
	tables, err := list.tables()
	if err != nil {
		return nil, err
	}
	if len(tables) > MaxRuns {
		return nil, list.errorf("%w", ErrTooLarge)
	}
	for _, table := range tables {
		each, err := readSetting(table)
		if err != nil {
			return nil, err
		}
		same := slices.IndexFunc(settings, func(other setting) bool { return strings.EqualFold(other.name, each.name) })
		if same >= 0 {
			return nil, table.errorf("the setting at %s is named %q already", tables[same].place(), settings[same].name)
		}
		settings = append(settings, each)
	}
	return settings, nil
}

func readSetting(table value) (s setting, err error) {
	depth := len(table.path)
	var own []value
	for _, v := range table.fields() {
		switch {
		case v.name() == "name":
			s.name, err = readName(v)
		case v.name() == "grid" || v.name() == "tune":
			s.axes, err = readAxes(v, s.axes)
		default:
			own = append(own, v.leaves(depth)...)
		}
		if err != nil {
			return s, err
		}
	}
	if s.name == "" {
		return s, table.errorf(`this setting needs a name, as in name = "Top-k"`)
	}
	if s.own, err = readAssignments(own, depth); err != nil {
		return s, err
	}
	for _, a := range s.axes {
		if fixed, both := (Cell{Own: s.own}).Find(a.key); both {
			return s, table.errorf("%s has one value at %s, and a list at %s; remove one of them",
				a.key, fixed.Place, a.values[0].Place)
		}
	}
	return s, nil
}

func readName(v value) (string, error) {
	name, _ := v.raw.(string)
	name = strings.TrimSpace(name)
	if name == "" || utf8.RuneCountInString(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		return "", v.errorf("a setting's name must be text in quotes, on one line and of 1 to %d characters, not %.80s",
			maxName, v.text())
	}
	return name, nil
}

// readAssignments reads config keys, whose names start after depth parts of their paths.
func readAssignments(values []value, depth int) (assignments []Assignment, err error) {
	slices.SortStableFunc(values, inFileOrder)
	places := map[string]string{}
	for _, v := range values {
		a, err := v.assignTo(v.key(depth))
		if err != nil {
			return nil, explain(v, err)
		}
		if earlier, repeated := places[a.Key]; repeated {
			return nil, v.errorf("%s is already set at %s", a.Key, earlier)
		}
		places[a.Key] = a.Place
		assignments = append(assignments, a)
	}
	return assignments, nil
}

// explain replaces the error of an unknown key, if that is one of the study's own that has slipped into a table.
func explain(v value, err error) error {
	if len(v.path) > 1 && slices.Contains(ownKeys, v.name()) && strings.Contains(err.Error(), "unknown key") {
		return v.errorf("%s is for the whole study; move it to the top, above the first table", v.name())
	}
	return err
}

// readAxes adds those of a table named grid or tune to the others of the same setting, or of the whole study.
func readAxes(table value, axes []axis) ([]axis, error) {
	if !table.isTable() {
		return nil, table.errorf("%s must be a table of keys and their values, as in %[1]s.train.lr = [0.01, 0.1]",
			table.name())
	}
	depth := len(table.path)
	for _, list := range table.leaves(depth) {
		a := axis{key: list.key(depth), tuned: table.name() == "tune"}
		if i := slices.IndexFunc(axes, func(other axis) bool { return other.key == a.key }); i >= 0 {
			return nil, list.errorf("%s has a list of values already, at %s", a.key, axes[i].values[0].Place)
		}
		if a.tuned && !canBeTuned(a.key) {
			return nil, list.errorf("%s cannot be tuned, as it changes what the validation score is of; put it in a grid", a.key)
		}
		var err error
		if a.values, err = readValues(list, a.key); err != nil {
			return nil, explain(list, err)
		}
		axes = append(axes, a)
	}
	return axes, nil
}

func readValues(list value, key string) (values []Assignment, err error) {
	entries := list.entries()
	if len(entries) > MaxRuns {
		return nil, list.errorf("%w", ErrTooLarge)
	}
	if len(entries) == 0 {
		if _, err := list.assignTo(key); err != nil && strings.Contains(err.Error(), "unknown key") {
			return nil, err
		}
		return nil, list.errorf("%s needs a list of values in brackets, with at least one, not %.60s", key, list.text())
	}
	for _, entry := range entries {
		a, err := entry.assignTo(key)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(values, func(other Assignment) bool { return other.Text == a.Text }) {
			return nil, entry.errorf("%s lists %.60s twice", key, a.Text)
		}
		values = append(values, a)
	}
	return values, nil
}
