package report

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/sharedlog"
)

const (
	sharedRows    = 48
	sharedColumns = 64
	// maxSharedIndices bounds the time spent decoding.
	maxSharedIndices = 100_000_000
)

// sharedIndices maps what the first node with a log shared.
func (r *run) sharedIndices() *figure {
	ids := evenly(r.ids, maxNodes)
	first := slices.IndexFunc(ids, func(id int) bool { return fileSize(r.path(id, runlog.SharedFile)) > 0 })
	if first < 0 {
		return nil
	}
	id := ids[first]
	log, err := sharedlog.Open(r.path(id, runlog.SharedFile))
	if err != nil {
		r.note("The shared indices are left out: %v.", err)
		return nil
	}
	defer func() { _ = log.Close() }()
	caption := fmt.Sprintf("How often node %d sent each of its %d indices, in blocks. White is never.", id, log.Length)
	t := newTally(log.Length)
	read := 0
	for {
		round, indices, err := log.Next()
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.note("The shared indices end early: %v.", err)
			}
			break
		}
		read += len(indices)
		if read > maxSharedIndices {
			caption += fmt.Sprintf(" Only the first %d rounds were read.", t.last)
			break
		}
		t.add(round, indices)
	}
	h := heatmap{
		x: "Round", unit: "% sent", cells: t.shares(),
		xTicks: spanTicks(t.last, float64(t.perColumn)), yTicks: partTicks(log.Header, len(t.sent)),
	}
	return h.figure("shared", "Shared indices", caption)
}

// tally counts shared indices in a grid of fixed size. When the rounds outgrow it, columns merge in pairs.
type tally struct {
	length, perColumn, last int
	sent                    [][]float64
	rounds                  []float64 // in each column
}

func newTally(length int) *tally {
	return &tally{
		length: length, perColumn: 1,
		sent: grid(min(length, sharedRows), sharedColumns), rounds: make([]float64, sharedColumns),
	}
}

// start returns a row's first index.
func (t *tally) start(row int) int32 { return int32(int64(row) * int64(t.length) / int64(len(t.sent))) }

// add counts the indices of a round, which are in rising order.
func (t *tally) add(round int, indices []int32) {
	for (round-1)/t.perColumn >= sharedColumns {
		t.perColumn *= 2
		for _, row := range append([][]float64{t.rounds}, t.sent...) {
			for i := range sharedColumns / 2 {
				row[i] = floats.Sum(row[2*i : 2*i+2])
			}
			clear(row[sharedColumns/2:])
		}
	}
	column := max(0, round-1) / t.perColumn
	t.last = max(t.last, round)
	t.rounds[column]++
	for row := range t.sent {
		count, _ := slices.BinarySearch(indices, t.start(row+1))
		t.sent[row][column] += float64(count)
		indices = indices[count:]
	}
}

// shares returns the percentage of each block that was sent.
func (t *tally) shares() [][]float64 {
	cells := grid(len(t.sent), (t.last+t.perColumn-1)/t.perColumn)
	for row := range cells {
		for column := range cells[row] {
			chances := t.rounds[column] * float64(t.start(row+1)-t.start(row))
			cells[row][column] = 100 * t.sent[row][column] / max(1, chances)
		}
	}
	return cells
}

// partTicks names the tensors or bands at their start, where they are large enough to have room.
func partTicks(h sharedlog.Header, rows int) (ticks []plot.Tick) {
	offset := 0
	for _, part := range h.Parts {
		if part.Size()*20 >= h.Length {
			row := float64(rows) * float64(offset) / float64(h.Length)
			ticks = append(ticks, plot.Tick{Value: row, Label: shorten(part.Name, 16)})
		}
		offset += part.Size()
	}
	if ticks == nil {
		return spanTicks(h.Length, float64(h.Length)/float64(rows))
	}
	return ticks
}
