// Package export writes the results of a run as tables, or as decentralizepy would have.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Options says what to export, and where to.
type Options struct {
	Run, Out string
	// Format is csv or decentralizepy.
	Format string
	// Indices adds decentralizepy's shared_params folders, with a file for each node and round.
	Indices bool
}

// WriteError is a failure to write the output, as opposed to one to read the run.
type WriteError struct{ error }

// Unwrap returns the cause.
func (e WriteError) Unwrap() error { return e.error }

// exporter is one export under way. It remembers what it has written, so that a failure can take it away.
type exporter struct {
	Options
	ctx     context.Context
	ids     []int
	sites   runlog.Members // empty without a roster
	written []string
}

// Write exports a run, which may be in progress, into a folder that is new or empty, and
// lists the files. If it fails, it takes them away again.
func Write(ctx context.Context, o Options) ([]string, error) {
	e := &exporter{Options: o, ctx: ctx}
	var write func() error
	switch o.Format {
	case "csv":
		write = e.tables
	case "decentralizepy":
		write = e.decentralizepy
	default:
		return nil, suggest.Unknown("format", o.Format, []string{"csv", "decentralizepy"})
	}
	if o.Indices && o.Format == "csv" {
		return nil, errors.New("--indices belongs to --format decentralizepy; for a table of them, see `starling shared`")
	}
	var err error
	e.ids, err = runlog.NodeIDs(o.Run)
	if err != nil {
		return nil, err
	}
	if e.sites, err = (&runlog.Folder{Dir: o.Run}).Roster(); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(o.Out)
	if len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty, and nothing is overwritten; choose another --out", o.Out)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, textfile.Blame(o.Out, err)
	}
	err = write()
	if err == nil && len(e.written) == 0 {
		err = fmt.Errorf("%s holds no results yet", o.Run)
	}
	if err != nil {
		e.undo()
		return nil, err
	}
	return e.written, nil
}

// undo removes the files that were written, and the folders below Out that this leaves empty.
func (e *exporter) undo() {
	for _, name := range e.written {
		for ; name != "."; name = filepath.Dir(name) {
			_ = os.Remove(filepath.Join(e.Out, name))
		}
	}
}

// own returns the top-level files of the first site that has any here, since each site has a folder of its own.
func (e *exporter) own() *runlog.Folder {
	top := &runlog.Folder{Dir: e.Run}
	for machine := range e.sites {
		if top.Of(machine).Has(runlog.ConfigFile) {
			return top.Of(machine)
		}
	}
	return top
}

// folders names the run's node folders, the numbered ones first.
func (e *exporter) folders() []string {
	var names []string
	for _, id := range e.ids {
		names = append(names, strconv.Itoa(id))
	}
	return append(names, runlog.Coordinator, runlog.Client)
}

// errEmpty is how a fill function says that the file is not wanted.
var errEmpty = errors.New("nothing to write")

// file writes a file below Out. Fill need not check its writes, and returns the errors of reading.
func (e *exporter) file(name string, fill func(io.Writer) error) error {
	if err := context.Cause(e.ctx); err != nil {
		return err
	}
	path := filepath.Join(e.Out, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return textfile.Blame(filepath.Dir(path), err)
	}
	var reading error
	err := atomicfile.Write(path, func(w io.Writer) error {
		reading = fill(w)
		return reading
	})
	if errors.Is(reading, errEmpty) {
		return nil
	}
	e.written = append(e.written, name) // also after a failure, so that undo removes its folders
	if reading == nil && err != nil {
		return WriteError{err}
	}
	return reading
}

// eachRecord calls visit with each line of a node's log, unless the export has been stopped.
func eachRecord[T any](e *exporter, node any, log string, visit func(T)) error {
	if err := context.Cause(e.ctx); err != nil {
		return err
	}
	return runlog.EachLine(filepath.Join(runlog.NodeDir(e.Run, node), log), visit)
}
