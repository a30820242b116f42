package virtual

import (
	"maps"
	"slices"

	"github.com/starling-learn/starling/internal/net/transport"
)

// cuts is what a world knows of the snapshots that are being taken.
//
// Stopping all nodes for a checkpoint would change their timing, and so the result. Instead each saves at a boundary
// between its own rounds, and the world notes the frames that cross the line through those points, as in the
// algorithm of Chandy and Lamport. A resumed node starts at its own instant, and all that follows happens again.
type cuts struct {
	open    map[int]*Snapshot // by key
	latest  *Snapshot         // the last that was completed or resumed from; it holds no frames
	halting bool
}

// Saved reports that the node has taken its checkpoint of a round. Frames that it has read, and that
// the checkpoint takes no account of, are passed as unread: a resumed node gets them again.
// The node that completes a snapshot stores it.
func (l *Link) Saved(round int, unread ...transport.Event) error {
	w := l.world
	w.mu.Lock()
	defer w.mu.Unlock()
	key := round
	if w.Unaligned {
		key = w.nextKey()
	}
	s := w.cut(key)
	s.join(l.id, l.mark(round))
	for _, e := range unread {
		s.add(event{At: w.now, From: e.From, To: l.id, frame: e.Frame})
	}
	return w.keepIfComplete(s)
}

// Invited reports, for unaligned nodes, whether a snapshot is being taken, and whether it still lacks this node.
func (l *Link) Invited() (open, lacking bool) {
	w := l.world
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.open[w.nextKey()]
	return s != nil, s != nil && s.Marks[l.id] == nil
}

// Halt ends the world for unaligned nodes, once they have completed a snapshot. Until then they must go on:
// one that has yet to save would otherwise miss the frames of those that have.
func (l *Link) Halt() {
	w := l.world
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.halting {
		w.halting = true
		w.cut(w.nextKey())
	}
}

// Finish reports that an unaligned node has saved its last round. That checkpoint is part of all later snapshots.
func (l *Link) Finish(round int) error {
	w := l.world
	w.mu.Lock()
	defer w.mu.Unlock()
	l.final = l.mark(round)
	if !slices.ContainsFunc(w.links, func(other *Link) bool { return other.final == nil }) {
		delete(w.open, w.nextKey()) // the last snapshot is of the end
		return w.keepIfComplete(w.cut(w.nextKey()))
	}
	s := w.open[w.nextKey()]
	if s == nil {
		return nil
	}
	s.join(l.id, l.final)
	return w.keepIfComplete(s)
}

// Needs returns the node's round in the latest snapshot. Its earlier checkpoints are of no more use.
func (l *Link) Needs() int {
	l.world.mu.Lock()
	defer l.world.mu.Unlock()
	if l.world.latest == nil {
		return 0
	}
	return l.world.latest.Round(l.id)
}

func (l *Link) mark(round int) *mark {
	backlog := l.line.Backlog
	backlog.RouteFree = maps.Clone(backlog.RouteFree)
	return &mark{Round: round, At: l.world.now, Sent: l.sent, Backlog: backlog}
}

// nextKey returns the key of the one snapshot that unaligned nodes take at a time.
func (w *World) nextKey() int {
	if w.latest == nil {
		return 1
	}
	return w.latest.Key + 1
}

// cut returns the open snapshot of a key, which it begins if need be.
func (w *World) cut(key int) *Snapshot {
	if s := w.open[key]; s != nil {
		return s
	}
	s := &Snapshot{Key: key, Marks: make([]*mark, len(w.links)), Read: map[int]map[int]int{}, lacking: len(w.links)}
	for _, l := range w.links {
		if l.final != nil {
			s.join(l.id, l.final)
		}
	}
	w.open[key] = s
	return s
}

// noteRead files a frame that its receiver has just read, if it crosses a cut.
func (w *World) noteRead(e event) {
	for _, s := range w.open {
		receiverHasSaved := s.Marks[e.To] != nil
		switch sentBefore := s.sentBefore(e); {
		case sentBefore && receiverHasSaved:
			s.add(e)
		case !sentBefore && !receiverHasSaved && w.Unaligned:
			s.noteRead(e.To, e.From, e.Number)
		}
	}
}

// keepIfComplete stores a snapshot if all nodes have joined it. The lock stays held,
// so that no node prunes its checkpoints on the word of a snapshot that is not on the disk.
func (w *World) keepIfComplete(s *Snapshot) error {
	if s.lacking > 0 {
		return nil
	}
	unread := slices.Clone(w.queue)
	for _, l := range w.links {
		unread = append(unread, l.mailbox...)
		// After a resume, a frame may count as read that its sender has yet to send again.
		for from, number := range l.replayed {
			if number > s.Marks[from].Sent {
				s.noteRead(l.id, from, number)
			}
		}
	}
	for _, e := range unread {
		if e.frame != nil && s.sentBefore(e) {
			s.add(e)
		}
	}
	delete(w.open, s.Key)
	defer s.release()
	if err := w.Keep(s); err != nil {
		return err
	}
	w.latest = s
	if w.halting {
		w.end(ErrHalted)
	}
	return nil
}
