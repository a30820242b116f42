package sweep

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// parseVary splits "key=a,b" at the commas that are outside brackets, braces and quotes.
// Quotes are read as in TOML, but count only where a text can begin, so that bob's.csv needs none.
func parseVary(text string) (key string, values []string, err error) {
	key, list, found := strings.Cut(text, "=")
	key = strings.TrimSpace(key)
	if !found || key == "" {
		return "", nil, errors.New("write a key and its values, as in graph.kind=ring,full")
	}
	var (
		start   int  // of the current value
		depth   int  // of brackets and braces
		quote   rune // that is open, or 0
		escaped bool // the last character was a backslash in double quotes
	)
	for i, r := range list + "," {
		switch {
		case escaped:
			escaped = false
		case quote == '"' && r == '\\':
			escaped = true
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case (r == '"' || r == '\'') && (depth > 0 || strings.TrimSpace(list[start:i]) == ""):
			quote = r
		case r == '[' || r == '{':
			depth++
		case r == ']' || r == '}':
			depth--
		case r == ',' && depth == 0:
			value := strings.TrimSpace(list[start:i])
			if value == "" {
				return "", nil, fmt.Errorf(`value %d is empty; write "" for empty text`, len(values)+1)
			}
			if slices.Contains(values, value) {
				return "", nil, fmt.Errorf("%s is listed twice", value)
			}
			values = append(values, value)
			start = i + 1
		}
	}
	if start <= len(list) { // the comma that was added at the end did not close a value
		return "", nil, fmt.Errorf("the brackets or quotes in %s do not match", list[start:])
	}
	return key, values, nil
}
