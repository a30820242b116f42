package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/starling-learn/starling/internal/text/suggest"
)

// field is a column that makes features.
type field struct {
	name       string
	categories *vocabulary // nil for numbers
}

// vocabulary numbers the values of a column of text.
type vocabulary struct {
	names  []string
	codes  map[string]int
	folded map[string]int // −1 where two names fold alike
	closed bool           // the names were given, and no others are taken
}

func newVocabulary(names []string) *vocabulary {
	v := &vocabulary{codes: map[string]int{}, folded: map[string]int{}, closed: len(names) > 0}
	for _, name := range names {
		v.add(name)
	}
	return v
}

func (v *vocabulary) add(name string) int {
	code := len(v.names)
	name = strings.Clone(name)
	v.names, v.codes[name] = append(v.names, name), code
	if _, taken := v.folded[fold(name)]; taken {
		v.folded[fold(name)] = -1
	} else {
		v.folded[fold(name)] = code
	}
	return code
}

func (v *vocabulary) lacks(cell string) bool {
	_, listed := v.codes[cell]
	return !listed && isMissing(cell)
}

var wholeNumber = regexp.MustCompile(`^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0{4,}$`)

// code returns a cell's number. The key is the way to list the values in a config.
func (v *vocabulary) code(cell string, limit int, key string) (int, error) {
	if code, known := v.codes[cell]; known {
		return code, nil
	}
	if composed := norm.NFC.String(cell); composed != cell {
		return v.code(composed, limit, key)
	}
	if m := wholeNumber.FindStringSubmatch(cell); m != nil {
		return v.code(m[1]+m[2], limit, key)
	}
	code, alike := v.folded[fold(cell)]
	switch {
	case v.closed && alike && code >= 0:
		return code, nil
	case v.closed:
		return 0, fmt.Errorf("%.40q is not among %s, which come from the model or from %s; correct the cell", cell, abbreviate(v.names), key)
	case alike:
		return 0, fmt.Errorf("%.40q and %.40q differ only in case, spacing or a full stop; list one in %s to merge them, or both to keep them apart", cell, v.names[code], key)
	case len(v.names) == limit:
		return 0, fmt.Errorf("there are more different values than the limit of %d; an id or a measurement can be neither a label nor a category", limit)
	}
	return v.add(cell), nil
}

// layout says where a file keeps what is read from it. A column that is not there is −1.
type layout struct {
	fields      []int
	label, user int
}

// splitCategorical reads an entry of Options.Categorical.
func splitCategorical(entry string) (name string, categories []string) {
	name, list, stated := strings.Cut(entry, "=")
	if stated {
		categories = strings.Split(list, "|")
		tidy(categories)
	}
	return strings.TrimSpace(name), categories
}

// expectedNames returns the column names that the options and earlier files lead one to expect.
func (rd *reading) expectedNames() []string {
	names := append([]string{rd.Label, rd.User}, rd.Ignore...)
	for _, entry := range rd.Categorical {
		name, _ := splitCategorical(entry)
		names = append(names, name)
	}
	for _, f := range rd.fields[:min(len(rd.fields), 8)] {
		names = append(names, f.name)
	}
	return names
}

// finder looks up columns by name, in any case, and keeps the first error.
type finder struct {
	*rows
	places map[string][]int
	err    error
}

func (f *finder) find(name, wantedBy string) int {
	places := f.places[fold(name)]
	switch {
	case len(places) == 1:
		return places[0]
	case f.err != nil:
	case len(places) > 1:
		f.err = fmt.Errorf("columns %d and %d are both named %.40q; rename one", places[0]+1, places[1]+1, name)
	case !f.header:
		f.err = fmt.Errorf("%s the column %.40q, but there is no header, so the columns are named 1 to %d; add a header", wantedBy, name, len(f.names))
	default:
		nearest, _ := suggest.Nearest(name, f.names)
		f.err = fmt.Errorf("%s the column %.40q, which is not among %s; the nearest is %.40q", wantedBy, name, abbreviate(f.names), nearest)
	}
	return -1
}

// locate finds the columns. The first file of a data set decides which are features, unless a schema has.
func (rd *reading) locate(t *rows) (layout, error) {
	f := &finder{rows: t, places: map[string][]int{}}
	for i, name := range t.names {
		f.places[fold(name)] = append(f.places[fold(name)], i)
	}
	l := layout{label: -1, user: -1}
	// Only a training set needs its users.
	if rd.User != "" && (rd.fields == nil || rd.unlabelled) {
		l.user = f.find(rd.User, "data.user or --id names")
	}
	if rd.fields == nil {
		return l, rd.chooseFields(f, &l)
	}
	for i, field := range rd.fields {
		if rd.unlabelled && !t.header && len(t.names) == len(rd.fields) {
			l.fields = append(l.fields, i)
		} else {
			l.fields = append(l.fields, f.find(field.name, "the model takes"))
		}
	}
	if !rd.unlabelled {
		l.label = f.find(rd.Label, "the labels are in")
	}
	return l, f.err
}

var idName = regexp.MustCompile(`(?i:^(id|idx|index|uuid|unnamed:? [01])$|[ _.-]id$|^id[ _.-])|[a-z]I[dD]$`)

func (rd *reading) chooseFields(f *finder, l *layout) error {
	if len(f.names) < 2 {
		return errors.New("only one column was found; a table needs features and a label, separated by commas, semicolons, tabs or |")
	}
	l.label = f.find(cmp.Or(rd.Label, f.names[len(f.names)-1]), "data.label names")
	unused, categories := map[int]bool{l.user: true}, map[int]*vocabulary{}
	for _, name := range rd.Ignore {
		if f.places[fold(name)] == nil {
			f.find(name, "data.ignore names")
		}
		for _, i := range f.places[fold(name)] {
			unused[i] = true
		}
	}
	for _, entry := range rd.Categorical {
		name, stated := splitCategorical(entry)
		if len(sortLabels(slices.Clone(stated))) != len(stated) {
			return fmt.Errorf("data.categorical lists a category twice: %.80q", entry)
		}
		categories[f.find(name, "data.categorical names")] = newVocabulary(stated)
	}
	if f.err != nil {
		return f.err
	}
	if rd.Label = f.names[l.label]; unused[l.label] {
		return fmt.Errorf("the column %.40q is the label, but data.ignore or data.user names it; set data.label to the column of classes", rd.Label)
	}
	for i, name := range f.names {
		if unused[i] || i == l.label {
			continue
		}
		if categories[i] == nil && idName.MatchString(name) {
			return fmt.Errorf("the column %.40q is named like an id; %s, or rename it if it is a measurement", name, leaveOut(name))
		}
		rd.fields, l.fields = append(rd.fields, field{name, categories[i]}), append(l.fields, f.find(name, ""))
	}
	if len(rd.fields) == 0 {
		return errors.New("no column is left to learn from; shorten data.ignore")
	}
	return f.err
}

func leaveOut(name string) string {
	return "leave it out with data.ignore = [" + strconv.Quote(name) + "]"
}
