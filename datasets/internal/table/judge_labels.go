package table

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/vocab"
	"github.com/starling-learn/starling/internal/text/suggest"
)

// labels returns the surveyed labels as data.relabel makes them.
func (s *survey) labels() []sighting {
	relabel := newRelabeller(s.Relabel)
	labels := slices.Clone(s.label.values.cells)
	for i := range labels {
		labels[i].cell = relabel.apply(labels[i].cell)
	}
	return labels
}

// mistookHeader reports whether the first row, which was read as data, may be a header. That is then the only
// problem, as all others would name the columns by number. A setting that names a cell of the row makes it the header.
func (s *survey) mistookHeader() bool {
	labels := merged(s.labels())
	if !s.Classes.Closed && !s.Regression && mayBeHeader(s.rows, labels) && !mostlyDifferent(labels) {
		remedy := labelling(labels[0].cell)
		if !s.columns.guessedLabel { // the user has named it by its number
			remedy = func(s *Settings) { s.Classes = vocab.Sort(cellsOf(labels)) }
		}
		s.problems = nil
		s.add(s.rows.firstLine, remedy, "this may be a header or a row, as the label %.40q occurs only here; "+
			"for a header set data.label = %.40[1]q, and for a row set data.classes", labels[0].cell)
		return true
	}
	if s.kept+s.dropped < minCheckedRows || !s.columns.guessedLabel {
		return false
	}
	for i, column := range s.columns.fields {
		if name := s.top.heading(column); name != "" && !s.Fields[i].IsCategorical() {
			s.problems = nil
			s.add(s.rows.firstLine, listing(name, nil), "this may be a header or a row, as %.40q occurs only here; "+
				"for a header set data.categorical = [%.40[1]q], and for a row set data.label = %q", name, s.Label)
			return true
		}
	}
	return false
}

// mistookLabel records a problem, and reports so, if no setting names the label and the last column cannot be it.
func (s *survey) mistookLabel() bool {
	if !s.columns.guessedLabel {
		return false
	}
	fault, likely := s.labelFault(merged(s.labels())), s.likelyLabel()
	if fault == "" || likely == "" {
		return false
	}
	s.add(0, labelling(likely), "the last column, %.40q, is taken for the label, but %s; "+
		"set data.label to the column to predict, which may be %.40q", s.Label, fault, likely)
	return true
}

// labelFault says why the column of labels is probably not the one that is meant, or returns "".
func (s *survey) labelFault(labels []sighting) string {
	c := &s.label
	switch {
	case c.gaps.count > s.kept+s.dropped-c.gaps.count:
		return "most of its cells are empty"
	case (idName.MatchString(s.Label) && mostlyDifferent(labels)) || c.counter.counts(s.dropped):
		return "it looks like an id"
	case s.Regression && c.text.count > c.numbers:
		return "it holds text"
	case s.Regression:
		return ""
	case !s.Classes.Closed && s.isConstant(labels):
		return "it has only one value"
	case c.text.count > c.numbers && mostlyDifferent(labels):
		return "it holds ids or free text"
	case s.Classes.Closed && len(unlisted(s.Classes, labels)) == len(labels) && len(labels) > 0:
		return "it has none of data.classes"
	case !s.Classes.Closed && s.namedLabel() != "" && (isMeasurement(labels) || slices.ContainsFunc(labels, isFraction)):
		return `it holds measurements, which only data.task = "regression" predicts`
	}
	return ""
}

// labelName matches what people call their column of labels.
var labelName = regexp.MustCompile(`(?i)^(label|class|target|outcome|response|diagnosis|species|y)$`)

// candidates returns the fields that could be the label, in their order.
func (s *survey) candidates() (names []string) {
	for i, f := range s.Fields {
		c := &s.fields[i]
		values := merged(c.values.cells)
		fits := len(values) >= 2 && len(c.values.cells) <= fewValues && 2*len(values) <= s.kept &&
			!slices.ContainsFunc(values, isFraction)
		if s.Regression {
			fits = c.numbers > 0 && c.text.count == 0 && !c.counter.counts(s.dropped)
		}
		if fits {
			names = append(names, f.Name)
		}
	}
	return names
}

func (s *survey) namedLabel() string {
	names := s.candidates()
	if at := slices.IndexFunc(names, labelName.MatchString); at >= 0 {
		return names[at]
	}
	return ""
}

// likelyLabel returns the field that is named like a label, or else the last that could be one, or else the last
// that is mostly filled.
func (s *survey) likelyLabel() string {
	if names := s.candidates(); names != nil {
		return cmp.Or(s.namedLabel(), names[len(names)-1])
	}
	for i, f := range slices.Backward(s.Fields) {
		if 2*s.fields[i].filled > s.kept+s.dropped {
			return f.Name
		}
	}
	return ""
}

func (s *survey) judgeLabels() {
	switch {
	case s.label.gaps.count == s.kept+s.dropped:
		s.add(0, nil, "the column of labels, %.40q, is empty; set data.label to the column to predict", s.Label)
	case s.Regression:
		s.judgeTargets()
	case s.Classes.Closed:
		s.judgeListedLabels()
	default:
		s.judgeFoundLabels()
	}
}

