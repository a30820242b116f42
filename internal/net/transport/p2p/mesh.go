package p2p

import (
	"bufio"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// The mesh has connections of its own, so that it never waits behind a model.
// Each machine keeps one pipe to every other machine, and asks on that.
//
// A request is one message, and its answer is two: a receipt for the asker's frames, and the reply.
// The end that answers sends heartbeats while a request arrives, as the end that asks cannot see its bytes leave.

// machine is what is known about one machine of the run.
type machine struct {
	heard     atomic.Int64 // all bytes from it
	received  atomic.Int64 // bytes of its frames
	delivered atomic.Int64 // bytes of our frames, by its last receipt
	// otherVersion is the protocol version that it gave when it last asked for ours, if that differs.
	otherVersion atomic.Int64
	// answering is the stream on which it asks.
	answering atomic.Pointer[pipe]

	asked, answered meter // of the connection on which we ask, and of the one on which it does

	turn    chan struct{} // held by the Ask that may use the fields below
	met     bool          // the mesh has reached it before
	stream  pipe
	replies *bufio.Reader
}

// frames returns a count that changes while frames move to or from the machine.
func (m *machine) frames() int64 { return m.received.Load() + m.delivered.Load() }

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
	if m.stream == nil || m.stream.broken() {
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

// Ping returns the shortest of a few round trips to a machine. That need not have called Answer.
func (n *Network) Ping(ctx context.Context, machine int) (shortest time.Duration, err error) {
	const tries = 4 // the first one connects
	shortest = never
	for range tries {
		began := time.Now()
		if _, err := n.Ask(ctx, machine, nil); err != nil && !errors.Is(err, errNotReady) {
			return 0, err
		}
		shortest = min(shortest, time.Since(began))
	}
	return shortest, nil
}

func (n *Network) connectMesh(ctx context.Context, machine int) error {
	stream, err := n.carrier.openMesh(ctx, machine)
	if err != nil {
		return err
	}
	m := n.machines[machine]
	m.met = true
	m.stream = stream
	m.replies = bufio.NewReader(stream)
	return nil
}

// exchange sends a request and reads the reply. After a failure the pipe is ended.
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

	var failure, outcome error
	var quiet silence
	ticker := time.NewTicker(n.options.tick())
	defer ticker.Stop()
	for pending := 2; pending > 0; {
		select {
		case err := <-results:
			pending--
			if errors.Is(err, errNotReady) {
				outcome = err // the pipe is sound
			} else if err != nil {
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
			stream.abort()
			for range pending {
				<-results
			}
			return nil, failure
		}
	}
	n.takeReceipt(m, receipt)
	return reply, outcome
}

// serveMesh answers one machine's requests until its stream ends.
func (n *Network) serveMesh(machine int, stream pipe) {
	// After a partition, nothing else would tell us that the last pipe is dead.
	if earlier := n.machines[machine].answering.Swap(&stream); earlier != nil {
		(*earlier).abort()
	}
	requests := bufio.NewReader(stream)
	for {
		if _, err := requests.Peek(1); err != nil {
			return
		}
		if err := n.answer(machine, requests, stream); err != nil {
			return
		}
	}
}

// answer deals with a request whose first byte has come.
func (n *Network) answer(machine int, requests *bufio.Reader, stream pipe) error {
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
