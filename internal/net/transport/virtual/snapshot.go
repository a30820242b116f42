package virtual

import (
	"container/heap"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/fields"
)

// snapshotFormat is the version of what Save writes: the snapshot as JSON, and then each of its frames once.
const snapshotFormat = 1

// Snapshot is what a resume needs besides the nodes' checkpoints, for the run to go on exactly as it would have.
//
// Aligned nodes all save one round, which is the key. Their checkpoints take no account of frames for later
// rounds, so any that came early are delivered again. Unaligned nodes' checkpoints hold all that they have read.
type Snapshot struct {
	Format int     `json:"format"`
	Key    int     `json:"key"`
	Marks  []*mark `json:"marks"` // by node
	// Crossing has the frames that were sent before their sender saved, and not read before their receiver did.
	Crossing []crossing `json:"crossing"`
	// Read has, by unaligned receiver and then sender, the last frame that crossed the other way. It will be sent again.
	Read map[int]map[int]int `json:"read,omitempty"`

	frames  []*wire.Frame
	places  map[*wire.Frame]int // in frames
	lacking int                 // the marks that are nil
}

// mark is a node's link at its checkpoint.
type mark struct {
	Round int     `json:"round"`
	At    instant `json:"at"`
	Sent  int     `json:"sent"`
	transport.Backlog
}

type crossing struct {
	event
	Frame int `json:"frame"` // its place among the snapshot's
}

// Round returns the round of a node's checkpoint.
func (s *Snapshot) Round(id int) int { return s.Marks[id].Round }

func (s *Snapshot) join(id int, m *mark) {
	if s.Marks[id] == nil {
		s.Marks[id] = m
		s.lacking--
	}
}

func (s *Snapshot) sentBefore(e event) bool {
	sender := s.Marks[e.From]
	return sender == nil || e.Number <= sender.Sent
}

func (s *Snapshot) add(e event) {
	place, known := s.places[e.frame]
	if !known {
		if s.places == nil {
			s.places = map[*wire.Frame]int{}
		}
		place = len(s.frames)
		s.places[e.frame] = place
		s.frames = append(s.frames, e.frame.Hold())
	}
	s.Crossing = append(s.Crossing, crossing{e, place})
}

func (s *Snapshot) noteRead(to, from, number int) {
	if s.Read[to] == nil {
		s.Read[to] = map[int]int{}
	}
	s.Read[to][from] = max(s.Read[to][from], number)
}

func (s *Snapshot) release() {
	for _, f := range s.frames {
		f.Release()
	}
	s.Crossing = nil
	s.frames = nil
	s.places = nil
}

// Save implements runlog.State.
func (s *Snapshot) Save(w io.Writer) error {
	s.Format = snapshotFormat
	if err := fields.WriteJSON(w, s); err != nil {
		return err
	}
	for _, f := range s.frames {
		if err := wire.Write(w, f); err != nil {
			return err
		}
	}
	return nil
}

// Restore implements runlog.State.
func (s *Snapshot) Restore(r io.Reader) error {
	*s = Snapshot{}
	if err := fields.ReadJSON(r, s); err != nil {
		return err
	}
	if s.Format > snapshotFormat {
		return fmt.Errorf("its clock is of format %d, and this version reads up to %d; upgrade Starling",
			s.Format, snapshotFormat)
	}
	count := 0
	for _, c := range s.Crossing {
		count = max(count, c.Frame+1)
	}
	var decoder wire.Decoder
	for range count {
		f, err := decoder.Read(r, math.MaxInt32, func(wire.Header, int) *wire.Frame { return nil })
		if err != nil {
			return err
		}
		s.frames = append(s.frames, f)
	}
	return nil
}

// Resume takes a world that no node has started in to a snapshot.
func (w *World) Resume(s *Snapshot) error {
	if len(s.Marks) != len(w.links) || slices.Contains(s.Marks, nil) {
		return errors.New("the clock's checkpoint is of another number of nodes")
	}
	for id, l := range w.links {
		l.start = s.Marks[id].At
		l.sent = s.Marks[id].Sent
		l.line.Backlog = s.Marks[id].Backlog
		l.replayed = s.Read[id]
	}
	for i, c := range s.Crossing {
		c.frame = s.frames[c.Frame].Hold()
		if c.Number <= 0 { // it was handed back unread, and comes before all others, in the order it was read in
			c.At = instant{Step: i - len(s.Crossing)}
			c.Number = i - len(s.Crossing)
		}
		heap.Push(&w.queue, c.event)
	}
	s.release()
	w.latest = s
	return nil
}

// ResumeLoosely is for nodes that have checkpoints and no snapshot. They start at the given times, with nothing on its
// way. Later snapshots of unaligned nodes get keys after the given one.
func (w *World) ResumeLoosely(key int, times []time.Duration) {
	w.latest = &Snapshot{Key: key}
	for id, l := range w.links {
		l.start = instant{Time: times[id]}
		w.latest.Marks = append(w.latest.Marks, &mark{})
	}
}
