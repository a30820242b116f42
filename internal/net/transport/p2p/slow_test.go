package p2p

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/starling-learn/starling/internal/net/transport"
	. "github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/mapping"
)

// byHand is a timeout so long that a test gives every tick itself.
const byHand = 24 * time.Hour

// proxied starts two machines. Machine 0 reaches machine 1 through a proxy.
func proxied(t *testing.T, carry func(client, server net.Conn)) (near, far *Network) {
	o := twoMachines(t)
	o.Timeout = byHand
	far = start(t, o, 1)
	far.Answer(echo)
	proxy, _ := mapping.ParseAddress(Proxy(t, o.Addresses[1].Of(0), carry))
	o.Addresses = []mapping.Address{o.Addresses[0], proxy}
	near = start(t, o, 0)
	connected(t, near, far)
	expectEvents(t, near.Link(0), transport.Joined)
	expectEvents(t, far.Link(1), transport.Joined)
	near.Watch()
	return near, far
}

// valve can hold back what machine 1 sends on the first connection, which is the link's.
type valve struct {
	connections atomic.Int32
	shut        atomic.Bool
	drops       chan struct{} // each lets one byte through
}

func valved(t *testing.T) (near, far *Network, v *valve) {
	v = &valve{drops: make(chan struct{})}
	near, far = proxied(t, func(client, server net.Conn) {
		first := v.connections.Add(1) == 1
		BothWays(client, server, func(to, from net.Conn) {
			if first && to == client {
				v.copy(t.Context(), to, from)
				return
			}
			_, _ = io.Copy(to, from)
		})
	})
	v.shut.Store(true)
	return near, far, v
}

func (v *valve) copy(ctx context.Context, to, from net.Conn) {
	one := make([]byte, 1)
	for {
		if _, err := from.Read(one); err != nil {
			return
		}
		if v.shut.Load() {
			select {
			case <-v.drops:
			case <-ctx.Done():
				return
			}
		}
		_, _ = to.Write(one) // the copy the other way sees the end too
	}
}

func expectNoEvent(t *testing.T, link transport.Link) {
	t.Helper()
	if e, ok := transport.Poll(link); ok {
		t.Fatalf("got %+v", e)
	}
}

func expectLost(t *testing.T, link transport.Link) {
	t.Helper()
	if e, ok := transport.Poll(link); !ok || e.Kind != transport.Lost {
		t.Fatalf("got %+v, want the peer lost", e)
	}
}

func flushed(link transport.Link) bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return link.Flush(ended) == nil
}

func ask(t *testing.T, n *Network, machine int) {
	t.Helper()
	if _, err := n.Ask(t.Context(), machine, nil); err != nil {
		t.Fatal(err)
	}
}

func ticks(s *session, count int, verdict transport.Verdict) {
	for range count {
		s.tick(verdict)
	}
}

func stream(s *session) pipe {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stream
}

func TestOneByteATickShowsThatAPeerIsAlive(t *testing.T) {
	near, far, v := valved(t)
	s := near.endpoints[0].session(1)
	before := stream(s)
	Send(far.Link(1), 1, 0, 1, MaxPayload)
	for range 10 * ticksPerTimeout {
		read := s.meter.read.Load()
		v.drops <- struct{}{}
		for s.meter.read.Load() == read {
			time.Sleep(100 * time.Microsecond) // the count gives no other sign
		}
		s.tick(transport.Present)
	}
	expectNoEvent(t, near.Link(0))
	if stream(s) != before {
		t.Fatal("a connection that moved was replaced")
	}
	// Once the bytes stop, it is replaced, and the frame comes on the next.
	ticks(s, redialTicks+1, transport.Present)
	Expect(t, Next(t, near.Link(0)), 1, MaxPayload)
}

func TestAnAcknowledgementOvertakesAModel(t *testing.T) {
	near, far, _ := valved(t)
	Send(far.Link(1), 1, 0, 1, MaxPayload)
	Send(near.Link(0), 0, 1, 1, 100_000)
	Expect(t, Next(t, far.Link(1)), 1, 100_000)
	if flushed(near.Link(0)) {
		t.Fatal("the valve leaks")
	}
	frames := near.machines[1].frames()
	ask(t, near, 1)
	if !flushed(near.Link(0)) {
		t.Error("the frame is still not acknowledged")
	}
	if near.machines[1].frames() == frames {
		t.Error("the receipt did not show that frames move")
	}
}

