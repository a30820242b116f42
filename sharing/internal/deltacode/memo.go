package deltacode

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync"
)

// Memo spares the receivers in one process decoding the same message again. It keeps one vector for each sender that
// has two or more of them, the last that was decoded. It is safe for concurrent use.
//
// A vector is reused only for the same code in an equal context, so every receiver gets what it would have got alone.
type Memo struct {
	mu            sync.Mutex
	firstReceiver map[int]int      // by sender
	last          map[int]*decoded // by sender, once it has another receiver
}

// NewMemo returns an empty one.
func NewMemo() *Memo { return &Memo{firstReceiver: map[int]int{}, last: map[int]*decoded{}} }

// decoded is one sender's last vector, with all that it depends on.
type decoded struct {
	mu     sync.Mutex
	code   []byte
	planes []plane
	// history is a hash of 64 bits, with a seed that no sender knows. The histories themselves would double the memory.
	history uint64
	vector  Vector
}

var historySeed = maphash.MakeSeed()

// Decode is c.Decode, for a code that a receiver has from a sender.
func (m *Memo) Decode(sender, receiver int, c *Context, v *Vector, code []byte, room *Room) error {
	d := m.lastOf(sender, receiver)
	if d == nil {
		return c.Decode(v, code, room)
	}
	history := maphash.Bytes(historySeed, c.history)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.history == history && bytes.Equal(d.code, code) && slices.Equal(d.planes, c.planes) {
		v.set(&d.vector)
		return nil
	}
	if err := c.Decode(v, code, room); err != nil {
		return err
	}
	d.code = append(d.code[:0], code...)
	d.planes = c.planes
	d.history = history
	d.vector.set(v)
	return nil
}

// lastOf returns where a sender's last vector is kept, or nil as long as only one receiver has asked.
func (m *Memo) lastOf(sender, receiver int) *decoded {
	m.mu.Lock()
	defer m.mu.Unlock()
	first, known := m.firstReceiver[sender]
	switch {
	case !known:
		m.firstReceiver[sender] = receiver
	case receiver != first && m.last[sender] == nil:
		m.last[sender] = new(decoded)
	}
	return m.last[sender]
}

func (v *Vector) set(other *Vector) {
	v.Resize(len(other.Grades))
	copy(v.Grades, other.Grades)
	v.Large = append(v.Large[:0], other.Large...)
}
