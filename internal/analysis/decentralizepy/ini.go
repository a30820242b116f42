// Package decentralizepy reads the configs of decentralizepy, and turns them into Starling's.
package decentralizepy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/ini.v1"
)

const maxFileBytes = 1 << 20

// entry is one of their settings, from the INI file or from args.json.
type entry struct {
	section, key, value string
	handled             bool // it was carried over, or reported
}

// argsSection holds the entries of args.json.
const argsSection = "args.json"

func (e *entry) name() string {
	if e.section == argsSection {
		return fmt.Sprintf("%s %.80s", argsSection, e.key)
	}
	return fmt.Sprintf("[%.80s] %.80s", strings.ToUpper(e.section), e.key)
}

func (e *entry) String() string { return fmt.Sprintf("%s = %.80s", e.name(), e.value) }

var inlineComment = regexp.MustCompile(`(?s)(^|\s)[;#].*`)

// parseINI lists the keys that have a value: to decentralizepy an empty one asks for the default.
func parseINI(text string) ([]*entry, error) {
	options := ini.LoadOptions{Insensitive: true, AllowShadows: true, IgnoreInlineComment: true, IgnoreContinuation: true}
	file, err := ini.LoadSources(options, []byte(text))
	if err != nil {
		// The library quotes the bad line, but does not say where it is.
		cause, line, _ := strings.Cut(strings.TrimSpace(err.Error()), ": ")
		for number, candidate := range strings.Split(text, "\n") {
			if line != "" && strings.TrimSpace(candidate) == line {
				return nil, fmt.Errorf("line %d: cannot read `%.80s`: "+
					"expected [SECTION], key = value, or a comment after ;", number+1, line)
			}
		}
		return nil, fmt.Errorf("this is not an INI file: %.200s", cause)
	}
	var entries []*entry
	for _, section := range file.Sections() {
		for _, key := range section.Keys() {
			values := key.ValueWithShadows()
			for i, value := range values {
				values[i] = strings.Trim(strings.TrimSpace(inlineComment.ReplaceAllString(value, "")), `"'`)
			}
			values = slices.Compact(slices.DeleteFunc(values, func(v string) bool { return v == "" || v == "None" }))
			if len(values) == 0 {
				continue
			}
			e := &entry{section: strings.ToLower(strings.TrimSpace(section.Name())), key: key.Name(), value: values[0]}
			if len(values) > 1 {
				return nil, fmt.Errorf("%s is given twice, as %.40s and as %.40s; remove one",
					e.name(), values[0], values[1])
			}
			entries = append(entries, e)
		}
	}
	return entries, nil
}
