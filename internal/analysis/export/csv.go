package export

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/text/sheet"
)

// cell writes a value. A nil pointer is an empty cell, and a list has spaces between its entries.
func cell(value any) string {
	v := reflect.Indirect(reflect.ValueOf(value))
	switch v.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.String:
		return sheet.Cell(v.String())
	case reflect.Float64:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case reflect.Slice:
		return sheet.Cell(strings.Trim(fmt.Sprint(v), "[]"))
	default:
		return fmt.Sprint(v)
	}
}

// addRow writes a row, with a cell for each column.
type addRow func(cells ...any)

// table is one run's part of a CSV file.
type table struct {
	columns []string
	fill    func(addRow) error // nil if it has no rows
}

// tables writes each file, with the rows of all runs.
func (e *exporter) tables(from source) error {
	for _, file := range []struct {
		name string
		of   func(*run) (table, error)
	}{
		{"metrics.csv", (*run).metrics}, {"confusion.csv", (*run).confusion}, {"events.csv", (*run).events},
		{"queries.csv", (*run).queries}, {"nodes.csv", (*run).nodes}, {"settings.csv", (*run).settings},
	} {
		parts := make([]table, len(from.runs))
		for i, r := range from.runs {
			part, err := file.of(r)
			if err != nil {
				return err
			}
			parts[i] = r.withSite(part)
			if from.isSweep {
				parts[i] = r.withCell(parts[i], from.keys)
			}
		}
		if err := e.file(file.name, func(w io.Writer) error { return join(w, parts) }); err != nil {
			return err
		}
	}
	return nil
}

// withSite ends a table by node with the node's site, under a roster.
func (r *run) withSite(t table) table {
	if t.fill == nil || t.columns[0] != "node" || len(r.sites) == 0 {
		return t
	}
	fill := func(add addRow) error {
		return t.fill(func(cells ...any) { add(append(cells, r.sites.SiteOf(cell(cells[0])))...) })
	}
	return table{append(slices.Clone(t.columns), "site"), fill}
}

// withCell starts a table with the run's place in its sweep. The prefix keeps a key such as rounds from being a column
// twice.
func (r *run) withCell(t table, keys []string) table {
	if t.fill == nil {
		return t
	}
	columns := []string{"run", "setting", "seed", "trial"}
	place := []any{r.name, r.cell.Setting, r.seed, r.cell.Trial}
	for i, key := range keys {
		columns = append(columns, "config."+key)
		place = append(place, r.cell.Values[i])
	}
	fill := func(add addRow) error {
		return t.fill(func(cells ...any) { add(slices.Concat(place, cells)...) })
	}
	return table{append(columns, t.columns...), fill}
}

// join writes tables as one, which has the columns of them all. It returns errEmpty if there is no row.
func join(w io.Writer, parts []table) error {
	var columns []string
	for _, part := range parts {
		for _, name := range part.columns {
			if !slices.Contains(columns, name) {
				columns = append(columns, name)
			}
		}
	}
	out := csv.NewWriter(w)
	defer out.Flush()
	_ = out.Write(columns) // w keeps the first error
	result := errEmpty
	for _, part := range parts {
		if part.fill == nil {
			continue
		}
		var places []int
		for _, name := range part.columns {
			places = append(places, slices.Index(columns, name))
		}
		record := make([]string, len(columns))
		err := part.fill(func(cells ...any) {
			for i, value := range cells {
				record[places[i]] = cell(value)
			}
			_ = out.Write(record)
			result = nil
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return result
}

// logTable makes a table from one log of every node.
func logTable[T any](r *run, log string, columns []string, rows func(add addRow, node string, record T)) (table, error) {
	fill := func(add addRow) error {
		for _, node := range r.folders() {
			if err := eachRecord(r, node, log, func(record T) { rows(add, node, record) }); err != nil {
				return err
			}
		}
		return nil
	}
	return table{columns, fill}, nil
}
