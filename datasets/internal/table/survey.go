package table

import (
	"errors"
	"io"

	"github.com/starling-learn/starling/datasets/internal/limits"
)

// maxRowFaults is how many rows that cannot be split into cells a survey names before it stops.
const maxRowFaults = 5

// survey reads a file that the parser could not, to find its columns of text and all that is wrong with it.
// It keeps a profile of each column and no rows.
type survey struct {
	*Reader
	findings
	rows    *rows
	columns layout

	fields   []profile // one for each of the Reader's Fields
	label    profile
	userGaps sighting
	top      firstRow
	kept     int // rows
	dropped  int
	stored   int // bytes in the tallies, since the memory was last checked

	// text lists the columns that should be read as categories, and were not.
	text []int
}

// survey reads a file to its end, and judges it. The Reader is of no use afterwards.
func (r *Reader) survey(file *rows, path string, text map[int]bool) (*survey, error) {
	s := &survey{Reader: r, rows: file, findings: findings{path: path}}
	s.columns = r.locate(file, text, &s.findings)
	if s.columns.label == absent && !r.Unlabelled {
		return s, nil // any column may be meant for the label, so none can be blamed
	}
	s.fields = make([]profile, len(r.Fields))
	if err := s.readRows(); err != nil {
		return nil, err
	}
	if s.kept+s.dropped > 0 {
		s.judge()
	}
	return s, nil
}

func (s *survey) readRows() error {
	faults := 0
	lastFault := 0 // its line
	for faults < maxRowFaults && s.kept+s.dropped <= limits.Samples {
		cells, err := s.rows.next()
		fault, inLine := errors.AsType[lineError](err)
		switch {
		case errors.Is(err, io.EOF), inLine && fault.line == lastFault: // a source may be unable to go on
			return nil
		case inLine:
			s.add(fault.line, nil, "%v", fault.err)
			lastFault = fault.line
			faults++
		case err != nil:
			return err
		default:
			s.addRow(cells)
		}
		const checkEvery = 16 << 20
		if s.stored > checkEvery {
			s.stored = 0
			if err := limits.Allow(checkEvery); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) addRow(cells []string) {
	line := s.rows.line()
	if !s.rows.hasHeader && s.columns.isFirst {
		s.top.add(cells)
	}
	if !s.keeps(cells, line) {
		s.dropped++
		s.glanceAt(cells)
		return
	}
	s.kept++
	for i, column := range s.columns.fields {
		if column == absent {
			continue
		}
		f, c, cell := s.Fields[i], &s.fields[i], cells[column]
		if isGap(f, cell) {
			c.gaps.add(cell, line)
			c.counter.broken = true
			continue
		}
		limit := fewValues // of numbers, it is enough to know that there are many
		if c.hasText || f.IsCategorical() {
			limit = maxCategories
		}
		s.addValue(c, cell, line, limit)
	}
	if column := s.columns.label; column != absent && !s.lacksLabel(cells[column]) {
		s.addValue(&s.label, cells[column], line, limits.Classes)
	}
}

func (s *survey) addValue(c *profile, cell string, line, limit int) {
	const entryBytes = 100 // about what a tally takes for a value, besides its text
	c.filled++
	c.addValue(cell, line, s.rows)
	if c.values.add(cell, line, limit) {
		s.stored += entryBytes + len(cell)
	}
}

// keeps reports whether a row would become a sample, once gaps are no longer refused.
func (s *survey) keeps(cells []string, line int) bool {
	if column := s.columns.label; column != absent && s.lacksLabel(cells[column]) {
		s.label.gaps.add(cells[column], line)
		// If a guessed label is mostly empty, another column is meant, and only the rows can tell which.
		return s.columns.guessedLabel && s.label.gaps.count > s.label.filled+minCheckedRows
	}
	if s.lacksUser(s.columns, cells) {
		s.userGaps.add("", line)
		return false
	}
	if s.Missing != "drop" {
		return true
	}
	for i, column := range s.columns.fields {
		if column == absent {
			continue
		}
		f, cell := s.Fields[i], cells[column]
		if isGap(f, cell) || (isMissingIn(f, cell) && !s.fields[i].hasText) {
			return false
		}
	}
	return true
}

// glanceAt takes from a dropped row only which columns have values, and of what kind.
func (s *survey) glanceAt(cells []string) {
	for i, column := range s.columns.fields {
		if column != absent && !isMissingIn(s.Fields[i], cells[column]) {
			c := &s.fields[i]
			c.filled++
			c.hasText = c.hasText || !isNumber(cells[column])
		}
	}
}

// judge turns the profiles into problems.
func (s *survey) judge() {
	if s.columns.isFirst && (s.mistookHeader() || s.mistookLabel()) {
		return // the other columns may be wrong only because of that
	}
	s.judgeRowOfWords()
	var numeric []namedProfile
	var gaps []namedSighting
	if s.columns.label != absent {
		s.judgeLabels()
		if s.Regression {
			numeric = append(numeric, namedProfile{s.Label, &s.label})
		}
	}
	for i, f := range s.Fields {
		if s.columns.fields[i] == absent {
			continue
		}
		c := &s.fields[i]
		switch s.judgeField(i) {
		case ofNumbers:
			numeric = append(numeric, namedProfile{f.Name, c})
			gaps = append(gaps, namedSighting{f.Name, c.gaps.plus(c.dashes)})
		case ofText:
			gaps = append(gaps, namedSighting{f.Name, c.gaps})
		case unusable:
		}
	}
	s.judgeDecimalMark(numeric)
	s.judgeGaps(gaps)
}

type namedProfile struct {
	column string
	*profile
}

type namedSighting struct {
	column string
	sighting
}
