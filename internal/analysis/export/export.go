// Package export writes the results of a run or a sweep as tables, or as decentralizepy would have.
package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Options says what to export, and where to.
type Options struct {
	// Run is the folder of a run, of a sweep, or of some of a sweep's cells.
	Run, Out string
	// Format is csv or decentralizepy.
	Format string
	// Indices adds decentralizepy's shared_params folders, with a file for each node and round.
	Indices bool
	// Note, unless it is nil, is told what the user should know about the files once they are all written.
	Note func(text string)
}

// WriteError is a failure to write the output, as opposed to one to read the run.
type WriteError struct{ error }

// Unwrap returns the cause.
func (e WriteError) Unwrap() error { return e.error }

// exporter is one export under way. It remembers what it has written, so that a failure can take it away.
type exporter struct {
	Options
	ctx     context.Context
	written []string
	notes   []note
}

// note is something that the user should know about some of the runs.
type note struct {
	text string
	runs []string
}

// Write exports a run or a sweep, which may be in progress, into a folder that is new or empty, and
// lists the files. If it fails, it takes them away again.
func Write(ctx context.Context, o Options) ([]string, error) {
	e := &exporter{Options: o, ctx: ctx}
	var write func(source) error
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
	from, err := e.open()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(o.Out)
	if len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty, and nothing is overwritten; choose another --out", o.Out)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, textfile.Blame(o.Out, err)
	}
	err = write(from)
	if err == nil && len(e.written) == 0 {
		err = fmt.Errorf("%s holds no results yet", o.Run)
	}
	if err != nil {
		e.undo()
		return nil, err
	}
	e.tell(from)
	return e.written, nil
}

// note keeps a remark about a run. Many runs of a sweep may share one.
func (e *exporter) note(run, text string) {
	i := slices.IndexFunc(e.notes, func(n note) bool { return n.text == text })
	if i < 0 {
		e.notes = append(e.notes, note{text, []string{run}})
	} else if !slices.Contains(e.notes[i].runs, run) {
		e.notes[i].runs = append(e.notes[i].runs, run)
	}
}

func (e *exporter) tell(from source) {
	for _, n := range e.notes {
		switch {
		case e.Note == nil:
		case !from.isSweep:
			e.Note(n.text)
		case len(n.runs) == 1:
			e.Note(fmt.Sprintf("%s: %s", n.runs[0], n.text))
		default:
			e.Note(fmt.Sprintf("%d runs, such as %s: %s", len(n.runs), n.runs[0], n.text))
		}
	}
}

// undo removes the files that were written, and the folders below Out that this leaves empty.
func (e *exporter) undo() {
	for _, name := range e.written {
		for ; name != "."; name = filepath.Dir(name) {
			_ = os.Remove(filepath.Join(e.Out, name))
		}
	}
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
