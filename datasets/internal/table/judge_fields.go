package table

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// kind is what a survey makes of a column.
type kind int

const (
	unusable kind = iota // it has a problem, and its gaps and decimal marks would only add noise
	ofNumbers
	ofText
)

func (s *survey) judgeField(i int) kind {
	f, c := s.Fields[i], &s.fields[i]
	isFirst := s.columns.isFirst
	switch {
	// At a site, others may have the values. Where gaps are filled, the scaling may be given.
	case c.filled == 0 && isFirst && !s.AtSite && s.Missing != "mean":
		s.add(0, Ignoring(f.Name), "the column %.40q has no value; %s", f.Name, HowToIgnore(f.Name))
	case f.IsCategorical():
		return s.judgeCategories(f.Name, f.Categories, c)
	case c.text.count > 0 && isFirst:
		return s.judgeText(i)
	case c.text.count > 0:
		s.blameCells(f.Name, c.text, Ignoring(f.Name), "is not a number", "correct the cell"+s.orIgnore(f.Name))
	case c.tooLarge.count > 0:
		s.blameCells(f.Name, c.tooLarge, Ignoring(f.Name), "is too large for a 32-bit float",
			"correct the cell, or change the column's unit")
	case isFirst && c.counter.counts(s.dropped):
		s.add(0, Ignoring(f.Name), "the column %.40q only counts the rows; %s", f.Name, HowToIgnore(f.Name))
	default:
		return ofNumbers
	}
	return unusable
}

// judgeRowOfWords blames the row, and not the columns, if one row has the only text in most columns of numbers.
// To leave those columns out would settle it too, but little would be left.
func (s *survey) judgeRowOfWords() {
	byLine := map[int][]*profile{}
	numeric := 0
	for i, f := range s.Fields {
		c := &s.fields[i]
		if f.IsCategorical() || c.numbers < minCheckedRows {
			continue
		}
		numeric++
		if c.text.count == 1 {
			byLine[c.text.line] = append(byLine[c.text.line], c)
		}
	}
	for line, columns := range byLine { // at most one has more than half
		if len(columns) < 2 || 2*len(columns) <= numeric {
			continue
		}
		s.add(line, nil, "this row has words such as %.40q in %d columns of numbers; remove it if it holds units or notes",
			columns[0].text.cell, len(columns))
		for _, c := range columns {
			c.text = sighting{}
		}
	}
}

// blameCells records that some cells of a column have a fault, and names the first.
func (s *survey) blameCells(column string, cells sighting, remedy func(*Settings), fault, advice string) {
	others := ""
	if cells.count > 1 {
		others = fmt.Sprintf(" (the first of %d such cells)", cells.count)
	}
	s.add(cells.line, remedy, "column %.40q: %.40q %s%s; %s", column, cells.cell, fault, others, advice)
}

// orIgnore continues advice on a column, unless a saved model needs it.
func (s *survey) orIgnore(column string) string {
	if s.ForModel {
		return ""
	}
	return ", or " + HowToIgnore(column)
}

var (
	// signedAmount matches a number with marks that make it no less of a measurement: 12%, $5, (5), <0.5, 20 °C.
	signedAmount = regexp.MustCompile(`^[-+−(<>≤≥~=\p{Sc}\s]*\d[\d.,'\s\p{Zs}]*(?:[%‰)*\p{Sc}\s]|°[CF]?)*$`)
	// quantity matches a number with a short word, as in 12 kg or USD 5. So it also matches 2nd, 5more and A11.
	quantity = regexp.MustCompile(`^(?:[-+−<>]?\d[\d.,]*\s?[\pL/²³]{1,6}|[A-Z]{3} \d[\d.,]*)$`)
	// moment matches the start of a date or a time of day.
	moment = regexp.MustCompile(`^(?:\d{1,4}[-/.](?:\d{1,2}|\pL{3})[-/.]\d{1,4}|\d{1,2}:\d\d)`)
)