func (s *survey) judgeTargets() {
	c := &s.label
	var remedy func(*Settings)
	if c.numbers == 0 && s.columns.isFirst && !mostlyDifferent(c.values.cells) {
		remedy = func(s *Settings) { s.Regression = false }
	}
	if c.text.count > 0 {
		s.blameCells(s.Label, c.text, remedy, `is not a number, which data.task = "regression" needs`, "correct the cell")
	}
	if c.tooLarge.count > 0 {
		s.blameCells(s.Label, c.tooLarge, nil, "is too large for a 32-bit float", "correct the cell, or change the unit")
	}
}

// judgeListedLabels offers to count each label that is no class as the class nearest to it, or else as a new one.
func (s *survey) judgeListedLabels() {
	var strays []sighting
	var added []string
	to := map[string]string{}
	for i, label := range s.labels() {
		if _, found := s.Classes.Find(label.cell); found {
			continue
		}
		strays = append(strays, label)
		if len(strays) > maxOffered {
			continue
		}
		if class := nearestClass(label.cell, s.Classes.Names); class != "" {
			to[s.label.values.cells[i].cell] = class
		} else {
			added = append(added, label.cell)
		}
	}
	if strays == nil {
		return
	}
	remedy := func(s *Settings) {
		relabelling(to)(s)
		s.Classes = append(s.Classes, vocab.Sort(added)...)
	}
	if len(strays) > maxOffered {
		remedy = nil
	}
	fault := "is not among " + vocab.Abbreviate(s.Classes.Names) + ", which come from data.classes"
	if s.ForModel {
		fault = "is not among the model's classes " + vocab.Abbreviate(s.Classes.Names)
	}
	advice := fmt.Sprintf("data.relabel can say which class each of %s counts as",
		vocab.Abbreviate(vocab.Sort(cellsOf(strays))))
	s.blameCells(s.Label, total(strays), remedy, fault, advice)
}

// nearestClass returns the class that is nearest to a number, or that a text misspells. Otherwise it returns "".
func nearestClass(label string, classes []string) (nearest string) {
	n, ok := parseNumber(label)
	if !ok {
		const lettersPerTypo = 4
		class, typos := suggest.Nearest(label, classes)
		if typos > min(2, len(label)/lettersPerTypo) {
			return ""
		}
		return class
	}
	least := math.Inf(1)
	for _, class := range classes {
		if m, ok := parseNumber(class); ok && math.Abs(m.value()-n.value()) < least {
			nearest = class
			least = math.Abs(m.value() - n.value())
		}
	}
	return nearest
}

func (s *survey) judgeFoundLabels() {
	labels := merged(s.labels())
	usual, variants := findVariants(s.Classes.Names, labels)
	fractions := slices.DeleteFunc(slices.Clone(labels), func(label sighting) bool { return !isFraction(label) })
	isNumeric := s.label.numbers > s.label.text.count
	isFirst := s.columns.isFirst
	switch {
	case len(fractions) > 0 && (!isNumeric || areWhole(labels)) && len(usual) <= maxOffered:
		s.blameCells(s.Label, total(fractions), func(s *Settings) { s.Classes = usual },
			"is not written as a whole number or as text", "if such labels are classes, list them in data.classes")
	case len(fractions) > 0:
		s.offerRegression(fractions[0].line, fmt.Sprintf("has labels such as %.40q", fractions[0].cell))
	case isNumeric && (len(labels) > limits.Classes || isFirst && (isMeasurement(labels) || allDifferent(labels))):
		s.offerRegression(0, fmt.Sprintf("has %d different numbers in %d rows", len(labels), total(labels).count))
	case isFirst && allDifferent(labels):
		s.add(0, nil, "every row has its own label in the column %.40q; set data.label to the column of classes", s.Label)
	case len(usual) > limits.Classes:
		s.add(0, nil, "the column %.40q has more different labels than the limit of %d; "+
			"set data.label to the column of classes", s.Label, limits.Classes)
	case variants != nil:
		s.blameVariant(s.Label, variants[0], relabelling(s.respell(variants)),
			"merge them with data.relabel, or list both in data.classes to keep them apart")
	}
}

// respell returns the entries of data.relabel that turn variants into their usual spellings.
func (s *survey) respell(variants []variant) map[string]string {
	usual := map[string]string{}
	for _, v := range variants {
		usual[v.cell] = v.usual
	}
	to := map[string]string{}
	for i, label := range s.labels() {
		if spelling, isVariant := usual[vocab.Plain(label.cell)]; isVariant {
			to[s.label.values.cells[i].cell] = spelling
		}
	}
	return to
}

func (s *survey) offerRegression(line int, evidence string) {
	column := fmt.Sprintf("the column of labels, %.40q,", s.Label)
	if s.columns.guessedLabel {
		column = fmt.Sprintf("the last column, %.40q, is taken for the label, but it", s.Label)
	}
	other := "set data.label to the column of classes"
	if names := s.candidates(); names != nil && s.columns.isFirst {
		other += ", such as one of " + vocab.Abbreviate(names)
	}
	s.add(line, func(s *Settings) { s.Regression = true },
		`%s %s, as a measurement does; to predict that number set data.task = "regression", or else %s, `+
			"or list these labels in data.classes", column, evidence, other)
}

// areWhole reports whether labels are a few whole numbers, however they are written. NumPy writes 1 as 1.000e+00.
func areWhole(labels []sighting) bool {
	return len(labels) <= fewValues && !mostlyDifferent(labels) && !slices.ContainsFunc(labels, func(label sighting) bool {
		n, ok := parseNumber(label.cell)
		return !ok || n.value() != math.Trunc(n.value()) || (n.point != n.comma && !math.IsNaN(n.point+n.comma))
	})
}
