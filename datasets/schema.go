package datasets

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/numeric/flat"
)

// infer sets the schema from the options and the data.
func (d *Dataset) infer(o Options, train, test *raw) (err error) {
	s := &d.Schema
	if s.Shape, s.Labels = train.shape, slices.Clone(o.Classes); len(s.Labels) == 0 {
		s.Labels = sortLabels(slices.Concat(train.labels.values, test.labels.values))
	} else if len(sortLabels(slices.Clone(s.Labels))) != len(s.Labels) {
		return fmt.Errorf("data.classes lists a label twice: %s", abbreviate(s.Labels))
	}
	if n := len(s.Labels); n < 2 || n > maxClasses {
		return fmt.Errorf("the number of different labels must be 2 to %d, and it is %d: %s; data.classes can list those that this data lacks",
			maxClasses, n, abbreviate(s.Labels))
	}
	s.Classes = slices.Clone(s.Labels)
	d.noteLabels(train, test)
	if train.fields != nil {
		return d.inferColumns(o, train)
	}
	if train.bytes == nil {
		return nil
	}
	if s.Mean, err = perChannel("data.mean", o.Mean, s.Shape[0]); err == nil {
		s.Std, err = perChannel("data.std", o.Std, s.Shape[0])
	}
	if err == nil && !(slices.Min(s.Std) > 0) {
		err = fmt.Errorf("data.std must be above 0, and it is %v", o.Std)
	}
	return err
}

func (d *Dataset) noteLabels(train, test *raw) {
	labels := d.Schema.Labels
	for class, label := range labels {
		if label != strconv.Itoa(class) {
			d.Notes = append(d.Notes, fmt.Sprintf("the labels %s become the classes 0 to %d", abbreviate(labels), len(labels)-1))
			break
		}
	}
	unseen := slices.DeleteFunc(slices.Clone(test.labels.values), func(label string) bool {
		_, seen := train.labels.lookup[label]
		return seen
	})
	if len(unseen) > 0 {
		d.Notes = append(d.Notes, "these test labels never occur in training: "+abbreviate(sortLabels(unseen)))
	}
}

// sortLabels removes repeats, and puts numbers first, by value.
func sortLabels(labels []string) []string {
	value := func(label string) float64 {
		if v, err := strconv.ParseFloat(label, 64); err == nil {
			return v
		}
		return math.Inf(1)
	}
	slices.SortFunc(labels, func(a, b string) int { return cmp.Or(cmp.Compare(value(a), value(b)), strings.Compare(a, b)) })
	return slices.Compact(labels)
}

func abbreviate(labels []string) string {
	if len(labels) > 12 {
		return fmt.Sprintf("%.40q … %.40q", labels[:10], labels[len(labels)-1])
	}
	return fmt.Sprintf("%.40q", labels)
}

func perChannel(key string, given []float64, channels int) ([]float32, error) {
	if len(given) == 0 {
		given = []float64{0.5}
	}
	if len(given) != 1 && len(given) != channels {
		return nil, fmt.Errorf("%s has %d values; give one, or one for each of the %d channels or columns", key, len(given), channels)
	}
	values := make([]float32, channels)
	for c := range values {
		values[c] = float32(given[c%len(given)])
	}
	return values, nil
}

// set applies the schema to what a reader returned.
func (s *Schema) set(r *raw) (*Set, error) {
	set, err := s.samples(r)
	if err == nil {
		set.labels, err = s.classesOf(&r.labels)
	}
	return set, err
}

// samples returns a set that has no labels yet.
func (s *Schema) samples(r *raw) (*Set, error) {
	if r.fields == nil && r.shape != s.Shape {
		return nil, fmt.Errorf("the samples are %s, but the model takes %s", flat.Dimensions(r.shape[:]), flat.Dimensions(s.Shape[:]))
	}
	if len(s.Columns) > 0 {
		floats, err := s.features(r)
		return &Set{width: s.Shape[0], floats: floats, users: r.users.codes}, err
	}
	set := &Set{width: r.width(), bytes: r.bytes, floats: r.floats, users: r.users.codes}
	if r.bytes != nil {
		if len(s.Mean) != s.Shape[0] || len(s.Std) != s.Shape[0] {
			return nil, fmt.Errorf("the samples are %s, but the model was trained on floats", r.describe())
		}
		set.scaled = make([][256]float32, s.Shape[0])
		for c := range set.scaled {
			for b := range 256 {
				set.scaled[c][b] = (float32(b)/255 - s.Mean[c]) / s.Std[c]
			}
		}
	}
	return set, nil
}

func (s *Schema) classesOf(labels *column) ([]int32, error) {
	known := map[string]int32{}
	for _, spellings := range [][]string{s.Classes, s.Labels} {
		for class, label := range spellings {
			known[label] = int32(class)
		}
	}
	classes := make([]int32, len(labels.codes))
	for row := range classes {
		class, ok := known[labels.at(row)]
		if !ok {
			return nil, fmt.Errorf("the label %.40q is not among the classes %s", labels.at(row), abbreviate(s.Labels))
		}
		classes[row] = class
	}
	return classes, nil
}
