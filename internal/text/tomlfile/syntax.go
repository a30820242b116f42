package tomlfile

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// syntaxError words the decoder's error for someone who does not know TOML.
func syntaxError(name, text string, err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	decode, located := errors.AsType[*toml.DecodeError](err)
	if !located {
		return fmt.Errorf("%s: %s", name, cause)
	}
	lines := strings.Split(text, "\n")
	row, _ := decode.Position()
	row = max(1, min(row, len(lines)))
	line := lines[row-1]
	if !strings.Contains(cause, "already") { // a key that is set twice has nothing wrong in its own line
		cause = cmp.Or(remedy(line), cause)
	}
	return fmt.Errorf("%s:%d: cannot read `%.80s`: %s", name, row, strings.TrimSpace(line), cause)
}

// remedy says how to mend a line that has one of the usual mistakes, and is "" for any other.
func remedy(line string) string {
	_, value, _ := strings.Cut(line, "=")
	value, _, _ = strings.Cut(strings.TrimSpace(value), " #")
	lower := strings.ToLower(value)
	number, isNumber := MeantNumber(value)
	switch {
	case strings.HasPrefix(strings.TrimSpace(line), "```"):
		return "remove the lines of backticks, which belong to the page that this was copied from"
	case strings.ContainsAny(line, "\u00a0\u2009\u200b\u202f\u3000"):
		return "the line has a non-breaking or other special space; retype its spaces"
	case strings.ContainsAny(value, "“”‘’"):
		return "use straight quotes"
	case strings.Contains(value, `\`):
		return "put a path that has backslashes in 'single quotes'"
	case lower == "true" || lower == "false":
		return "write " + lower + " in lower case"
	case isNumber:
		return fmt.Sprintf("write %v", number)
	case value != "" && !strings.ContainsAny(value[:1], `"'[{`):
		return "this is not a number, and text needs quotes"
	}
	return ""
}

// MeantNumber reads a number that may have a decimal comma or a percent sign.
func MeantNumber(text string) (number float64, ok bool) {
	if strings.Contains(text, ",") && strings.HasSuffix(text, "000") {
		return 0, false // 1,000 is hardly meant as 1
	}
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	number, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(digits), ",", ".", 1), 64)
	if percent {
		number /= 100
	}
	return number, err == nil
}
