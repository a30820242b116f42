package table

import (
	"fmt"
	"slices"
)

// minCheckedRows is the fewest rows that checkChoices judges. In a handful, what it looks for can be chance.
const minCheckedRows = 10

// checkChoices refuses a table whose rows show that the label, the header or a field was probably mistaken.
// Training on it would work, and learn nothing or the wrong thing.
func (p *parser) checkChoices() error {
	if p.out.Len() < minCheckedRows {
		return nil
	}
	if !p.Classes.Closed && !p.Regression {
		if err := p.checkLabels(); err != nil {
			return err
		}
	}
	for i, f := range p.Fields {
		if !f.IsCategorical() && p.countsRows(i) {
			return fmt.Errorf("the column %.40q only counts the rows; %s", f.Name, HowToIgnore(f.Name))
		}
	}
	return nil
}

func (p *parser) checkLabels() error {
	labels := &p.out.Labels
	if len(labels.Values) == p.out.Len() {
		return fmt.Errorf("every row has its own label in the column %.40q; "+
			"set data.label to the column of classes", p.Label)
	}
	first := labels.At(0)
	recurs := slices.Contains(labels.Codes[1:], labels.Codes[0])
	if !p.rows.hasHeader && !isNumber(first) && !recurs {
		err := fmt.Errorf("this may be a header or a row, as the label %.40q occurs only here; "+
			"for a header set data.label = %[1]q, and for a row set data.classes", first)
		return lineError{p.rows.firstLine, err}
	}
	return nil
}

// countsRows reports whether a field goes up in ones from 0 or 1, through all the rows.
func (p *parser) countsRows(field int) bool {
	start := p.out.Floats[field]
	if start != 0 && start != 1 {
		return false
	}
	for row := range p.out.Len() {
		if p.out.Floats[row*len(p.Fields)+field] != start+float32(row) {
			return false
		}
	}
	return true
}
