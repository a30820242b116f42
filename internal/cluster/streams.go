package cluster

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
)

const (
	// helloProtocol has no version, so that different builds can still tell each other theirs.
	helloProtocol    protocol.ID = "/starling/hello"
	farewellProtocol protocol.ID = "/starling/farewell/1"

	maxMessage = 256 << 20
)

// patience bounds one exchange.
func (c *Cluster) patience() time.Duration { return max(c.Timeout/2, 2*time.Second) }

// serve starts to answer the other machines.
func (c *Cluster) serve() error {
	if len(c.others()) == 0 {
		return nil
	}
	handle(c, helloProtocol, func(int, struct{}) any {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.hello
	})
	handle(c, farewellProtocol, c.takeFarewell)
	return c.joinTopic()
}

// handle answers each JSON request of a protocol with a JSON reply.
func handle[Request any](c *Cluster, id protocol.ID, answer func(machine int, request Request) any) {
	c.Network.Leader().SetStreamHandler(id, func(stream network.Stream) {
		defer stream.Close()
		_ = stream.SetDeadline(time.Now().Add(c.patience()))
		var request Request
		machine, known := c.Network.MachineOf(stream.Conn().RemotePeer())
		if known && json.NewDecoder(io.LimitReader(stream, maxMessage)).Decode(&request) == nil {
			_ = json.NewEncoder(stream).Encode(answer(machine, request)) // the other side asks again
		}
	})
}

func (c *Cluster) ask(ctx context.Context, machine int, id protocol.ID, request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	peer, err := c.Network.DialLeader(ctx, machine)
	if err != nil {
		return err
	}
	stream, err := c.Network.Leader().NewStream(ctx, peer, id)
	if err != nil {
		return err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	if err := json.NewEncoder(stream).Encode(request); err != nil {
		return err
	}
	return json.NewDecoder(io.LimitReader(stream, maxMessage)).Decode(reply)
}
