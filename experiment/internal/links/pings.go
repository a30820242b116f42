package links

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starling-learn/starling/internal/text/textfile"
)

const (
	maxPingBytes   = 4 << 20
	maxPingRegions = 500
	maxPing        = 86_400_000 // milliseconds
)

// pingMatrix is the round-trip times between regions, as a CSV file has them. The zero value stands for no file.
type pingMatrix struct {
	names []string // folded
	times map[[2]string]time.Duration
}

// readPings reads a matrix whose first row and first column name the regions.
func readPings(path string) (m pingMatrix, err error) {
	if path == "" {
		return m, nil
	}
	text, err := textfile.Read(path, maxPingBytes)
	if err != nil {
		return m, err
	}
	rows := csv.NewReader(strings.NewReader(text))
	rows.FieldsPerRecord = -1
	head, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if i := strings.IndexAny(head, ",;\t"); i >= 0 {
		rows.Comma = rune(head[i])
	}
	m.times = map[[2]string]time.Duration{}
	seen := map[string]bool{}
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return m, textfile.Blame(path, err)
		}
		for len(row) > 0 && fold(row[len(row)-1]) == "" {
			row = row[:len(row)-1]
		}
		switch {
		case len(row) == 0:
		case m.names == nil:
			err = m.readHead(row[1:])
		case seen[fold(row[0])]:
			err = fmt.Errorf("the region %.40q has a row already", row[0])
		default:
			seen[fold(row[0])] = true
			err = m.readRow(fold(row[0]), row[1:])
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return m, fmt.Errorf("%s:%d: %w", path, line, err)
		}
	}
	if len(m.times) == 0 {
		return m, fmt.Errorf("%s has no times; %s", path, pingLayout)
	}
	return m, nil
}

const pingLayout = "the first row names the regions after a corner cell, " +
	"and each other row has a region and its round-trip times in milliseconds"

func (m *pingMatrix) readHead(cells []string) error {
	if len(cells) == 0 || len(cells) > maxPingRegions {
		return fmt.Errorf("there are %d regions, and there must be 1 to %d; %s", len(cells), maxPingRegions, pingLayout)
	}
	for _, cell := range cells {
		name := fold(cell)
		if !namesRegion(name) || slices.Contains(m.names, name) {
			return fmt.Errorf("%.40q is not the name of a new region; %s", cell, pingLayout)
		}
		m.names = append(m.names, name)
	}
	return nil
}

func (m *pingMatrix) readRow(from string, cells []string) error {
	switch {
	case !slices.Contains(m.names, from):
		return fmt.Errorf("the region %.40q has no column; %s", from, pingLayout)
	case len(cells) > len(m.names):
		return fmt.Errorf("there are %d times for %d regions", len(cells), len(m.names))
	}
	for i, cell := range cells {
		number := strings.TrimSpace(strings.TrimSuffix(fold(cell), "ms"))
		if number == "" || number == "-" {
			continue
		}
		ms, err := strconv.ParseFloat(number, 64)
		if inRange := ms >= 0 && ms <= maxPing; err != nil || !inRange {
			return fmt.Errorf("the time from %.40q to %.40q must be milliseconds, such as 82.5, and at most a day, not %.40q",
				from, m.names[i], cell)
		}
		m.times[[2]string{from, m.names[i]}] = time.Duration(ms * float64(time.Millisecond))
	}
	return nil
}

// addPings makes rules that every entry between regions outranks. A time that is missing is that of the way back.
func (t *Table) addPings(m pingMatrix) {
	if m.names == nil {
		return
	}
	for i, from := range t.regions {
		for j, to := range t.regions {
			there, known := m.times[[2]string{from, to}]
			if !known {
				there, known = m.times[[2]string{to, from}]
			}
			if known {
				t.put(end{aRegion, i}, end{aRegion, j}, rule{latency: new(there / 2)})
			}
		}
	}
}
