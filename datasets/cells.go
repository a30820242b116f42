package datasets

import (
	"errors"
	"fmt"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/table"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// Features prepares a table that is in memory as LoadInputs prepares one in a file. It returns the model's inputs,
// one row after another, and notes on the gaps that were filled in and on categories that the model lacks.
//
// The table's columns have the given names, in any order and case. column returns the cells of names[i], as
// text that may be overwritten. It is called once for each column that the model takes, and for no other.
func (s Schema) Features(names []string, column func(i int) ([]string, error)) (features []float32, notes []string, err error) {
	places, err := s.placesAmong(names)
	if err != nil {
		return nil, nil, err
	}
	r := reader{}
	r.followColumns(&Schema{Columns: s.Columns})
	fields := r.tables.Fields
	samples := &raw.Samples{Shape: [3]int{len(fields), 1, 1}, Fields: fields}
	gaps := 0
	for i, field := range fields {
		cells, err := column(places[i])
		if err != nil {
			return nil, nil, err
		}
		if i == 0 {
			samples.Floats = make([]float32, len(cells)*len(fields))
			samples.Labels = raw.Column{Values: []string{""}, Codes: make([]int32, len(cells))}
		}
		if len(cells) != samples.Len() {
			return nil, nil, fmt.Errorf("the column %.40q has %d rows, and %.40q has %d",
				field.Name, len(cells), fields[0].Name, samples.Len())
		}
		read, err := table.ReadColumn(field, cells)
		if err != nil {
			return nil, nil, err
		}
		for row, v := range read.Values {
			samples.Floats[row*len(fields)+i] = v
		}
		gaps += read.Gaps
		if read.Unknown != nil {
			notes = append(notes, table.UnseenNote(field.Name, read.Unknown))
		}
	}
	if gaps > 0 {
		notes = append(notes, table.FilledNote(gaps))
	}
	features, err = s.features(samples)
	return features, notes, err
}

// placesAmong returns where each of the schema's columns is among some names. Its error lists all that are not there.
func (s Schema) placesAmong(names []string) ([]int, error) {
	if len(s.Columns) == 0 {
		return nil, errors.New("the model was not trained on a table")
	}
	given := map[string][]int{} // by folded name
	for place, name := range names {
		folded := vocab.Fold(name)
		given[folded] = append(given[folded], place)
	}
	var places []int
	var missing []string
	for _, c := range s.Columns {
		switch found := given[vocab.Fold(c.Name)]; len(found) {
		case 0:
			missing = append(missing, c.Name)
		case 1:
			places = append(places, found[0])
		default:
			return nil, fmt.Errorf("the column %.40q is given twice", c.Name)
		}
	}
	if missing != nil {
		return nil, fmt.Errorf("the model takes the columns %s, which are not among %s; add them, even if they are empty",
			vocab.Abbreviate(missing), vocab.Abbreviate(names))
	}
	return places, nil
}
