package configs

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starling-learn/starling/internal/text/tomlfile"
)

// assign stores a decoded TOML value in a key.
func (k key) assign(given any) error {
	if text, ok := given.(string); ok && (k.has("is") || k.has("fold")) {
		given = strings.ToLower(strings.TrimSpace(text))
	}
	if err := convert(k.value, k.name, given); err != nil {
		return err
	}
	return k.check()
}

// entryError is about the entry of a list that has an index.
type entryError struct {
	error
	index int
}

// convert stores a decoded TOML value in dst, as dst's type. Errors call it by the name.
func convert(dst reflect.Value, name string, given any) error {
	switch target := dst.Addr().Interface().(type) {
	case *ClassWeights:
		return target.read(name, given)
	case *map[string]string:
		return convertLabels(target, name, given)
	}
	switch dst.Kind() {
	case reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		return convert(dst.Elem(), name, given)
	case reflect.Slice:
		list, ok := given.([]any)
		if !ok {
			list = []any{given} // one value is a list of one
		}
		dst.Set(reflect.MakeSlice(dst.Type(), len(list), len(list)))
		for i, entry := range list {
			if err := convert(dst.Index(i), fmt.Sprintf("entry %d of %s", i+1, name), entry); err != nil {
				return entryError{err, i}
			}
		}
		return nil
	case reflect.Struct:
		return convertTable(dst, name, given)
	}
	value, wanted, ok := scalar(dst.Interface(), given)
	if !ok {
		return fmt.Errorf("%s must be %s, not %.60s%s", name, wanted, format(reflect.ValueOf(given)), hint(given))
	}
	dst.Set(reflect.ValueOf(value).Convert(dst.Type()))
	return nil
}

// convertTable fills a struct, such as a layer. It goes in order of name, so the first error is always the same.
func convertTable(dst reflect.Value, name string, given any) error {
	table, ok := given.(map[string]any)
	if !ok {
		return fmt.Errorf("%s must be a table, such as %s", name, exampleTable(dst.Interface()))
	}
	for _, field := range slices.Sorted(maps.Keys(table)) {
		k, err := find(keysOf(dst), field)
		if err == nil {
			err = k.assign(table[field])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func exampleTable(like any) string {
	switch like.(type) {
	case Site:
		return `{name = "north", id = "12D3KooW..."}`
	case Link:
		return `{from = "eu", to = "us", latency = "45ms"}`
	case Region:
		return `{name = "eu", nodes = [0, 1]}`
	}
	return `{type = "relu"}`
}

// convertLabels fills a table whose names and values are both labels.
func convertLabels(dst *map[string]string, name string, given any) error {
	table, ok := given.(map[string]any)
	if !ok {
		return fmt.Errorf(`%s must be a table from old labels to new ones, such as {"2" = "1", "3" = "1"}`, name)
	}
	*dst = map[string]string{}
	for _, label := range slices.Sorted(maps.Keys(table)) {
		text, ok := asText(table[label])
		if !ok {
			return fmt.Errorf(`%s: the label %.40q must become text in quotes, and a label with a dot needs quotes too`,
				name, label)
		}
		(*dst)[label] = text
	}
	return nil
}

// scalar converts given to the type of like, and reports whether it could. Wanted words that type for an error.
func scalar(like, given any) (value any, wanted string, ok bool) {
	switch like.(type) {
	case time.Duration:
		value, ok = asDuration(given)
		return value, `a duration with a unit, such as "30s" or "200ms"`, ok
	case int, int64:
		value, ok = asWhole(given)
		return value, "a whole number", ok
	case float64:
		value, ok = asNumber(given)
		return value, "a number", ok
	case bool:
		value, ok = given.(bool)
		return value, "true or false", ok
	case string:
		value, ok = asText(given)
		return value, "text in quotes", ok
	default:
		value, ok = given.(map[string]any)
		return value, "a table", ok
	}
}

// asWhole also takes a float that is exactly a whole number, such as 1e3.
func asWhole(given any) (int64, bool) {
	if number, ok := given.(float64); ok && number == math.Trunc(number) && math.Abs(number) < 1e15 {
		return int64(number), true
	}
	whole, ok := given.(int64)
	return whole, ok
}

func asNumber(given any) (float64, bool) {
	if whole, ok := given.(int64); ok {
		return float64(whole), true
	}
	number, ok := given.(float64)
	return number, ok
}

// asText also takes a whole number, since labels and column names often are numbers.
func asText(given any) (string, bool) {
	if whole, ok := asWhole(given); ok {
		return strconv.FormatInt(whole, 10), true
	}
	text, ok := given.(string)
	return text, ok
}

// asDuration takes text with a unit, or 0, which needs none.
func asDuration(given any) (time.Duration, bool) {
	if whole, ok := asWhole(given); ok {
		return 0, whole == 0
	}
	text, _ := given.(string)
	d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	return d, err == nil
}

// hint offers the number that a quoted value seems to mean, as the end of an error.
func hint(given any) string {
	text, _ := given.(string)
	if number, ok := tomlfile.MeantNumber(text); ok {
		return fmt.Sprintf("; write %v, without quotes", number)
	}
	return ""
}
