package sharing

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/starling-learn/starling/internal/text/interval"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// Key is one setting of a strategy. A config sets it under [sharing.options], unless the strategy is
// built in and [sharing] itself has a key of that name.
type Key struct {
	Name string
	// Default is a bool, an int64, a float64, a []float64 or a string. The value that the strategy finds
	// in Setup.Options has the same type.
	Default any
	// Range is the interval that a number, or each in a list, must lie in, such as "(0,1]" or "[1,∞)".
	// If it is empty, any finite number will do.
	Range string
	// Choices lists, in lower case, the values that a string may have. If it is empty, any will do.
	Choices []string
}

// KeyError refuses the value of a key. A run reports it with the place where the key was set.
type KeyError struct {
	Key string
	// Problem completes a sentence that starts with the key, as in "needs at least one value".
	Problem string
}

func (e *KeyError) Error() string { return e.Key + " " + e.Problem }

func cloneKeys(keys []Key) []Key {
	keys = slices.Clone(keys)
	for i, k := range keys {
		keys[i].Choices = slices.Clone(k.Choices)
		if list, ok := k.Default.([]float64); ok {
			keys[i].Default = slices.Clone(list)
		}
	}
	return keys
}

// resolve returns a checked value for every key. An option that is no key is refused, as it is most
// likely misspelt.
func resolve(keys []Key, given map[string]any) (map[string]any, error) {
	if len(keys) == 0 {
		return given, nil
	}
	options := map[string]any{}
	for _, k := range keys {
		value, isGiven := given[k.Name]
		if !isGiven {
			value = k.Default
		}
		checked, err := k.check(value)
		if err != nil {
			return nil, err
		}
		options[k.Name] = checked
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, known := options[name]; !known {
			nearest, _ := suggest.Nearest(name, slices.Sorted(maps.Keys(options)))
			return nil, &KeyError{name, fmt.Sprintf("is not a key of this strategy; did you mean %q?", nearest)}
		}
	}
	return options, nil
}

// check returns a value in the type of the key's default, if the key allows it.
func (k Key) check(value any) (any, error) {
	switch k.Default.(type) {
	case bool:
		if _, ok := value.(bool); !ok {
			return nil, k.mustBe("true or false", value)
		}
		return value, nil
	case int64:
		return k.checkWholeNumber(value)
	case float64:
		return k.checkNumber(value)
	case []float64:
		return k.checkList(value)
	case string:
		return k.checkText(value)
	}
	return nil, fmt.Errorf("the default of the key %s is of type %T: use bool, int64, float64, []float64 or string",
		k.Name, k.Default)
}

func (k Key) checkNumber(value any) (float64, error) {
	var x float64
	switch number := value.(type) {
	case int:
		x = float64(number)
	case int64:
		x = float64(number)
	case float64:
		x = number
	default:
		return 0, k.mustBe("a number", value)
	}
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return 0, k.mustBe("a finite number", value)
	}
	if k.Range == "" {
		return x, nil
	}
	allowed, err := interval.Parse(k.Range)
	if err != nil {
		return 0, fmt.Errorf("the range of the key %s: %w", k.Name, err)
	}
	if !allowed.Contains(x) {
		return 0, k.mustBe(allowed.Words(""), value)
	}
	return x, nil
}

func (k Key) checkWholeNumber(value any) (int64, error) {
	x, err := k.checkNumber(value)
	if err != nil {
		return 0, err
	}
	if whole, ok := value.(int64); ok {
		return whole, nil // a float64 may not hold all of its digits
	}
	if x != math.Trunc(x) || math.Abs(x) >= 1<<53 {
		return 0, k.mustBe("a whole number", value)
	}
	return int64(x), nil
}

func (k Key) checkList(value any) ([]float64, error) {
	var entries []any
	switch list := value.(type) {
	case []any:
		entries = list
	case []float64:
		for _, x := range list {
			entries = append(entries, x)
		}
	default:
		entries = []any{value} // one value is a list of one
	}
	numbers := make([]float64, len(entries))
	for i, entry := range entries {
		x, err := k.checkNumber(entry)
		if err != nil {
			return nil, err
		}
		numbers[i] = x
	}
	return numbers, nil
}

func (k Key) checkText(value any) (string, error) {
	text, ok := value.(string)
	if !ok {
		return "", k.mustBe("text in quotes", value)
	}
	if len(k.Choices) == 0 {
		return text, nil
	}
	choice := strings.ToLower(strings.TrimSpace(text))
	if !slices.Contains(k.Choices, choice) {
		return "", k.mustBe("one of "+strings.Join(k.Choices, ", "), value)
	}
	return choice, nil
}

func (k Key) mustBe(wanted string, value any) error {
	shown := fmt.Sprint(value)
	if text, ok := value.(string); ok {
		shown = fmt.Sprintf("%q", text)
	}
	return &KeyError{k.Name, fmt.Sprintf("must be %s, not %.60s", wanted, shown)}
}

// The methods below return the checked value of a built-in strategy's key.

func (s Setup) number(k Key) float64 { return s.Options[k.Name].(float64) }

func (s Setup) text(k Key) string { return s.Options[k.Name].(string) }

// withDefault returns the same key for a strategy that has its own default.
func (k Key) withDefault(value any) Key {
	k.Default = value
	return k
}