func TestAnAcknowledgementFromBeforeARestartOrFromAnotherMachineIsNotBelieved(t *testing.T) {
	n := start(t, twoMachines(t), 0)
	e := n.endpoints[0]
	Send(e, 0, 1, 1, 10)
	right := acknowledgement{Sender: 0, Receiver: 1, Tokens: e.session(1).token, Frames: 1}
	stale := right
	stale.Tokens ^= newToken()
	e.takeAcknowledgement(n.machines[1], stale)
	e.takeAcknowledgement(n.machines[0], right)
	if flushed(e) {
		t.Error("the frame was dropped")
	}
	e.takeAcknowledgement(n.machines[1], right)
	if !flushed(e) {
		t.Error("the right acknowledgement was not believed either")
	}
}

func TestAFrameLargerThanAnyConnectionCarriesArrives(t *testing.T) {
	const perConnection, enough = MaxPayload / 6, 500
	var connections atomic.Int32
	near, far := proxied(t, func(client, server net.Conn) {
		limit := int64(perConnection)
		if connections.Add(1) > enough {
			limit = 2 * MaxPayload // so that the test ends
		}
		BothWays(client, server, func(to, from net.Conn) { _, _ = io.CopyN(to, from, limit) })
	})
	for round := range 2 {
		Send(near.Link(0), 0, 1, round, MaxPayload)
		Send(far.Link(1), 1, 0, round, MaxPayload)
	}
	for round := range 2 {
		Expect(t, Next(t, far.Link(1)), round, MaxPayload)
		Expect(t, Next(t, near.Link(0)), round, MaxPayload)
	}
	if connections.Load() > enough {
		t.Error("the frames started again at every cut")
	}
}

func TestVerdictsDecideWhenASilentPeerIsLost(t *testing.T) {
	absent := func() *session {
		o := twoMachines(t)
		o.Timeout = byHand
		n := start(t, o, 0)
		n.Watch()
		Send(n.Link(0), 0, 1, 1, 10)
		return n.endpoints[0].session(1)
	}
	s := absent()
	ticks(s, 100, transport.Awaited)
	ticks(s, ticksPerTimeout, transport.Present)
	expectNoEvent(t, s.endpoint)
	if flushed(s.endpoint) {
		t.Error("the frame for an awaited peer was dropped")
	}
	s.tick(transport.Present)
	expectLost(t, s.endpoint)

	s = absent()
	s.tick(transport.Gone)
	expectLost(t, s.endpoint)

	s = absent()
	for range 100 {
		s.meter.machine.received.Add(bulkRead) // other links to its machine fill the way
		s.tick(transport.Present)
	}
	expectNoEvent(t, s.endpoint)
	for range ticksPerTimeout + 1 {
		s.meter.count(bulkRead) // it answers dials, but gives no stream
		s.tick(transport.Present)
	}
	expectLost(t, s.endpoint)
}

// stuck is a stream whose every way of ending waits for the test's.
type stuck struct {
	network.Stream
	conn stuckConn
}

type stuckConn struct {
	network.Conn
	ctx context.Context
}

func (s stuck) Conn() network.Conn { return s.conn }
func (s stuck) Reset() error       { return s.conn.Close() }

func (c stuckConn) Close() error {
	<-c.ctx.Done()
	return nil
}

func TestAStuckStreamHoldsUpNeitherItsSessionNorTheTicks(t *testing.T) {
	o := twoMachines(t)
	o.Machine = 1
	n, err := Listen(o) // without Start, so that nothing takes the streams
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	s := n.endpoints[1].session(0)
	s.offer(ownConnection{stuck{conn: stuckConn{ctx: ctx}}})
	s.offer(ownConnection{stuck{conn: stuckConn{ctx: ctx}}})
	s.mu.Lock()
	s.adopt(<-s.incoming)
	s.mu.Unlock()
	ticks(s, redialTicks, transport.Present)
	if ctx.Err() != nil || stream(s) != nil {
		t.Error("the session waited for a stream to end, or kept it")
	}
}
