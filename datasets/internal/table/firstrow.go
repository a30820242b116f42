package table

import "strings"

// firstRow watches a file that seems to have no header, for signs that its first row is one after all.
// A header such as "country,region,2019,2020" has numbers, and no word above a column of numbers.
type firstRow struct {
	first, second []string     // only their words; other cells are ""
	recurs        bool         // a word of the first row is found again in its column
	repeats       map[int]bool // the columns in which that of the second row is
}

func (w *firstRow) add(cells []string) {
	switch {
	case w.first == nil:
		w.first = wordsOf(cells)
		w.repeats = map[int]bool{}
	case !w.recurs:
		for column, word := range w.first {
			if word == "" {
				continue
			}
			w.recurs = w.recurs || cells[column] == word
			if w.second != nil && w.second[column] != "" && cells[column] == w.second[column] {
				w.repeats[column] = true
			}
		}
		if w.second == nil {
			w.second = wordsOf(cells)
		}
	}
}

func wordsOf(cells []string) []string {
	words := make([]string, len(cells))
	for i, cell := range cells {
		if !isNumber(cell) && !isMissingNumber(cell) {
			words[i] = strings.Clone(cell)
		}
	}
	return words
}

// heading returns the first row's word in a column, if it seems to name the column: the word below it recurs,
// and no word of the first row does. Otherwise it returns "".
func (w *firstRow) heading(column int) string {
	if w.recurs || !w.repeats[column] {
		return ""
	}
	return w.first[column]
}
