package datasets

import (
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// inferColumns sets the part of the schema that turns a table's columns into features.
func (d *Dataset) inferColumns(o Options, train *raw.Samples) error {
	mean, std, err := d.columnScaling(o, train)
	if err != nil {
		return err
	}
	s := &d.Schema
	numeric := 0 // columns of numbers so far
	for _, f := range train.Fields {
		if !f.IsCategorical() {
			s.Columns = append(s.Columns, Column{Name: f.Name})
			s.addFeature(mean[numeric], std[numeric])
			numeric++
			continue
		}
		categories := slices.Clone(f.Categories.Names)
		if len(categories) == 0 {
			return errNoValues(f)
		}
		if !f.Categories.Closed {
			vocab.Sort(categories) // so that the order of the rows does not matter
		}
		s.Columns = append(s.Columns, Column{Name: f.Name, Categories: categories})
		for range categories {
			s.addFeature(0, 1) // which leaves it 0 or 1
		}
	}
	s.Shape = [3]int{len(s.Mean), 1, 1}
	return nil
}

func (s *Schema) addFeature(mean, std float32) {
	s.Mean = append(s.Mean, mean)
	s.Std = append(s.Std, std)
}

// columnScaling returns the mean and deviation of each column of numbers: the given ones, or the rows' own.
func (d *Dataset) columnScaling(o Options, train *raw.Samples) (mean, std []float32, err error) {
	if len(o.Mean) > 0 && len(o.Std) > 0 {
		numeric := slices.DeleteFunc(slices.Clone(train.Fields), raw.Field.IsCategorical)
		return givenScaling(o, len(numeric))
	}
	if len(o.Mean) > 0 || len(o.Std) > 0 {
		d.notef("a table takes data.mean and data.std only together, so the training rows' own are used")
	}
	columns := make([]moments, len(train.Fields))
	for row := range slices.Chunk(train.Floats, len(columns)) {
		for i, v := range row {
			columns[i].add(float64(v))
		}
	}
	for i, f := range train.Fields {
		if f.IsCategorical() {
			continue
		}
		if columns[i].count == 0 {
			return nil, nil, errNoValues(f)
		}
		mean = append(mean, columns[i].mean())
		std = append(std, columns[i].deviation())
	}
	return mean, std, nil
}

func errNoValues(f raw.Field) error {
	return fmt.Errorf("the column %.40q has no value in the training rows; %s", f.Name, table.HowToIgnore(f.Name))
}

// moments gives a column's mean and standard deviation in one pass.
//
// The sums are taken about the first value, so that a large offset costs no precision. Each product is
// converted before it is added, which forbids fusing the two: that would differ between processors.
type moments struct {
	count        float64
	origin       float64
	sum, squares float64
}

// add skips a missing value, which is NaN.
func (m *moments) add(x float64) {
	if math.IsNaN(x) {
		return
	}
	if m.count == 0 {
		m.origin = x
	}
	m.count++
	x -= m.origin
	m.sum += x
	m.squares += float64(x * x)
}

func (m *moments) mean() float32 { return float32(m.origin + m.sum/m.count) }

// deviation is 1 for a constant column, so that it can be divided by.
func (m *moments) deviation() float32 {
	shift := m.sum / m.count
	deviation := float32(math.Sqrt(m.squares/m.count - float64(shift*shift)))
	if !(deviation > 0) { // rounding can make the variance negative, and its root NaN
		return 1
	}
	return deviation
}
