package p2p

import "encoding/binary"

// acknowledgement says how many of the sender's frames the receiver has.
type acknowledgement struct {
	Sender, Receiver uint32
	// Tokens combines those of both ends, so that a count from before a restart or a loss is not believed.
	Tokens uint64
	Frames uint64
}

// receipt tells a machine what has become of its frames. It goes with every reply on the mesh, because
// on a link an acknowledgement waits behind the models that travel the same way.
//
// It is a varint that counts the bytes received, followed by any number of acknowledgements.
func (n *Network) receipt(machine int) []byte {
	receipt := binary.AppendUvarint(nil, uint64(n.machines[machine].received.Load()))
	for _, e := range n.endpoints {
		for _, s := range e.activeSessions() {
			if s.machine != machine {
				continue
			}
			if a, held := s.heldUp(); held {
				receipt, _ = binary.Append(receipt, binary.LittleEndian, a) // its size is fixed
			}
		}
	}
	return receipt
}

// heldUp returns a new acknowledgement, if the link may be slow to carry it.
// Should the receipt be lost, the link still brings it in the end.
func (s *session) heldUp() (a acknowledgement, held bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := s.stream != nil && len(s.queue) == 0
	if free || s.received == s.inReceipt {
		return a, false
	}
	s.inReceipt = s.received
	return acknowledgement{uint32(s.peer), uint32(s.id), s.token ^ s.peerToken, uint64(s.received)}, true
}

// takeReceipt ignores what makes no sense, as the links do not depend on it.
func (n *Network) takeReceipt(m *machine, receipt []byte) {
	bytes, size := binary.Uvarint(receipt)
	if size <= 0 {
		return
	}
	m.delivered.Store(int64(bytes))
	for rest := receipt[size:]; len(rest) > 0; {
		var a acknowledgement
		size, err := binary.Decode(rest, binary.LittleEndian, &a)
		if err != nil {
			return
		}
		rest = rest[size:]
		if e := n.endpoints[int(a.Sender)]; e != nil {
			e.takeAcknowledgement(m, a)
		}
	}
}

func (e *endpoint) takeAcknowledgement(from *machine, a acknowledgement) {
	e.mu.Lock()
	s := e.sessions[int(a.Receiver)]
	e.mu.Unlock()
	if s == nil || s.meter.machine != from { // no machine speaks for another's nodes
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.Tokens == s.token^s.peerToken && s.acknowledge(int(a.Frames)) == nil {
		s.wake.Raise() // the link may be idle now
	}
}
