package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// cutCounts takes off the first line of scikit-learn's own tables, such as "150,4,setosa,versicolor,virginica":
// the numbers of rows and of features, and the names of the classes. It returns a note if there was one.
func (d *dialect) cutCounts() (note string) {
	top := d.sample[0]
	if top.used < 4 || len(d.sample) == 1 || !isWhole(top.cells[0]) || top.cells[1] != strconv.Itoa(d.width-1) {
		return ""
	}
	classes := top.cells[2:top.used]
	if slices.ContainsFunc(classes, isNumber) {
		return ""
	}
	isClass := func(cell string) bool {
		class, err := strconv.Atoi(cell)
		return err == nil && class >= 0 && class < len(classes)
	}
	below := d.sample[1:]
	if 2*countInColumn(below, d.width-1, isClass) <= len(below) {
		return ""
	}
	d.sample = below
	return fmt.Sprintf("line %d is not a row: as in scikit-learn's files, it has counts, and the names of the classes 0 to %d, %.200s",
		top.line, len(classes)-1, strings.Join(classes, ", "))
}

// mendShortHeader gives R's header, which has no cell above the row names, an empty one.
// It would otherwise be the last line of a title.
func (d *dialect) mendShortHeader(expected []string) {
	first := d.countTitles()
	if first == 0 || d.width < 3 { // one word above two columns is likelier a title
		return
	}
	short := &d.sample[first-1]
	table := d.sample[first:]
	if short.used != d.width-1 || countFilled(short.cells) != short.used || !hasRowNames(table) {
		return
	}
	header := slices.Concat([]string{""}, short.cells[:short.used])
	if isHeader(header, table, expected) && !isHeader(table[0].cells, table[1:], expected) {
		short.cells = header
		short.used++
	}
}

// hasRowNames reports whether the first column could be R's row names: words or whole numbers that all differ.
func hasRowNames(table []sniffedRow) bool {
	seen := map[string]bool{}
	for _, row := range table {
		name := row.cells[0]
		if name == "" || seen[name] || (isNumber(name) && !isWhole(name)) {
			return false
		}
		seen[name] = true
	}
	return true
}

func isWhole(cell string) bool {
	_, err := strconv.ParseUint(cell, 10, 64)
	return err == nil
}
