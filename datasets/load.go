package datasets

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/numeric/flat"
)

const defaultTestFraction = 0.2

// Options says which data to load and how to prepare it. The zero value loads fashion-mini.
type Options struct {
	// Name is one of the sets in Catalogue.
	Name string
	// Path is own data, or a local copy of the named set. Its format is detected.
	Path string
	// TestPath holds the test set. If there is none here or at Path, TestFraction (0.2)
	// of each class is held out, drawn from Seed. If User is set, whole users are.
	TestPath     string
	TestFraction float64
	Seed         int64
	// Validation is the share of the training samples that becomes Dataset.Validation, drawn as a test set is.
	// The scaling is not fitted on them. It does not count with a Schema.
	Validation float64
	// MinUsers is how many users the hold-out must leave for training, as the natural partition needs one for each node.
	MinUsers int
	// Mean and Std scale bytes. Each has one value, or one per channel; the default is 0.5.
	// A table's columns of numbers are scaled by them if both are given, and else by the training rows' own.
	Mean, Std []float64
	// Target scales a regression's targets. If it is nil, the training rows' own mean and deviation do.
	Target *Target
	// Classes lists the labels, in the order of the model's outputs. By default they are
	// the ones found in the data, sorted.
	Classes []string
	// Relabel maps a label in the files to the one that it counts as. Several may become one.
	Relabel map[string]string
	// Regression takes the labels for numbers to predict, and not for classes.
	Regression bool
	// Label is a table's column of labels, by default the last, and User that of the ids which the natural
	// partition goes by. Names match in any case. Without a header, the columns are named 1, 2 and so on.
	Label, User string
	// Ignore lists the columns to leave out, and Categorical those that become one feature per category.
	// An entry such as "colour=red|green" also fixes the categories and their order.
	Ignore, Categorical []string
	// Missing is what to do about a table's missing values: refuse (the default), mean or drop.
	Missing string
	// AtSite says that the files are one site's private share of the data. A category that only its test file has
	// is then kept, as another site may train on it. Otherwise such a cell counts as missing.
	AtSite bool
	// Decimal is a table's decimal mark: auto (the default), point or comma.
	Decimal string
	// Encoding is a table's character encoding, by a name of the WHATWG Encoding Standard such as shift_jis.
	// The default, auto, reads UTF-8, UTF-16 and Windows-1252. A byte-order mark overrides it.
	Encoding string
	// Sheet names the sheet of a workbook to read.
	Sheet string
	// Images is the folder of the image files that LEAF JSON names, if its samples are names, as CelebA's are.
	Images string
	// Resize gives all images one size: a side, or a height and a width.
	Resize []int
	// Layout says where an array of images has its channels: auto (the default), channels-first or channels-last.
	Layout string
	// Rules is the version of the rules by which files are read and a test set is held out; 0 means the latest.
	// With 1, the samples are the very ones that a run which was stored under those rules had.
	Rules int
	// Schema prepares the data as for a saved model. It overrides Mean, Std, Classes, Regression, Ignore and Categorical.
	Schema *Schema
	// Note is called by LoadInputs with each thing that the user should know about how the inputs were read.
	// It may be nil. Load returns its notes in the Dataset.
	Note func(text string)
}

// firstRules reports whether the data must come out as it did under the first version of the rules.
func (o Options) firstRules() bool { return o.Rules == 1 }

// regression reports whether the labels are numbers to predict.
func (o Options) regression() bool {
	if o.Schema != nil {
		return o.Schema.Target != nil
	}
	return o.Regression
}

// Load reads a data set into memory. It never downloads.
// The refusal of a table lists all its problems, and ends with the lines of a config that would settle them.
func Load(o Options) (*Dataset, error) { return withRemedies(o, loadOnce) }

func loadOnce(o Options) (*Dataset, error) {
	u, err := readUnprepared(o)
	if err != nil {
		return nil, err
	}
	if o.Schema != nil {
		u.Schema = *o.Schema
		return u.applySchema()
	}
	if err := u.inferSchema(o, u.train, u.test); err != nil {
		return nil, u.blame(err)
	}
	u.noteUnused(o, u.train, u.hadTest)
	nameClasses(o, &u.Schema)
	u.Schema.LabelColumn = u.labelColumn
	return u.applySchema()
}

