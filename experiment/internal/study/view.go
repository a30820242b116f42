package study

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// readView reads [report]. Its keys are the toml tags of plan.View, so a new field there needs nothing here.
func readView(table value) (*plan.View, error) {
	if !table.isTable() {
		return nil, table.errorf("report must be a table, which begins with the line [report]")
	}
	types := map[string]reflect.Type{}
	var names []string
	for field := range reflect.TypeFor[plan.View]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		types[name] = field.Type
		names = append(names, name)
	}
	view := new(plan.View)
	// The fields are decoded one at a time, so that an error has its line.
	for _, field := range table.fields() {
		wanted, known := types[field.name()]
		if !known {
			return nil, field.errorf("in [report]: %w", suggest.Unknown("key", field.name(), names))
		}
		text, err := toml.Marshal(map[string]any{field.name(): field.raw})
		if err == nil {
			err = toml.NewDecoder(strings.NewReader(string(text))).DisallowUnknownFields().Decode(view)
		}
		if unknown, is := errors.AsType[*toml.StrictMissingError](err); is {
			return nil, field.errorf("in [report]: unknown key %.80q", strings.Join(unknown.Errors[0].Key(), "."))
		}
		if err != nil {
			return nil, field.errorf("report.%s must be %s, not %.60s", field.name(), describe(wanted), field.text())
		}
		if err := view.Check(); err != nil {
			return nil, field.errorf("in [report]: %w", err)
		}
	}
	return view, nil
}

// describe words a field's type for an error.
func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return "text in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice, reflect.Array:
		return fmt.Sprintf("a list in which each entry is %s", describe(t.Elem()))
	case reflect.Map:
		return fmt.Sprintf("a table in which each value is %s", describe(t.Elem()))
	case reflect.Struct:
		return "a table whose values fit its keys"
	case reflect.Int, reflect.Int64:
		return "a whole number"
	}
	return "a number"
}