// judgeText decides whether a column that has text, and that no setting names, is one of categories.
// A measurement or an id must not become one unnoticed: the model would learn nothing from it, or learn the rows by heart.
func (s *survey) judgeText(i int) kind {
	name, c := s.Fields[i].Name, &s.fields[i]
	values := merged(c.values.cells)
	isMany := len(values) > fewValues
	matching := func(matches func(string) bool) []sighting {
		return slices.DeleteFunc(slices.Clone(values), func(v sighting) bool { return !matches(v.cell) })
	}
	amounts := matching(func(cell string) bool {
		return isNumber(cell) || signedAmount.MatchString(cell) || (isMany && quantity.MatchString(cell))
	})
	counted := total(values).count // fewer than the cells, if the tally is full
	mostlyAmounts := 2*c.numbers >= c.numbers+c.text.count || 2*total(amounts).count > counted ||
		(len(amounts) > fewValues/2 && 2*len(amounts) > len(values))
	keep := fmt.Sprintf("if its values are categories, set data.categorical = [%.80q]", name)
	switch {
	case 2*len(matching(moment.MatchString)) > len(values):
		s.add(c.text.line, Ignoring(name), "column %.40q: %.40q is a date or a time; turn the column into numbers, or %s; %s",
			name, c.text.cell, HowToIgnore(name), keep)
	case mostlyAmounts:
		remedy := Ignoring(name)
		if !isMany && !mostlyDifferent(values) {
			remedy = listing(name, nil)
		}
		s.blameCells(name, c.text, remedy, "is not a number", "correct the cell"+s.orIgnore(name)+"; "+keep)
	case len(values) <= maxCategories && mostlyDifferent(values):
		s.add(0, Ignoring(name), "the column %.40q has %d different values in %d cells, as ids and free text do; %s; %s",
			name, len(values), counted, HowToIgnore(name), keep)
	default:
		s.text = append(s.text, s.columns.fields[i])
		return s.judgeCategories(name, vocab.New(nil), c)
	}
	return unusable
}

// mostlyDifferent reports whether values occur less than twice on average, in enough cells for that to tell.
func mostlyDifferent(values []sighting) bool {
	return len(values) >= minCheckedRows && 2*len(values) > total(values).count
}

func (s *survey) judgeCategories(name string, known *vocab.Vocabulary, c *profile) kind {
	values := merged(c.values.cells)
	if s.takesUnseen(s.columns, known) {
		return ofText
	}
	if known.Closed {
		values = unlisted(known, c.values.cells)
		if len(values) > 0 {
			added, _ := findVariants(nil, merged(values))
			s.blameCells(name, total(values), listing(name, slices.Concat(known.Names, added)),
				"is not among "+vocab.Abbreviate(known.Names), "correct the cell, or list it in data.categorical")
		}
		return ofText
	}
	usual, variants := findVariants(known.Names, values)
	switch {
	case len(usual) > maxCategories || len(c.values.cells) > maxCategories:
		s.add(0, Ignoring(name), "the column %.40q has more different values than the limit of %d categories; %s",
			name, maxCategories, HowToIgnore(name))
		return unusable
	case variants != nil:
		s.blameVariant(name, variants[0], listing(name, usual),
			`list one in data.categorical (as "column=a|b") to merge them, or both to keep them apart`)
	}
	return ofText
}

func (s *survey) blameVariant(column string, v variant, remedy func(*Settings), advice string) {
	s.add(v.line, remedy, "column %.40q: %.40q and %.40q differ only in case, spacing or a full stop; %s",
		column, v.cell, v.usual, advice)
}

