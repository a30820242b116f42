package p2p

import (
	"net"
	"sync/atomic"

	"github.com/starling-learn/starling/internal/transport"
)

// bulkRead is the size from which one read of a socket is taken to hold part of a frame.
// A heartbeat takes about 40 bytes there, and a full TCP segment over 500.
const bulkRead = 500

// meter counts the bytes between a host and one of its peers, below TLS. Higher up they appear only
// in whole records and messages, of which one can take longer than the timeout on a crowded link.
type meter struct {
	read    atomic.Int64
	bulk    atomic.Int64 // the part of read that belongs to frames
	written atomic.Int64

	machine *machine         // the peer's
	moved   *atomic.Int64    // the network's count of frames' bytes; nil on the mesh
	wrote   transport.Signal // raised after a write, if not nil
}

func (m *meter) countRead(bytes int64) {
	m.read.Add(bytes)
	m.machine.heard.Add(bytes)
	if m.moved != nil && bytes >= bulkRead {
		m.bulk.Add(bytes)
		m.moved.Add(bytes)
		m.machine.busy.Add(1)
	}
}

// socket is a TCP connection that is metered once the handshake has shown whose it is.
type socket struct {
	net.Conn
	meter *meter // nil for a stranger
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if s.meter != nil {
		s.meter.countRead(int64(n))
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if s.meter != nil {
		s.meter.written.Add(int64(n))
		s.meter.wrote.Raise()
	}
	return n, err
}

// rise remembers a count, to tell whether it has changed.
type rise struct{ last int64 }

func (r *rise) since(count int64) bool {
	changed := count != r.last
	r.last = count
	return changed
}
