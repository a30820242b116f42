package runlog

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/internal/text/textfile"
)

func readJSON(path string, v any, format *int) error {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, v)
	}
	if *format > Format {
		err = newer(*format, Format)
	}
	if err != nil {
		return textfile.Blame(path, err)
	}
	return nil
}

func newer(found, known int) error {
	return fmt.Errorf("the file has format %d, and this Starling reads up to %d; use a newer one", found, known)
}

// ReadSummary reads a run's summary.json.
func ReadSummary(run string) (*Summary, error) {
	s := new(Summary)
	if err := readJSON(filepath.Join(run, SummaryFile), s, &s.Format); err != nil {
		return nil, err
	}
	return s, nil
}

// NodeIDs lists the numbered nodes that have a folder in a run.
func NodeIDs(run string) ([]int, error) {
	entries, err := os.ReadDir(filepath.Join(run, "nodes"))
	if err != nil {
		return nil, fmt.Errorf("%s is not a run folder: %w", run, textfile.Blame("nodes", err))
	}
	var ids []int
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil && id >= 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

// EachLine calls visit with every record of a JSON-lines log. A log that does not exist yet
// is empty, and a torn last record is ignored.
func EachLine[T any](path string, visit func(T)) error {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return textfile.Blame(path, err)
	}
	defer f.Close()
	r := bufio.NewReader(f)
	for number := 1; ; number++ {
		line, err := r.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var record T
		if err == nil {
			err = json.Unmarshal(line, &record)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
		visit(record)
	}
}