// judgeDecimalMark looks at the columns of numbers together, as a file has one decimal mark.
func (s *survey) judgeDecimalMark(columns []namedProfile) {
	var points, commas sighting
	for _, c := range columns {
		points = points.plus(c.pointOnly)
		commas = commas.plus(c.commaOnly)
	}
	mark, other, shown := point, comma, points
	if s.Decimal == comma || (s.Decimal != point && commas.count > points.count) {
		mark, other, shown = comma, point, commas
	}
	evidence := "data.decimal"
	if s.Decimal != mark {
		if shown.count == 0 {
			s.judgeDoubt(columns)
			return
		}
		evidence = fmt.Sprintf("%.40q in line %d", shown.cell, shown.line)
	}
	for _, c := range columns {
		misfits := c.commaOnly
		if mark == comma {
			misfits = c.pointOnly
		}
		var remedy func(*Settings)
		switch {
		case misfits.count == 0:
			continue
		case shown.count == 0 && s.columns.isFirst:
			remedy = func(s *Settings) { s.Decimal = other }
		case c.profile != &s.label:
			remedy = Ignoring(c.column)
		}
		s.blameCells(c.column, misfits, remedy, fmt.Sprintf("does not fit the decimal %s of %s", mark, evidence),
			"use one decimal mark throughout")
	}
}

// judgeDoubt names a cell with two readings, in a file that has no cell with only one.
func (s *survey) judgeDoubt(columns []namedProfile) {
	at := slices.IndexFunc(columns, func(c namedProfile) bool { return c.doubtful.count > 0 })
	if at < 0 {
		return
	}
	first := columns[at].doubtful
	likely := point
	if s.rows.separator == ';' && strings.Contains(first.cell, ",") { // as spreadsheets save where the mark is a comma
		likely = comma
	}
	n, _ := parseNumber(first.cell)
	s.add(first.line, func(s *Settings) { s.Decimal = likely },
		`column %.40q: %.40q is %v with a decimal point and %v with a decimal comma, and no other cell tells which; `+
			`set data.decimal to "point" or "comma"`, columns[at].column, first.cell, n.point, n.comma)
}

// judgeGaps makes one problem of all the missing values, as one key settles them.
func (s *survey) judgeGaps(columns []namedSighting) {
	if s.Missing == "drop" && s.kept == 0 && len(s.problems) == 0 && s.text == nil {
		s.add(0, fillingGaps, `all %d rows have a missing value; put empty columns in data.ignore, `+
			`or set data.missing = "mean"`, s.dropped)
	}
	if s.Missing == "mean" || s.Missing == "drop" {
		return
	}
	const drop = `fill it in, or set data.missing to "mean" or "drop", which both leave such rows out`
	if gaps := s.label.gaps; gaps.count > 0 {
		s.add(gaps.line, fillingGaps, "column %.40q: the label is missing (%q)%s; %s", s.Label, gaps.cell, inRows(gaps), drop)
	}
	if gaps := s.userGaps; gaps.count > 0 {
		s.add(gaps.line, fillingGaps, "column %.40q: the user is missing%s; %s", s.User, inRows(gaps), drop)
	}
	var all sighting
	var names []string
	firstColumn := ""
	for _, c := range columns {
		if c.count == 0 {
			continue
		}
		if all.count == 0 || c.line < all.line {
			firstColumn = c.column
		}
		all = all.plus(c.sighting)
		names = append(names, c.column)
	}
	if all.count == 0 {
		return
	}
	advice := `fill it in, or set data.missing to "mean" or "drop"`
	if s.Unlabelled { // every input gets an answer
		advice = `fill it in, or set data.missing to "mean"`
	}
	if all.count > 1 {
		advice += fmt.Sprintf("; %d values are missing in all, in the columns %s", all.count, vocab.Abbreviate(names))
	}
	s.add(all.line, fillingGaps, "column %.40q: the value is missing (%q); %s", firstColumn, all.cell, advice)
}

func inRows(gaps sighting) string {
	if gaps.count == 1 {
		return ""
	}
	return fmt.Sprintf(", in %d rows in all", gaps.count)
}
