package datasets

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// Options says which data to load and how to prepare it. The zero value loads fashion-mini.
type Options struct {
	// Name is one of the sets in Catalogue.
	Name string
	// Path is own data, or a local copy of the named set. Its format is detected.
	Path string
	// TestPath holds the test set. If there is none here or at Path, TestFraction (0.2)
	// of the samples are held out, drawn from Seed.
	TestPath     string
	TestFraction float64
	Seed         int64
	// Mean and Std scale bytes. Each has one value, or one per channel; the default is 0.5.
	// A table's columns of numbers are scaled by them if both are given, and else by the training rows' own.
	Mean, Std []float64
	// Classes lists the labels, in the order of the model's outputs. By default they are
	// the ones found in the data, sorted.
	Classes []string
	// Label is a table's column of labels, by default the last, and User that of the ids which the natural
	// partition goes by. Names match in any case. Without a header, the columns are named 1, 2 and so on.
	Label, User string
	// Ignore lists the columns to leave out, and Categorical those that become one feature per category.
	// An entry such as "colour=red|green" also fixes the categories and their order.
	Ignore, Categorical []string
	// Missing is what to do about a table's missing values: refuse (the default), mean or drop.
	Missing string
	// Decimal is a table's decimal mark: auto (the default), point or comma.
	Decimal string
	// Schema prepares the data as for a saved model. It overrides Mean, Std, Classes, Ignore and Categorical.
	Schema *Schema
}

// Load reads a data set into memory. It never downloads.
func Load(o Options) (*Dataset, error) {
	entry, err := lookup(cmp.Or(o.Name, miniName))
	if err != nil {
		return nil, err
	}
	d := new(Dataset)
	rd, err := newReading(o)
	if err != nil {
		return nil, err
	}
	train, test, err := d.read(rd, entry)
	if err != nil {
		return nil, err
	}
	if o.Schema != nil {
		d.Schema = *o.Schema
	} else if err := d.infer(o, train, test); err != nil {
		return nil, fmt.Errorf("%s: %w", d.Source, err)
	} else if o.Path == "" || entry.Name != miniName {
		entry.nameClasses(&d.Schema)
	}
	if train.fields != nil && o.Schema == nil {
		d.Schema.LabelColumn = rd.Label
	}
	if d.Train, err = d.Schema.set(train); err == nil {
		d.Test, err = d.Schema.set(test)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Source, err)
	}
	return d, nil
}

func (d *Dataset) read(rd *reading, entry Entry) (train, test *raw, err error) {
	o := rd.Options
	if d.Source = o.Path; o.Path != "" {
		train, test, err = rd.path(o.Path)
	} else {
		d.Source = entry.Name
		train, test, err = entry.read()
	}
	if err != nil {
		return nil, nil, err
	}
	if o.TestPath != "" && o.TestPath == o.Path {
		// Each set gets its own copy, because a table is scaled in place.
		test = cmp.Or(test, train)
		train = cmp.Or(train, test)
		if train == test {
			if err := test.allowCopy(); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", d.Source, err)
			}
			train = test.pick(flat.Indices(test.len()))
		}
	} else if o.TestPath != "" {
		only, separate, err := rd.path(o.TestPath)
		if err != nil {
			return nil, nil, err
		}
		test = cmp.Or(separate, only)
	}
	d.Notes = rd.notes
	switch {
	case train == nil && o.Schema != nil: // a model can be evaluated on a test set alone
		return test.pick(nil), test, nil
	case train == nil:
		return nil, nil, fmt.Errorf("%s: there is a test set here, but no training set", d.Source)
	case test == nil:
		return d.holdOut(train, cmp.Or(o.TestFraction, 0.2), o.Seed)
	case train.describe() != test.describe():
		return nil, nil, fmt.Errorf("%s: the training samples are %s, but the test samples are %s", d.Source, train.describe(), test.describe())
	}
	return train, test, nil
}

func (d *Dataset) holdOut(all *raw, fraction float64, seed int64) (train, test *raw, err error) {
	if !(fraction > 0 && fraction < 1) {
		return nil, nil, errors.New("the test fraction must be between 0 and 1")
	}
	if all.len() < 2 {
		return nil, nil, fmt.Errorf("%s: one sample cannot be split into a training and a test set", d.Source)
	}
	if err := all.allowCopy(); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", d.Source, err)
	}
	held := min(max(1, int(math.Round(fraction*float64(all.len())))), all.len()-1)
	order := rng.New(seed, "test split").Perm(all.len())
	slices.Sort(order[:held])
	slices.Sort(order[held:])
	d.Notes = append(d.Notes, fmt.Sprintf("there is no test set, so %d of the %d samples are held out", held, all.len()))
	return all.pick(order[held:]), all.pick(order[:held]), nil
}
