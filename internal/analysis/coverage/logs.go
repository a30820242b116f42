// Package coverage analyses logs of shared indices: what was sent, how often, and what never was.
// It reads each log as a stream, so memory depends on the model's size and not on the rounds.
package coverage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/sharedlog"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// ErrNoLogs matches the error for a folder in which no node logged its indices.
var ErrNoLogs = errors.New("no shared indices were logged")

// stream is one node's log. Next returns a round, from 1, and its rising indices; at the end, io.EOF.
type stream interface {
	Next() (round int, indices []int32, err error)
	Close() error
}

// Logs is the logs in a folder, none of them open.
type Logs struct {
	sharedlog.Header
	open map[int]func() (stream, error)
}

// Find looks for logs in a run folder, or in a folder that decentralizepy wrote.
func Find(dir string) (*Logs, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, textfile.Blame(dir, err)
	}
	ids, err := runlog.NodeIDs(dir)
	if err != nil {
		return findSharedParams(dir)
	}
	l := &Logs{open: map[int]func() (stream, error){}}
	for _, id := range ids {
		path := filepath.Join(runlog.NodeDir(dir, id), runlog.SharedFile)
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) || (err == nil && info.Size() == 0) {
			continue
		}
		r, err := sharedlog.Open(path)
		if err != nil {
			return nil, err
		}
		_ = r.Close() // it was only read
		if len(l.open) > 0 && !reflect.DeepEqual(l.Header, r.Header) {
			return nil, fmt.Errorf("%s: the log is of another model or strategy than those before it", path)
		}
		l.Header = r.Header
		l.open[id] = func() (stream, error) { return sharedlog.Open(path) }
	}
	if len(l.open) == 0 {
		return nil, fmt.Errorf("%s: %w; "+
			"run with --set log.shared=true and a strategy that chooses indices, such as topk", dir, ErrNoLogs)
	}
	return l, nil
}

// IDs lists the nodes that have a log, in rising order.
func (l *Logs) IDs() []int { return slices.Sorted(maps.Keys(l.open)) }

// EachRound calls visit with a node's rounds, from 1, and their indices, which it must not keep.
func (l *Logs) EachRound(id int, visit func(round int, indices []int32) error) error {
	return l.each(id, func(_ stream, round int, indices []int32) error { return visit(round, indices) })
}

// EachScores calls visit with the selection scores that a node logged, which it must not keep.
func (l *Logs) EachScores(id int, visit func(round int, scores []float32, shared []int32) error) error {
	found := false
	err := l.each(id, func(s stream, round int, indices []int32) error {
		if r, ours := s.(*sharedlog.Reader); ours && r.ScoresRound == round {
			found = true
			return visit(round, r.Scores, indices)
		}
		return nil
	})
	if err == nil && !found {
		return fmt.Errorf("node %d logged no scores; "+
			"run with --set log.scores=true and a strategy that ranks indices, such as topk", id)
	}
	return err
}

// each reads a node's log to its end, and checks that its rounds rise.
func (l *Logs) each(id int, visit func(s stream, round int, indices []int32) error) error {
	if l.open[id] == nil {
		ids := l.IDs()
		return fmt.Errorf("node %d has no log: there are %d, from node %d to node %d",
			id, len(ids), ids[0], ids[len(ids)-1])
	}
	s, err := l.open[id]()
	if err != nil {
		return err
	}
	defer func() { _ = s.Close() }()
	previous := 0
	for {
		round, indices, err := s.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case round <= previous:
			return fmt.Errorf("the log of node %d is damaged: round %d follows round %d", id, round, previous)
		}
		if err := visit(s, round, indices); err != nil {
			return err
		}
		previous = round
	}
}

// split calls visit with the indices that fall in each part.
func (l *Logs) split(indices []int32, visit func(part int, indices []int32)) {
	end := 0
	for part, p := range l.Parts {
		end += p.Size()
		n, _ := slices.BinarySearch(indices, int32(end))
		visit(part, indices[:n])
		indices = indices[n:]
	}
}
