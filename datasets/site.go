package datasets

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
)

// ErrChanged matches the error of a site whose data is not that which its agreement was made from.
var ErrChanged = errors.New("changed since the sites exchanged their totals")

// Site is private data that has been read, and waits for the schema that it will share with other sites.
// Each site hands its Totals to Agree, and the result to Prepare.
type Site struct {
	data    *unprepared
	options Options
	totals  []byte
	check   uint16
}

// ReadSite reads data as Load does. It may lack what other sites have, such as a second class. o.Schema must be nil.
func ReadSite(o Options) (*Site, error) {
	if o.Schema != nil {
		return nil, errors.New("a site's schema comes from an agreement, and cannot be given")
	}
	o.AtSite = true
	return withRemedies(o, readSiteOnce)
}

func readSiteOnce(o Options) (*Site, error) {
	u, err := readUnprepared(o)
	if err != nil {
		return nil, err
	}
	t, err := u.measure(o)
	if err != nil {
		return nil, u.blame(err)
	}
	t.Check = checkOf(u.train)
	text, err := json.Marshal(t)
	return &Site{data: u, options: o, totals: text, check: t.Check}, err
}

// Totals returns JSON with the site's number of training samples, its labels with their counts, its columns with
// their categories, and the count, mean and variance of each column of numbers, unless the options give the scaling.
func (s *Site) Totals() []byte { return s.totals }

// checkOf returns SiteRecord.Check.
func checkOf(samples *raw.Samples) uint16 {
	hash := sha256.New()
	w := bufio.NewWriter(hash) // a hash takes every write
	_, _ = w.Write(samples.Bytes)
	_, _ = w.Write(rawfloat.Bytes(samples.Floats))
	_ = binary.Write(w, binary.LittleEndian, samples.Targets)
	for row := range samples.Len() {
		_, _ = w.WriteString(samples.Labels.At(row))
		for i, f := range samples.Fields { // a code says nothing of its category's name
			if code := samples.Floats[row*len(samples.Fields)+i]; f.IsCategorical() && !raw.NotFinite(code) {
				_, _ = w.WriteString(f.Categories.Names[int(code)])
			}
		}
	}
	_ = w.Flush()
	return binary.LittleEndian.Uint16(hash.Sum(nil))
}

// Prepare returns the data under the agreed schema. site is its index among the totals. It can be called once.
func (s *Site) Prepare(a *Agreement, site int) (*Dataset, error) {
	u, o := s.data, s.options
	if u == nil {
		return nil, errors.New("the site's data has been prepared already")
	}
	s.data = nil
	if site < 0 || site >= len(a.Sites) {
		return nil, fmt.Errorf("there is no site %d in an agreement among %d", site, len(a.Sites))
	}
	record := a.Sites[site]
	tookPart := record != SiteRecord{}
	if tookPart && (record != SiteRecord{Samples: u.train.Len(), Check: s.check}) {
		return nil, fmt.Errorf("the rows of %s have %w", u.Source, ErrChanged)
	}
	u.Schema = a.Schema
	u.Schema.LabelColumn = u.labelColumn
	switch err := u.fitSchema(); {
	case err != nil && tookPart: // the training rows are as they were
		return nil, fmt.Errorf("the rows of %s have %w: %w", cmp.Or(o.TestPath, u.Source), ErrChanged, err)
	case err != nil:
		return nil, u.blame(fmt.Errorf("the other sites agreed on their data without this one, and %w", err))
	}
	u.noteUnused(o, u.train, u.hadTest)
	if u.train.IsTable() {
		u.noteScaling(o, u.train.Fields, columnSpreads(u.train))
	}
	if o.Regression && o.Target != nil {
		if err := u.scaleTargets(o, u.train); err != nil {
			return nil, u.blame(err)
		}
	}
	return u.applySchema()
}

// fitSchema makes the samples look as if they had been read from one file with those of the other sites.
func (u *unprepared) fitSchema() error {
	s := &u.Schema
	if s.Target == nil {
		for _, samples := range []*raw.Samples{u.train, u.test} {
			if _, err := s.classesOf(&samples.Labels); err != nil {
				return err
			}
		}
	} else if u.train.Targets == nil {
		return errors.New("the agreement is for regression")
	}
	if len(u.train.Fields) != len(s.Columns) {
		return fmt.Errorf("it has %d columns, and the agreement %d", len(u.train.Fields), len(s.Columns))
	}
	if !u.train.IsTable() {
		return nil
	}
	if u.validation != nil {
		if err := recode(u.validation, s.Columns); err != nil {
			return err
		}
	}
	return cmp.Or(recode(u.train, s.Columns), recode(u.test, s.Columns))
}

// recode puts a table's columns in the agreed order, and numbers its categories as the agreed ones are.
func recode(samples *raw.Samples, columns []Column) error {
	places := map[string]int{}
	for i, f := range samples.Fields {
		places[vocab.Fold(f.Name)] = i
	}
	fields := make([]raw.Field, len(columns))
	sources := make([]int, len(columns))
	for i, c := range columns {
		source, found := places[vocab.Fold(c.Name)]
		if !found {
			return fmt.Errorf("the agreed column %.40q is missing", c.Name)
		}
		sources[i] = source
		fields[i].Name = c.Name
		if len(c.Categories) > 0 {
			fields[i].Categories = vocab.New(c.Categories)
		}
	}
	before := make([]float32, len(columns))
	for row := range slices.Chunk(samples.Floats, len(columns)) {
		copy(before, row)
		for i, source := range sources {
			value, err := recodeCell(before[source], samples.Fields[source], fields[i])
			if err != nil {
				return err
			}
			row[i] = value
		}
	}
	samples.Fields = fields
	return nil
}

func recodeCell(value float32, own, agreed raw.Field) (float32, error) {
	switch {
	case math.IsNaN(float64(value)): // so a column that is empty here takes the others' kind
		return value, nil
	case own.IsCategorical() != agreed.IsCategorical():
		return 0, fmt.Errorf("the column %.40q holds numbers on one side, and text on the other", own.Name)
	case !own.IsCategorical():
		return value, nil
	}
	name := own.Categories.Names[int(value)]
	code, known := agreed.Categories.Codes[name]
	if !known {
		return 0, fmt.Errorf("in the column %.40q, %.40q is not among the agreed %s",
			own.Name, name, vocab.Abbreviate(agreed.Categories.Names))
	}
	return float32(code), nil
}
