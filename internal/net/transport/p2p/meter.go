package p2p

import (
	"net"
	"sync/atomic"
)

// bulkRead is the size from which one read of a socket is taken to hold part of a frame.
// A heartbeat takes about 40 bytes there, and a full TCP segment over 500.
const bulkRead = 500

// meter counts the bytes between a host and one of its peers, below TLS. Higher up they appear only
// in whole records and messages, of which one can take longer than the timeout on a crowded link.
type meter struct {
	read atomic.Int64
	// paused is set while a session has no stream. Dials that come to nothing, such as those to a
	// machine that has restarted and has not begun to train, must not keep a node waiting for ever.
	paused atomic.Bool

	machine *machine      // the peer's
	moved   *atomic.Int64 // the network's count of frames' bytes; nil on the mesh
}

func (m *meter) count(bytes int64) {
	m.machine.heard.Add(bytes)
	if m.paused.Load() {
		return
	}
	m.read.Add(bytes)
	if m.moved != nil && bytes >= bulkRead {
		m.moved.Add(bytes)
		m.machine.received.Add(bytes)
	}
}

// meteredSocket is a connection that is metered once the handshake has shown whose it is.
type meteredSocket struct {
	net.Conn
	meter      *meter // nil for a stranger
	congestion congestion
}

func (s *meteredSocket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if s.meter != nil {
		s.meter.count(int64(n))
		s.congestion.check(s.Conn)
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
