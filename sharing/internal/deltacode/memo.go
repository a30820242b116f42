package deltacode

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"
)

// Memo spares the nodes of one process decoding a message that one of them has encoded or decoded already.
// It keeps a sender's last two vectors, once two nodes have had to do with them. It is safe for concurrent use.
//
// A vector is reused only for the same code in an equal context, so every receiver gets what it would have got alone.
type Memo struct {
	mu        sync.Mutex
	firstUser map[int]int     // by sender
	recent    map[int]*recent // by sender, once it has another user
}

// NewMemo returns an empty one.
func NewMemo() *Memo { return &Memo{firstUser: map[int]int{}, recent: map[int]*recent{}} }

// recent holds two of a sender's vectors, the newer first, as it can be a round ahead of a neighbour.
type recent struct {
	mu   sync.Mutex
	kept [2]coded
}

// coded is a vector, with all that its decoding depends on.
type coded struct {
	vector Vector
	code   []byte
	planes []plane
	// history is a hash of 64 bits, with a seed that no sender knows. The histories themselves would double the memory.
	history uint64
}

var historySeed = maphash.MakeSeed()

func (c *Context) historyHash() uint64 { return maphash.Bytes(historySeed, c.history) }

// Encode is c.Encode, for a sender's own vector.
func (m *Memo) Encode(sender int, c *Context, dst []byte, v *Vector, room *Room) []byte {
	start := len(dst)
	dst = c.Encode(dst, v, room)
	if r := m.recentOf(sender, sender); r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.keep(v, dst[start:], c.planes, c.historyHash())
	}
	return dst
}

// Decode is c.Decode, for a code that a receiver has from a sender.
func (m *Memo) Decode(sender, receiver int, c *Context, v *Vector, code []byte, room *Room) error {
	r := m.recentOf(sender, receiver)
	if r == nil {
		return c.Decode(v, code, room)
	}
	history := c.historyHash()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, k := range r.kept {
		if k.history == history && bytes.Equal(k.code, code) && slices.Equal(k.planes, c.planes) {
			v.set(&k.vector)
			return nil
		}
	}
	if err := c.Decode(v, code, room); err != nil {
		return err
	}
	r.keep(v, code, c.planes, history)
	return nil
}

// recentOf returns where a sender's vectors are kept, or nil as long as only one node has asked.
func (m *Memo) recentOf(sender, user int) *recent {
	m.mu.Lock()
	defer m.mu.Unlock()
	first, known := m.firstUser[sender]
	switch {
	case !known:
		m.firstUser[sender] = user
	case user != first && m.recent[sender] == nil:
		m.recent[sender] = new(recent)
	}
	return m.recent[sender]
}

// keep copies a vector over the older one. The caller holds the lock.
func (r *recent) keep(v *Vector, code []byte, planes []plane, history uint64) {
	slices.Reverse(r.kept[:])
	k := &r.kept[0]
	k.vector.set(v)
	k.code = append(k.code[:0], code...)
	k.planes = planes
	k.history = history
}

func (v *Vector) set(other *Vector) {
	v.Resize(len(other.Grades))
	copy(v.Grades, other.Grades)
	// The list can lengthen for many rounds, and append would move it each time that it has grown by a quarter.
	if cap(v.Large) < len(other.Large) {
		v.Large = make([]Entry, 0, 2*len(other.Large))
	}
	v.Large = append(v.Large[:0], other.Large...)
}