// unprepared is a data set that has been read and split, and has no schema yet.
type unprepared struct {
	*Dataset
	train, test *raw.Samples
	validation  *raw.Samples // nil if none is held out
	hadTest     bool         // the files had a test set of their own
	labelColumn string       // of a table
}

func readUnprepared(o Options) (*unprepared, error) {
	entry, err := lookup(cmp.Or(o.Name, miniName))
	if err != nil {
		return nil, err
	}
	r, err := newReader(o)
	if err != nil {
		return nil, err
	}
	train, test, err := r.readSets(o, entry)
	if err != nil {
		return nil, err
	}
	d := &Dataset{Source: cmp.Or(o.Path, entry.Name), Notes: r.notes}
	if err := d.settleLabels(o, train, test); err != nil {
		return nil, d.blame(err)
	}
	if err := checkTestLabels(o, train, test); err != nil {
		return nil, d.blame(err)
	}
	u := &unprepared{Dataset: d, hadTest: test != nil}
	u.train, u.test, err = d.completeSets(o, train, test)
	if err != nil {
		return nil, err
	}
	if err := u.holdOutValidation(o); err != nil {
		return nil, d.blame(err)
	}
	if u.train.IsTable() {
		u.labelColumn = r.tables.Label
		u.TextColumns = r.tables.Text
		if o.Label == "" && o.Schema == nil {
			d.notef("the label is the last column, %.40q; data.label can name another", u.labelColumn)
		}
	}
	return u, nil
}

// nameClasses gives the classes of a named set their names.
func nameClasses(o Options, s *Schema) {
	entry, _ := lookup(cmp.Or(o.Name, miniName)) // an unknown name has no classes to give
	// With a path, the default name does not mean that the data is a copy of that set.
	isNamed := o.Path == "" || entry.Name != miniName
	if isNamed && len(o.Relabel) == 0 {
		entry.nameClasses(s)
	}
}

// applySchema makes the sets, which take over the samples' memory.
func (u *unprepared) applySchema() (_ *Dataset, err error) {
	u.Train, err = u.Schema.labelledSet(u.train)
	if err != nil {
		return nil, u.blame(err)
	}
	u.Test, err = u.Schema.labelledSet(u.test)
	if err != nil {
		return nil, u.blame(err)
	}
	if u.validation == nil {
		return u.Dataset, nil
	}
	u.Validation, err = u.Schema.labelledSet(u.validation)
	if err != nil {
		return nil, u.blame(err)
	}
	return u.Dataset, nil
}

// blame puts the data's source in front of an error.
func (d *Dataset) blame(err error) error { return fmt.Errorf("%s: %w", d.Source, err) }

func (d *Dataset) notef(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// readSets reads the files that the options name. One of the sets may be nil.
func (r *reader) readSets(o Options, entry Entry) (train, test *raw.Samples, err error) {
	if o.Path != "" {
		train, test, err = r.readPath(o.Path)
	} else {
		train, test, err = r.readNamed(entry)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case o.TestPath == "":
		return train, test, nil
	case o.TestPath != o.Path:
		otherTrain, otherTest, err := r.readPath(o.TestPath)
		return train, cmp.Or(otherTest, otherTrain), err
	case train != nil && test != nil:
		return train, test, nil
	}
	// One list of samples serves as both sets. Each gets its own copy, because a table is scaled in place.
	all := cmp.Or(train, test)
	if err := all.AllowCopy(); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", o.Path, err)
	}
	return all.Pick(flat.Indices(all.Len())), all, nil
}

// completeSets returns two sets of one kind, and makes the one that the files lack if it can.
func (d *Dataset) completeSets(o Options, train, test *raw.Samples) (_, _ *raw.Samples, err error) {
	switch {
	case train == nil && o.Schema != nil: // a model can be evaluated on a test set alone
		return test.Pick(nil), test, nil
	case train == nil:
		return nil, nil, d.blame(errors.New("there is a test set here, but no training set"))
	case test == nil:
		return d.holdOut(o, train)
	case train.Describe() != test.Describe():
		err = fmt.Errorf("the training samples are %s, but the test samples are %s", train.Describe(), test.Describe())
		return nil, nil, d.blame(err)
	}
	return train, test, nil
}
