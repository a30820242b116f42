package datasets

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
)

// inferColumns sets the part of the schema that turns a table's columns into features.
func (d *Dataset) inferColumns(o Options, train *raw) (err error) {
	s, numeric := &d.Schema, 0
	for _, f := range train.fields {
		if f.categories == nil {
			numeric++
		}
	}
	var mean, std []float32
	if len(o.Mean) > 0 && len(o.Std) > 0 {
		if mean, err = perChannel("data.mean", o.Mean, numeric); err == nil {
			std, err = perChannel("data.std", o.Std, numeric)
		}
		if err == nil && slices.ContainsFunc(std, func(v float32) bool { return !(v > 0) }) {
			err = fmt.Errorf("data.std must be above 0, and it is %v", o.Std)
		}
	} else {
		if len(o.Mean)+len(o.Std) > 0 {
			d.Notes = append(d.Notes, "a table takes data.mean and data.std only together, so the training rows' own are used")
		}
		mean, std, err = train.moments()
	}
	if err != nil {
		return err
	}
	for _, f := range train.fields {
		c := Column{Name: f.name}
		if f.categories == nil {
			s.Mean, s.Std, mean, std = append(s.Mean, mean[0]), append(s.Std, std[0]), mean[1:], std[1:]
		} else if c.Categories = slices.Clone(f.categories.names); len(c.Categories) == 0 {
			return errNoValues(f)
		} else if !f.categories.closed {
			sortLabels(c.Categories)
		}
		for range c.Categories {
			s.Mean, s.Std = append(s.Mean, 0), append(s.Std, 1)
		}
		s.Columns = append(s.Columns, c)
	}
	s.Shape = [3]int{len(s.Mean), 1, 1}
	return nil
}

func errNoValues(f field) error {
	return fmt.Errorf("the column %.40q has no value in the training rows; %s", f.name, leaveOut(f.name))
}

// moments returns the mean and standard deviation of each column of numbers. A constant one gets a deviation of 1.
func (r *raw) moments() (mean, std []float32, err error) {
	// Sums are taken about the column's first value, so that a large offset costs no precision.
	sums := make([]struct{ n, origin, first, second float64 }, len(r.fields))
	for row := range slices.Chunk(r.floats, len(sums)) {
		for i, v := range row {
			if s, x := &sums[i], float64(v); !math.IsNaN(x) {
				if s.n++; s.n == 1 {
					s.origin = x
				}
				x -= s.origin
				s.first, s.second = s.first+x, s.second+float64(x*x) // the conversion forbids fusing, which differs between processors
			}
		}
	}
	for i, s := range sums {
		if r.fields[i].categories != nil {
			continue
		}
		if s.n == 0 {
			return nil, nil, errNoValues(r.fields[i])
		}
		shift := s.first / s.n
		deviation := float32(math.Sqrt(s.second/s.n - float64(shift*shift)))
		if !(deviation > 0) {
			deviation = 1
		}
		mean, std = append(mean, float32(s.origin+shift)), append(std, deviation)
	}
	return mean, std, nil
}

// features returns a table's rows as the model's inputs. It may reuse r's memory.
// Arrays, which have no fields, are taken to hold one value per feature.
func (s *Schema) features(r *raw) ([]float32, error) {
	width, values := 0, r.floats
	for _, c := range s.Columns {
		width += max(1, len(c.Categories))
	}
	switch {
	case s.Shape != [3]int{width, 1, 1} || len(s.Mean) != width || len(s.Std) != width:
		return nil, errors.New("the model's columns do not fit its input; its metadata is damaged")
	case 4*int64(width)*int64(r.len()) > maxBytes:
		return nil, fmt.Errorf("%d rows of %d features are over the limit of %s; leave out columns with many categories", r.len(), width, humanize.IBytes(maxBytes))
	}
	categorical := slices.ContainsFunc(r.fields, func(f field) bool { return f.categories != nil })
	if categorical || r.bytes != nil {
		if err := allow(4 * int64(width) * int64(r.len())); err != nil {
			return nil, err
		}
	}
	if categorical {
		values = s.oneHot(r)
	}
	values = slices.Grow(values, len(r.bytes))
	for _, b := range r.bytes {
		values = append(values, float32(b))
	}
	for row := range slices.Chunk(values, width) {
		for i, v := range row {
			if row[i] = (v - s.Mean[i]) / s.Std[i]; math.IsNaN(float64(v)) {
				row[i] = 0
			} else if notFinite(row[i]) {
				return nil, fmt.Errorf("the value %v is too large once it is scaled by a deviation of %v", v, s.Std[i])
			}
		}
	}
	return values, nil
}

func (s *Schema) oneHot(r *raw) []float32 {
	places := make([][]int, len(r.fields)) // of each code, among its column's features
	for i, f := range r.fields {
		if f.categories != nil {
			places[i] = make([]int, len(f.categories.names))
			for place, name := range s.Columns[i].Categories {
				places[i][f.categories.codes[name]] = place
			}
		}
	}
	values, at := make([]float32, r.len()*s.Shape[0]), 0
	for row := range slices.Chunk(r.floats, len(places)) {
		for i, v := range row {
			if places[i] == nil {
				values[at] = v
			} else if !math.IsNaN(float64(v)) {
				values[at+places[i][int(v)]] = 1
			}
			at += max(1, len(places[i]))
		}
	}
	return values
}
