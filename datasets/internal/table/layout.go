package table

import (
	"cmp"
	"regexp"
	"slices"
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

	isFirst      bool // this file decided the fields
	guessedLabel bool // no setting names the label
	rowNames     bool // the first column is left out, as it names the rows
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

// finder looks up a file's columns by name, in any case, and records those that it cannot find.
type finder struct {
	*rows
	*findings
	places map[string][]int // by folded name
}

func newFinder(file *rows, found *findings) *finder {
	f := &finder{rows: file, findings: found, places: map[string][]int{}}
	for i, name := range file.names {
		folded := vocab.Fold(name)
		f.places[folded] = append(f.places[folded], i)
	}
	return f
}

// find returns the one column of a name, or else absent. A problem with it starts with wantedBy. remedy may be nil.
func (f *finder) find(name, wantedBy string, remedy func(*Settings)) int {
	places := f.places[vocab.Fold(name)]
	switch {
	case len(places) == 1:
		return places[0]
	case len(places) > 1:
		f.add(f.firstLine, remedy, "columns %d and %d are both named %.40q; rename one", places[0]+1, places[1]+1, name)
	case !f.hasHeader:
		f.add(f.firstLine, remedy, "%s the column %.40q, but there is no header, so the columns are named 1 to %d; "+
			"add a header", wantedBy, name, len(f.names))
	case len(f.problems) >= maxProblems: // the search for the nearest name would be slow, and nobody would see it
		f.add(f.firstLine, remedy, "%s the column %.40q, which is not there", wantedBy, name)
	default:
		nearest, _ := suggest.Nearest(name, f.names)
		f.add(f.firstLine, remedy, "%s the column %.40q, which is not among %s; the nearest is %.40q",
			wantedBy, name, vocab.Abbreviate(f.names), nearest)
	}
	return absent
}

// findAll is find for a name that several columns may have.
func (f *finder) findAll(name, wantedBy string) []int {
	places := f.places[vocab.Fold(name)]
	if places == nil {
		f.find(name, wantedBy, nil) // for its problem
	}
	return places
}

// locate finds the columns in a file, and adds its problems to found. If the fields are still open, this file
// decides them, and those at the places in text are categories.
func (r *Reader) locate(file *rows, text map[int]bool, found *findings) layout {
	f := newFinder(file, found)
	l := layout{label: absent, user: absent, isFirst: r.Fields == nil}
	// A training set needs its users, and inputs their ids. A test set needs neither.
	splitsByUsers := r.MaySplit && f.places[vocab.Fold(r.User)] != nil
	if r.User != "" && (l.isFirst || r.Unlabelled || splitsByUsers) {
		l.user = f.find(r.User, "data.user or --id names", nil)
	}
	if l.isFirst {
		r.chooseFields(f, &l, text)
		return l
	}
	byPosition := r.Unlabelled && !file.hasHeader && len(file.names) == len(r.Fields)
	for i, field := range r.Fields {
		column := i
		if !byPosition {
			column = f.find(field.Name, "the model takes", Ignoring(field.Name))
		}
		l.fields = append(l.fields, column)
	}
	if !r.Unlabelled {
		l.label = f.find(r.Label, "the labels are in", nil)
	}
	return l
}

var (
	// idName matches id, index, "unnamed 1", patient_id, id_number, patientID and the like, but not "acid".
	idName = regexp.MustCompile(`(?i:^(id|idx|index|uuid|unnamed:? [01])$|[ _.-]id$|^id[ _.-])|[a-z]I[dD]$`)
	// noName matches the name of a first column that had none, also after pandas has read and written it again.
	noName = regexp.MustCompile(`(?i)^unnamed:? [01]$`)
)

// chooseFields settles the column of labels, and makes a field of every other that is not left out.
func (r *Reader) chooseFields(f *finder, l *layout, text map[int]bool) {
	if len(f.names) < 2 {
		f.add(f.firstLine, nil, "only one column was found; a table needs features and a label, "+
			"separated by commas, semicolons, tabs, spaces or |")
		return
	}
	leftOut := map[int]bool{l.user: true}
	for _, name := range r.Ignore {
		for _, column := range f.findAll(name, "data.ignore names") {
			leftOut[column] = true
		}
	}
	listed := r.listedCategories(f)
	r.chooseLabel(f, l, leftOut)
	if l.label == absent {
		return
	}
	for column, name := range f.names {
		places := f.places[vocab.Fold(name)]
		categories := listed[column]
		switch {
		case leftOut[column] || column == l.label:
		case len(places) > 1: // later files go by the name, so no other column may have it
			if column == places[0] {
				f.find(name, "", Ignoring(name))
			}
		case categories == nil && column == 0 && noName.MatchString(name):
			l.rowNames = true
		case categories == nil && idName.MatchString(name):
			f.add(f.firstLine, Ignoring(name), "the column %.40q is named like an id; %s, or rename it if it is a measurement",
				name, HowToIgnore(name))
		default:
			if declared, isDeclared := f.declared[column]; categories == nil && (isDeclared || text[column]) {
				categories = declaredCategories(declared)
				if !categories.Closed {
					r.Text = append(r.Text, name)
				}
			}
			r.Fields = append(r.Fields, raw.Field{Name: name, Categories: categories})
			l.fields = append(l.fields, column)
		}
	}
	if len(r.Fields) == 0 && len(f.problems) == 0 {
		f.add(f.firstLine, nil, "no column is left to learn from, besides the label %.40q and those that are left out", r.Label)
	}
}

// declaredCategories returns the categories that a file lists for a column. If it lists none, or more than a column
// may have, the cells decide.
func declaredCategories(declared []string) *vocab.Vocabulary {
	if len(declared) > maxCategories || vocab.HasRepeats(declared) {
		return vocab.New(nil)
	}
	return vocab.New(declared)
}

// listedCategories returns, by column, the vocabularies that data.categorical asks for.
func (r *Reader) listedCategories(f *finder) map[int]*vocab.Vocabulary {
	categories := map[int]*vocab.Vocabulary{}
	for _, entry := range r.Categorical {
		name, stated := splitCategorical(entry)
		if vocab.HasRepeats(stated) {
			f.add(f.firstLine, nil, "data.categorical lists a category twice: %.80q", entry)
		}
		categories[f.find(name, "data.categorical names", nil)] = vocab.New(stated)
	}
	return categories
}

// chooseLabel sets the place of the labels, unless there is a problem with it.
func (r *Reader) chooseLabel(f *finder, l *layout, leftOut map[int]bool) {
	l.guessedLabel = r.Label == ""
	var respell func(*Settings)
	if nearest, typos := suggest.Nearest(r.Label, f.names); typos > 0 && typos <= min(2, len(r.Label)/2) && f.hasHeader {
		respell = labelling(nearest)
	}
	column := f.find(cmp.Or(r.Label, f.names[len(f.names)-1]), "data.label names", respell)
	if column == absent {
		return
	}
	r.Label = f.names[column]
	if !leftOut[column] {
		l.label = column
		return
	}
	var remedy func(*Settings)
	for other, name := range slices.Backward(f.names) {
		if l.guessedLabel && !leftOut[other] {
			remedy = labelling(name)
			break
		}
	}
	f.add(f.firstLine, remedy, "the column %.40q is the label, but data.ignore or data.user names it; "+
		"set data.label to the column to predict", r.Label)
}
