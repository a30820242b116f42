package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Problem is one thing that is wrong with a table.
type Problem struct {
	// Text says where, what, and what to do.
	Text string
	// Remedy changes the settings so that the problem is gone. It is nil if the user must correct something.
	Remedy func(*Settings)
}

// Refusal is the error that lists a table's problems.
type Refusal []Problem

// maxProblems is how many a refusal spells out.
const maxProblems = 20

func (r Refusal) Error() string {
	if len(r) == 1 {
		return r[0].Text
	}
	// Those without a remedy come first, as the user has to read them.
	var open, settled []string
	for _, p := range r {
		if p.Remedy == nil {
			open = append(open, p.Text)
		} else {
			settled = append(settled, p.Text)
		}
	}
	texts := slices.Concat(open, settled)
	if len(texts) > maxProblems {
		texts = append(texts[:maxProblems], fmt.Sprintf("and %d more", len(r)-maxProblems))
	}
	return fmt.Sprintf("the data has %d problems:\n  %s", len(r), strings.Join(texts, "\n  "))
}

// Ignoring is the remedy that leaves columns out.
func Ignoring(columns ...string) func(*Settings) {
	return func(s *Settings) { s.Ignore = append(s.Ignore, columns...) }
}

// HowToIgnore words the remedy for a column that cannot be learnt from.
func HowToIgnore(name string) string {
	return fmt.Sprintf("leave it out with data.ignore = [%.80q]", name)
}

// maxOffered is the most categories or labels that a remedy lists. Nobody would check more.
const maxOffered = 100

// listing is the remedy that makes categories of a column: the given ones, or else those that are found.
// Where an entry of data.categorical cannot say that, it leaves the column out.
func listing(column string, categories []string) func(*Settings) {
	hasBar := func(category string) bool { return strings.Contains(category, "|") }
	if strings.Contains(column, "=") || slices.ContainsFunc(categories, hasBar) || len(categories) > maxOffered {
		return Ignoring(column)
	}
	entry := column
	if categories != nil {
		entry += "=" + strings.Join(categories, "|")
	}
	return func(s *Settings) { s.Categorical = append(s.Categorical, entry) }
}

// relabelling is the remedy that adds entries to data.relabel.
func relabelling(to map[string]string) func(*Settings) {
	return func(s *Settings) {
		if s.Relabel == nil {
			s.Relabel = map[string]string{}
		}
		maps.Copy(s.Relabel, to)
	}
}

func labelling(column string) func(*Settings) { return func(s *Settings) { s.Label = column } }

func fillingGaps(s *Settings) { s.Missing = "mean" }

// findings collects the problems of one file.
type findings struct {
	path     string
	problems Refusal
}

// add records a problem of a line, or with line 0, of the whole file. remedy may be nil.
func (f *findings) add(line int, remedy func(*Settings), format string, args ...any) {
	place := f.path
	if line > 0 {
		place = fmt.Sprintf("%s:%d", f.path, line)
	}
	f.problems = append(f.problems, Problem{place + ": " + fmt.Sprintf(format, args...), remedy})
}
