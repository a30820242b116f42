package links

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var rateSyntax = regexp.MustCompile(`^(\d+\.?\d*) *([kKmMgG]?)((?i:bit|bits)(?:/s)?|bps|b/s|B/s)$`)

// parseRate returns bits a second, or 0 for no text. Errors call the value by the key.
func parseRate(key, text string) (float64, error) {
	if text == "" {
		return 0, nil
	}
	if m := rateSyntax.FindStringSubmatch(strings.TrimSpace(text)); m != nil {
		bits, _ := strconv.ParseFloat(m[1], 64)
		bits *= map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[strings.ToLower(m[2])]
		if m[3] == "B/s" {
			bits *= 8
		}
		if bits >= 1000 {
			return bits, nil
		}
	}
	return 0, fmt.Errorf(`%s must be a rate of at least 1kbit, such as "10Mbit" or "2MB/s", not %.60q`, key, text)
}
