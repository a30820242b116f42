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

func convert(dst reflect.Value, name string, given any) error {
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
				return err
			}
		}
		return nil
	case reflect.Struct:
		return convertTable(dst, name, given)
	}
	value, wanted := scalar(dst.Interface(), given)
	if value == nil {
		return fmt.Errorf("%s must be %s, not %.60s%s", name, wanted, format(reflect.ValueOf(given)), hint(given))
	}
	dst.Set(reflect.ValueOf(value).Convert(dst.Type()))
	return nil
}

func convertTable(dst reflect.Value, name string, given any) error {
	table, ok := given.(map[string]any)
	if !ok {
		return fmt.Errorf(`%s must be a table, such as {type = "relu"}`, name)
	}
	for _, field := range slices.Sorted(maps.Keys(table)) {
		k, err := find(keysOf("", dst), field)
		if err == nil {
			err = k.assign(table[field])
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// scalar converts given to the type of like. If it cannot, it returns nil and says what is wanted.
func scalar(like, given any) (value any, wanted string) {
	whole, isWhole := given.(int64)
	number, isNumber := given.(float64)
	if isWhole {
		number, isNumber = float64(whole), true
	} else if isNumber && number == math.Trunc(number) && math.Abs(number) < 1e15 {
		whole, isWhole = int64(number), true
	}
	text, isText := given.(string)
	pick := func(ok bool, value any, wanted string) (any, string) {
		if ok {
			return value, ""
		}
		return nil, wanted
	}
	switch like.(type) {
	case time.Duration:
		d, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		return pick(err == nil || isWhole && whole == 0, d, `a duration with a unit, such as "30s" or "200ms"`)
	case int, int64:
		return pick(isWhole, whole, "a whole number")
	case float64:
		return pick(isNumber, number, "a number")
	case bool:
		_, isBool := given.(bool)
		return pick(isBool, given, "true or false")
	case string:
		if isWhole { // labels and column names are often numbers
			text, isText = strconv.FormatInt(whole, 10), true
		}
		return pick(isText, text, "text in quotes")
	}
	table, isTable := given.(map[string]any)
	return pick(isTable, table, "a table")
}

// hint offers the number that a text seems to mean.
func hint(given any) string {
	text, _ := given.(string)
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	number, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(digits), ",", ".", 1), 64)
	if percent {
		number /= 100
	}
	if err != nil || strings.Contains(text, ",") && strings.HasSuffix(text, "000") {
		return ""
	}
	return fmt.Sprintf("; write %v, without quotes", number)
}
