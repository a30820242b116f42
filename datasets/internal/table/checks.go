package table

import (
	"errors"
	"math"
	"slices"
	"strings"
)

// minCheckedRows is the fewest rows that these checks judge. In a handful, what they look for can be chance.
const minCheckedRows = 10

// errMistaken sends a file to a survey, which says what was mistaken.
var errMistaken = errors.New("the label, the header or a column seems to be mistaken; check data.label and data.ignore")

// checkChoices refuses a table whose rows show that the label, the header or a field was probably mistaken.
// Training on it would work, and learn nothing or the wrong thing.
func (p *parser) checkChoices() error {
	if !p.Classes.Closed && !p.Regression && p.mistookLabels() {
		return errMistaken
	}
	dropped := p.dropped
	if p.FirstRules {
		dropped = 0 // they let a counter with gaps pass
	}
	for i, f := range p.Fields {
		if !f.IsCategorical() && p.countsRows(i, dropped) {
			return errMistaken
		}
	}
	return nil
}

func (p *parser) mistookLabels() bool {
	labels := p.labelCounts()
	if allDifferent(labels) || mayBeHeader(p.rows, labels) {
		return true
	}
	if p.FirstRules {
		return false
	}
	isText := !slices.ContainsFunc(p.out.Labels.Values, isNumber)
	isID := idName.MatchString(p.Label) || isText
	isOtherColumn := (isID && mostlyDifferent(labels)) || p.isConstant(labels)
	return isMeasurement(labels) || (p.columns.guessedLabel && isOtherColumn)
}

// labelCounts returns the labels that were read, in order of appearance.
func (p *parser) labelCounts() []sighting {
	labels := make([]sighting, len(p.out.Labels.Values))
	for code, label := range p.out.Labels.Values {
		labels[code].cell = label
	}
	for _, code := range p.out.Labels.Codes {
		labels[code].count++
	}
	return labels
}

func (p *parser) countsRows(field, dropped int) bool {
	var c counter
	for row := 0; row < p.out.Len() && !c.broken; row++ {
		c.add(p.out.Floats[row*len(p.Fields)+field])
	}
	return c.counts(dropped)
}

// isConstant reports whether all of many rows have one label. At a site they well may.
func (r *Reader) isConstant(labels []sighting) bool {
	return len(labels) == 1 && labels[0].count >= minCheckedRows && !r.AtSite
}

func allDifferent(labels []sighting) bool {
	return len(labels) >= minCheckedRows && len(labels) == total(labels).count
}

// mayBeHeader reports whether a file's first row, which was taken for data, has a label that no other row has.
func mayBeHeader(file *rows, labels []sighting) bool {
	return !file.hasHeader && total(labels).count >= minCheckedRows && labels[0].count == 1 && !isNumber(labels[0].cell)
}

// isMeasurement reports whether labels that are whole numbers measure or count something. Its rare values give
// that away: a quarter of over ten labels occur only once, or three of over twenty.
// Numbers that go from 0 or 1 without a gap are taken for classes even so.
func isMeasurement(labels []sighting) bool {
	if len(labels) <= minCheckedRows {
		return false
	}
	singles := 0
	lowest, highest := math.Inf(1), math.Inf(-1)
	for _, label := range labels {
		n, ok := parseNumber(label.cell)
		if !ok {
			return false
		}
		lowest = min(lowest, n.value())
		highest = max(highest, n.value())
		if label.count == 1 {
			singles++
		}
	}
	numbersClasses := (lowest == 0 || lowest == 1) && highest-lowest+1 == float64(len(labels))
	hasRare := 4*singles >= len(labels) || (singles >= 3 && len(labels) > fewValues)
	return hasRare && !numbersClasses
}

// isFraction reports whether a label is a number with a point or a comma, which is no class unless it is listed as one.
func isFraction(label sighting) bool {
	return strings.ContainsAny(label.cell, ".,") && isNumber(label.cell)
}
