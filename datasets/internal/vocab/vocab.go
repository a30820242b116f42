// Package vocab compares, orders and numbers the names in a data set: its labels, categories and columns.
package vocab

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Vocabulary numbers the values of a column of text. An open one grows as values come, and refuses one that looks
// like another's misspelling. A closed one has the names that the user listed, and maps such spellings to them.
type Vocabulary struct {
	Names  []string       // by code
	Codes  map[string]int // by name
	Closed bool
	folded map[string]int // codes by folded name
}

// ambiguous stands for the code of a folded name that two names share.
const ambiguous = -1

// New returns a vocabulary that is closed to the given names, or an open one if there are none.
func New(names []string) *Vocabulary {
	v := &Vocabulary{Codes: map[string]int{}, Closed: len(names) > 0, folded: map[string]int{}}
	for _, name := range names {
		v.add(name)
	}
	return v
}

// Clone returns a copy that can grow by itself.
func (v *Vocabulary) Clone() *Vocabulary {
	return &Vocabulary{Names: slices.Clone(v.Names), Codes: maps.Clone(v.Codes), Closed: v.Closed, folded: maps.Clone(v.folded)}
}

func (v *Vocabulary) add(name string) int {
	code := len(v.Names)
	name = strings.Clone(name) // or it would keep its whole line in memory
	v.Names = append(v.Names, name)
	v.Codes[name] = code
	folded := Fold(name)
	if _, taken := v.folded[folded]; taken {
		v.folded[folded] = ambiguous
	} else {
		v.folded[folded] = code
	}
	return code
}

// wholeNumber matches 3.0, 3,00 and 3.0000, as programs write a 3. It leaves out 3.000, which may be three thousand.
var wholeNumber = regexp.MustCompile(`^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0{4,}$`)

// Find returns the code of the name that a cell spells, in any of the ways that a closed vocabulary accepts.
func (v *Vocabulary) Find(cell string) (code int, found bool) {
	if code, known := v.Codes[cell]; known {
		return code, true
	}
	if plain := Plain(cell); plain != cell {
		return v.Find(plain)
	}
	code, alike := v.folded[Fold(cell)]
	return code, alike && code != ambiguous
}

// Plain returns a cell as it is stored: with its accents composed, and 3.0 as 3.
func Plain(cell string) string {
	cell = norm.NFC.String(cell)
	if m := wholeNumber.FindStringSubmatch(cell); m != nil {
		return m[1] + m[2] // one of the two groups is empty
	}
	return cell
}

// Code returns a cell's number. An open vocabulary grows to at most limit names.
// The key is the way to list the values in a config, for messages.
func (v *Vocabulary) Code(cell string, limit int, key string) (int, error) {
	if code, known := v.Codes[cell]; known {
		return code, nil
	}
	if composed := norm.NFC.String(cell); composed != cell {
		return v.Code(composed, limit, key)
	}
	if m := wholeNumber.FindStringSubmatch(cell); m != nil {
		return v.Code(m[1]+m[2], limit, key) // one of the two groups is empty
	}
	code, alike := v.folded[Fold(cell)]
	switch {
	case v.Closed && alike && code != ambiguous:
		return code, nil
	case v.Closed:
		return 0, fmt.Errorf("%.40q is not among %s, which come from the model or from %s; correct the cell",
			cell, Abbreviate(v.Names), key)
	case alike:
		return 0, fmt.Errorf("%.40q and %.40q differ only in case, spacing or a full stop; "+
			"list one in %s to merge them, or both to keep them apart", cell, v.Names[code], key)
	case len(v.Names) == limit:
		return 0, fmt.Errorf("there are more different values than the limit of %d; "+
			"an id or a measurement can be neither a label nor a category", limit)
	}
	return v.add(cell), nil
}

// Fold returns the form in which names are compared: without case, extra spaces, a final full stop, or the
// differences between Unicode's ways to write one letter.
func Fold(name string) string {
	words := strings.Fields(norm.NFKC.String(name))
	return strings.TrimSuffix(strings.ToLower(strings.Join(words, " ")), ".")
}

// Sort orders names in place and removes repeats. Numbers come first, by value, so that 10 follows 9.
func Sort(names []string) []string {
	value := func(name string) float64 {
		if v, err := strconv.ParseFloat(name, 64); err == nil {
			return v
		}
		return math.Inf(1)
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(cmp.Compare(value(a), value(b)), strings.Compare(a, b))
	})
	return slices.Compact(names)
}

// HasRepeats reports whether a name is listed twice.
func HasRepeats(names []string) bool { return len(Sort(slices.Clone(names))) != len(names) }

// Abbreviate quotes names for a message, and leaves out the middle of a long list.
func Abbreviate(names []string) string {
	if len(names) > 12 {
		return fmt.Sprintf("%.40q … %.40q", names[:10], names[len(names)-1])
	}
	return fmt.Sprintf("%.40q", names)
}
