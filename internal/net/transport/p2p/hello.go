package p2p

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multiaddr"

	"github.com/starling-learn/starling/internal/net/wire"
)

// helloProtocol is how builds that share nothing else tell each other their versions, so it must never change.
// One machine's first node sends a JSON hello to another's, and gets one back.
const helloProtocol protocol.ID = "/starling/hello"

// maxHello leaves room for version 1, which adds all its settings.
const maxHello = 1 << 20

// hello is both the question and the answer.
type hello struct {
	Version int64 `json:"version"`
}

// readHello notes a machine's version if it is not ours.
func (m *machine) readHello(r io.Reader) {
	theirs := hello{Version: 1} // version 1 asks with a null, which leaves this as it is
	err := json.NewDecoder(io.LimitReader(r, maxHello)).Decode(&theirs)
	if err == nil && theirs.Version != wire.Version {
		m.otherVersion.Store(theirs.Version)
	}
}

// serveHello also learns from the question, because the machine that asks leaves soon after the answer.
func (h *nodeHosts) serveHello(stream network.Stream) {
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(h.options.dialTimeout()))
	h.machines[h.places[stream.Conn().RemotePeer()].Machine].readHello(stream)
	_ = json.NewEncoder(stream).Encode(hello{wire.Version}) // the other end asks again
}

// askVersion sets the machine's otherVersion if it can. A failure only leaves the caller's own error standing.
func (h *nodeHosts) askVersion(ctx context.Context, machine int, address multiaddr.Multiaddr) {
	stream, err := h.first.open(ctx, h.firsts[machine], address, helloProtocol)
	if err != nil {
		return
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Conn().Close() })()
	_ = stream.SetDeadline(time.Now().Add(h.options.dialTimeout()))
	if json.NewEncoder(stream).Encode(hello{wire.Version}) == nil {
		h.machines[machine].readHello(stream)
	}
}
