package p2p

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
)

// The mesh has connections of its own, so that it never waits behind a model. Each machine has one more
// host, which only dials. It keeps one stream to every other machine's first node, and asks on that.
//
// A request is one message, and its answer is two: a receipt for the asker's frames, and the reply.
// The end that answers sends heartbeats while a request arrives, as the end that asks cannot see its bytes leave.
var meshProtocol = protocol.ID(fmt.Sprint("/starling/mesh/", wire.Version))

// meshRank is the rank from which the identity of a machine's dialling host derives.
const meshRank = -1

// machine is what is known about one machine of the run.
type machine struct {
	first peer.ID // its node of rank 0

	heard     atomic.Int64 // all bytes from it
	received  atomic.Int64 // bytes of its frames
	delivered atomic.Int64 // bytes of our frames, by its last receipt
	// otherVersion is the protocol version that it gave when it last asked for ours, if that differs.
	otherVersion atomic.Int64
	// answering is the stream on which it asks.
	answering atomic.Pointer[network.Stream]

	asked, answered meter // of the connection on which we ask, and of the one on which it does

	turn    chan struct{} // held by the Ask that may use the fields below
	met     bool          // the mesh has reached it before
	stream  network.Stream
	replies *bufio.Reader
}

// frames returns a count that changes while frames move to or from the machine.
func (m *machine) frames() int64 { return m.received.Load() + m.delivered.Load() }

// startMesh lets this machine ask, and be asked once Answer has been called.
func (n *Network) startMesh() (err error) {
	n.dialler, err = n.newHost(Place{n.options.Machine, meshRank}, func(remote peer.ID) *meter {
		if place, known := n.places[remote]; known {
			return &n.machines[place.Machine].asked
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("starting the host that dials other machines: %w", err)
	}
	n.first.SetStreamHandler(meshProtocol, n.serveMesh)
	n.first.SetStreamHandler(helloProtocol, n.serveHello)
	return nil
}

// Answer implements transport.Mesh.
func (n *Network) Answer(reply func(machine int, request []byte) []byte) { n.reply.Store(&reply) }

// Heard implements transport.Mesh.
func (n *Network) Heard(machine int) int64 { return n.machines[machine].heard.Load() }

// Moved implements transport.Mesh.
func (n *Network) Moved() int64 { return n.moved.Load() }

// Ask implements transport.Mesh.
func (n *Network) Ask(ctx context.Context, machine int, request []byte) ([]byte, error) {
	m := n.machines[machine]
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var err error
	if m.stream == nil || m.stream.Conn().IsClosed() {
		err = n.connectMesh(ctx, machine)
	}
	var reply []byte
	if err == nil {
		reply, err = n.exchange(ctx, m, request)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, context.Cause(ctx)
	}
	return reply, err
}

func (n *Network) connectMesh(ctx context.Context, machine int) error {
	m := n.machines[machine]
	address, err := n.firstAddress(machine)
	if err != nil {
		return err
	}
	stream, err := n.dialler.open(ctx, m.first, address, meshProtocol)
	if err == nil {
		m.met = true
		m.stream = stream
		m.replies = bufio.NewReader(stream)
		m.otherVersion.Store(0)
		return nil
	}
	err = explain(err)
	// A machine that has our secret and hangs up may be another version. One that we have met is not asked:
	// the question would wait behind the first nodes' models, and its timeout would cut them.
	unrelated := causes{transport.ErrRefused, errSilent, errNoRoute, errStranger}
	if !m.met && !unrelated.match(err) {
		n.askVersion(ctx, m, address)
	}
	version := m.otherVersion.Swap(0)
	if version != 0 {
		return incompatible(fmt.Sprintf("speaks protocol version %d and this one %d; run the same Starling on all",
			version, wire.Version))
	}
	return err
}

// exchange sends a request and reads the reply. After a failure the connection is closed.
func (n *Network) exchange(ctx context.Context, m *machine, request []byte) ([]byte, error) {
	var receipt, reply []byte
	stream := m.stream
	results := make(chan error, 2)
	go func() { results <- writeMessages(stream, request) }()
	go func() {
		var err error
		receipt, err = readMessage(m.replies)
		if err == nil {
			reply, err = readMessage(m.replies)
		}
		results <- err
	}()

	var failure error
	var quiet silence
	ticker := time.NewTicker(n.options.tick())
	defer ticker.Stop()
	for pending := 2; pending > 0; {
		select {
		case err := <-results:
			pending--
			if err != nil {
				failure = explain(err)
			}
		case <-ticker.C:
			quiet.tick(m.asked.read.Load(), m.frames())
			if quiet.stalled() {
				failure = errSilent
			}
		case <-ctx.Done():
			failure = errSilent
		}
		if failure != nil {
			m.stream = nil
			_ = stream.Conn().Close()
			for range pending {
				<-results
			}
			return nil, failure
		}
	}
	n.takeReceipt(m, receipt)
	return reply, nil
}

// serveMesh answers one machine's requests until its stream ends.
func (n *Network) serveMesh(stream network.Stream) {
	defer stream.Conn().Close()
	place := n.places[stream.Conn().RemotePeer()]
	if place.Rank != meshRank {
		return
	}
	// After a partition, nothing else would tell us that the last connection is dead.
	earlier := n.machines[place.Machine].answering.Swap(&stream)
	if earlier != nil && (*earlier).Conn() != stream.Conn() {
		_ = (*earlier).Conn().Close()
	}
	requests := bufio.NewReader(stream)
	for {
		if _, err := requests.Peek(1); err != nil {
			return
		}
		if err := n.answer(place.Machine, requests, stream); err != nil {
			return
		}
	}
}

// answer deals with a request whose first byte has come.
func (n *Network) answer(machine int, requests *bufio.Reader, stream network.Stream) error {
	answer := n.reply.Load()
	stopBeating := n.beat(stream)
	request, err := readMessage(requests)
	var reply []byte
	if err == nil && answer != nil {
		reply = (*answer)(machine, request)
	}
	stopBeating()
	switch {
	case err != nil:
		return err
	case answer == nil:
		_, err = stream.Write([]byte{notReady})
		return err
	}
	return writeMessages(stream, n.receipt(machine), reply)
}

// beat sends a heartbeat at every tick until stop is called.
func (n *Network) beat(w io.Writer) (stop func()) {
	stopped := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		for {
			select {
			case <-time.After(n.options.tick()):
				_, _ = w.Write([]byte{stillHere}) // the read of the request fails too
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		beating.Wait()
	}
}
