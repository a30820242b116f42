package table

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// absent stands for the place of a column that is not there.
const absent = -1

// layout says in which columns one file keeps what is read from it.
type layout struct {
	fields      []int // one for each of the Reader's Fields
	label, user int
}

// splitCategorical reads an entry of Reader.Categorical.
func splitCategorical(entry string) (name string, categories []string) {
	name, list, stated := strings.Cut(entry, "=")
	if stated {
		categories = strings.Split(list, "|")
		trimCells(categories)
	}
	return strings.TrimSpace(name), categories
}

// expectedNames returns the column names that the options and earlier files lead one to expect.
func (r *Reader) expectedNames() []string {
	const enoughFields = 8 // every cell of the top row is compared with each name
	names := append([]string{r.Label, r.User}, r.Ignore...)
	for _, entry := range r.Categorical {
		name, _ := splitCategorical(entry)
		names = append(names, name)
	}
	for _, f := range r.Fields[:min(len(r.Fields), enoughFields)] {
		names = append(names, f.Name)
	}
	return names
}

// finder looks up a file's columns by name, in any case, and keeps the first error.
type finder struct {
	*rows
	places map[string][]int // by folded name
	err    error
}

func newFinder(file *rows) *finder {
	f := &finder{rows: file, places: map[string][]int{}}
	for i, name := range file.names {
		folded := vocab.Fold(name)
		f.places[folded] = append(f.places[folded], i)
	}
	return f
}

// find returns the one column of a name, or else absent. An error about it starts with wantedBy.
func (f *finder) find(name, wantedBy string) int {
	places := f.places[vocab.Fold(name)]
	switch {
	case len(places) == 1:
		return places[0]
	case f.err != nil:
	case len(places) > 1:
		f.err = fmt.Errorf("columns %d and %d are both named %.40q; rename one", places[0]+1, places[1]+1, name)
	case !f.hasHeader:
		f.err = fmt.Errorf("%s the column %.40q, but there is no header, so the columns are named 1 to %d; add a header",
			wantedBy, name, len(f.names))
	default:
		nearest, _ := suggest.Nearest(name, f.names)
		f.err = fmt.Errorf("%s the column %.40q, which is not among %s; the nearest is %.40q",
			wantedBy, name, vocab.Abbreviate(f.names), nearest)
	}
	return absent
}

// findAll is find for a name that several columns may have.
func (f *finder) findAll(name, wantedBy string) []int {
	places := f.places[vocab.Fold(name)]
	if places == nil {
		f.find(name, wantedBy) // for its error
	}
	return places
}

// locate finds the columns in a file. If the fields are still open, this file decides them.
func (r *Reader) locate(file *rows) (layout, error) {
	f := newFinder(file)
	l := layout{label: absent, user: absent}
	// A training set needs its users, and inputs their ids. A test set needs neither.
	if r.User != "" && (r.Fields == nil || r.Unlabelled) {
		l.user = f.find(r.User, "data.user or --id names")
	}
	if r.Fields == nil {
		err := r.chooseFields(f, &l)
		return l, err
	}
	byPosition := r.Unlabelled && !file.hasHeader && len(file.names) == len(r.Fields)
	for i, field := range r.Fields {
		column := i
		if !byPosition {
			column = f.find(field.Name, "the model takes")
		}
		l.fields = append(l.fields, column)
	}
	if !r.Unlabelled {
		l.label = f.find(r.Label, "the labels are in")
	}
	return l, f.err
}

// idName matches id, index, "unnamed 1", patient_id, id_number, patientID and the like, but not "acid".
var idName = regexp.MustCompile(`(?i:^(id|idx|index|uuid|unnamed:? [01])$|[ _.-]id$|^id[ _.-])|[a-z]I[dD]$`)

// chooseFields settles the column of labels, and makes a field of every other that is not left out.
func (r *Reader) chooseFields(f *finder, l *layout) error {
	if len(f.names) < 2 {
		return errors.New("only one column was found; a table needs features and a label, " +
			"separated by commas, semicolons, tabs or |")
	}
	l.label = f.find(cmp.Or(r.Label, f.names[len(f.names)-1]), "data.label names")
	leftOut := map[int]bool{l.user: true}
	for _, name := range r.Ignore {
		for _, column := range f.findAll(name, "data.ignore names") {
			leftOut[column] = true
		}
	}
	categories := map[int]*vocab.Vocabulary{}
	for _, entry := range r.Categorical {
		name, stated := splitCategorical(entry)
		if vocab.HasRepeats(stated) {
			return fmt.Errorf("data.categorical lists a category twice: %.80q", entry)
		}
		column := f.find(name, "data.categorical names")
		categories[column] = vocab.New(stated)
	}
	if f.err != nil {
		return f.err
	}
	r.Label = f.names[l.label]
	if leftOut[l.label] {
		return fmt.Errorf("the column %.40q is the label, but data.ignore or data.user names it; "+
			"set data.label to the column of classes", r.Label)
	}
	for column, name := range f.names {
		if leftOut[column] || column == l.label {
			continue
		}
		if categories[column] == nil && idName.MatchString(name) {
			return fmt.Errorf("the column %.40q is named like an id; %s, or rename it if it is a measurement",
				name, HowToIgnore(name))
		}
		r.Fields = append(r.Fields, raw.Field{Name: name, Categories: categories[column]})
		l.fields = append(l.fields, f.find(name, "")) // later files go by the name, so no other column may have it
	}
	if len(r.Fields) == 0 {
		return errors.New("no column is left to learn from; shorten data.ignore")
	}
	return f.err
}

// HowToIgnore words the remedy for a column that cannot be learnt from.
func HowToIgnore(name string) string {
	return "leave it out with data.ignore = [" + strconv.Quote(name) + "]"
}
