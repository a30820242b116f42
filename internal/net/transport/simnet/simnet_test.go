package simnet

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/net/transport/transporttest"
)

const (
	timeout  = 8 * time.Second
	latency  = 10 * time.Millisecond
	transfer = 100 * time.Millisecond
	// settled is long enough for a redial and what follows it.
	settled = timeout / 4
)

// rig is two machines with one node each, whose id is the machine's.
type rig struct {
	*World
	t         *testing.T
	networks  [2]transport.Network
	idleLinks int
	verdict   atomic.Int64 // of machine 0 on machine 1
	answered  atomic.Int64
}

// inBubble runs a test on a rig whose machines have not started.
func inBubble(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		test(&rig{World: New(Options{Seed: 1, Latency: latency, Transfer: transfer}), t: t})
	})
}

// whenLinked runs a test on a rig whose nodes are connected and watch each other.
func whenLinked(t *testing.T, test func(r *rig)) {
	inBubble(t, func(r *rig) {
		r.join(0)
		r.join(1)
		r.expect(settled, "joined", "joined")
		test(r)
	})
}

// listen starts a process that echoes questions.
func (r *rig) listen(machine int) transport.Network {
	o := p2p.Options{
		Places: []p2p.Place{{Machine: 0}, {Machine: 1}}, Machine: machine, Timeout: timeout,
		Linked: func(int, int) bool { return true }, IdleLinks: r.idleLinks,
	}
	if machine == 0 {
		o.Judge = func(int) transport.Verdict { return transport.Verdict(r.verdict.Load()) }
	}
	n, err := r.Listen(o)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = n.Close() })
	n.Answer(func(from int, request []byte) []byte {
		r.answered.Add(1)
		return fmt.Appendf(nil, "%s from %d", request, from)
	})
	n.Start()
	r.networks[machine] = n
	return n
}

func (r *rig) join(machine int) {
	r.listen(machine).Watch()
	r.link(machine).Use([]int{1 - machine})
}

func (r *rig) link(id int) transport.Link { return r.networks[id].Link(id) }

func (r *rig) send(from int, rounds ...int) {
	for _, round := range rounds {
		transporttest.Send(r.link(from), from, 1-from, round, 1)
	}
}

// events takes what has come to a node, and writes frames as their rounds.
func (r *rig) events(id int) string {
	var words []string
	for {
		e, ok := transport.Poll(r.link(id))
		switch {
		case !ok:
			return strings.Join(words, " ")
		case e.Kind == transport.Received:
			words = append(words, fmt.Sprint(e.Frame.Round))
			e.Frame.Release()
		case e.Kind == transport.Lost:
			words = append(words, "lost")
		case e.Kind == transport.Joined:
			words = append(words, "joined")
		}
	}
}

// expect lets time pass, and compares the events of the first nodes.
func (r *rig) expect(wait time.Duration, wants ...string) {
	r.t.Helper()
	time.Sleep(wait)
	synctest.Wait()
	for id, want := range wants {
		if got := r.events(id); got != want {
			r.t.Errorf("node %d got %q, want %q", id, got, want)
		}
	}
}

func (r *rig) expectAsk(from int, want error, atLeast, atMost time.Duration) {
	r.t.Helper()
	start := time.Now()
	reply, err := r.networks[from].Ask(r.t.Context(), 1-from, []byte("hello"))
	if took := time.Since(start); !errors.Is(err, want) || took < atLeast || took > atMost {
		r.t.Errorf("error %v after %v, want %v after %v to %v", err, took, want, atLeast, atMost)
	}
	if err == nil && string(reply) != fmt.Sprint("hello from ", from) {
		r.t.Errorf("reply %q", reply)
	}
}

// The suite has subtests, which a bubble does not allow, so it runs on the real clock.
func TestConformance(t *testing.T) {
	transporttest.Run(t, func(t *testing.T, n int) []transport.Link {
		w := New(Options{Seed: 1})
		o := p2p.Options{Timeout: 80 * time.Millisecond, Linked: func(int, int) bool { return true }}
		for id := range n {
			o.Places = append(o.Places, p2p.Place{Machine: id % 2, Rank: id / 2})
		}
		links := make([]transport.Link, n)
		for o.Machine = range 2 {
			network, err := w.Listen(o)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = network.Close() })
			network.Start()
			for id := o.Machine; id < n; id += 2 {
				links[id] = network.Link(id)
			}
		}
		for id, link := range links {
			var peers []int
			for hop := 1; hop < n; hop++ {
				peers = append(peers, (id+hop)%n)
			}
			link.Use(peers)
		}
		return links
	})
}

func TestAShortCutLosesAndRepeatsNothing(t *testing.T) {
	// The cut falls before, between and after the frames and their acknowledgements.
	for moment := time.Duration(0); moment < 2*transfer; moment += latency / 2 {
		whenLinked(t, func(r *rig) {
			r.send(0, 1, 2, 3)
			r.send(1, 7)
			time.Sleep(moment)
			r.Cut(1, 0)
			r.send(0, 4)
			time.Sleep(timeout / 2)
			r.Heal(1, 0)
			r.expect(2*timeout, "7", "1 2 3 4")
		})
	}
}

func TestALongCutDropsTheQueue(t *testing.T) {
	whenLinked(t, func(r *rig) {
		r.Cut(0, 1)
		r.send(0, 1)
		r.send(1, 1)
		r.expect(timeout-time.Millisecond, "", "")
		r.expect(settled, "lost", "lost")
		r.send(0, 2)
		if err := r.link(0).Flush(r.t.Context()); err != nil {
			r.t.Error(err)
		}
		r.Heal(0, 1)
		r.expect(settled, "joined", "joined")
		r.send(0, 3)
		r.expect(settled, "", "3")
	})
}

func TestOnlyWatchedLinksInUseAreLost(t *testing.T) {
	inBubble(t, func(r *rig) {
		network := r.listen(0)
		r.link(0).Use([]int{1})
		r.expect(3*timeout, "")
		r.link(0).Use(nil)
		network.Watch()
		r.expect(3*timeout, "")
		r.send(0, 1)
		r.expect(timeout+settled, "lost")
	})
}

func TestTheHigherNodeAsksForALinkOnlyWherePeersChange(t *testing.T) {
	for idleLinks, want := range []string{"", "joined 1"} {
		inBubble(t, func(r *rig) {
			r.idleLinks = idleLinks
			r.listen(0)
			r.listen(1)
			r.send(1, 1)
			r.expect(settled, want)
		})
	}
}

func TestARestartedProcessGetsWhatWasNotAcknowledged(t *testing.T) {
	whenLinked(t, func(r *rig) {
		r.send(0, 1)
		r.expect(settled, "", "1")
		r.send(0, 2)
		r.Kill(1)
		r.send(1, 8) // the dead say nothing
		r.expectAsk(1, errSilent, timeout, timeout)
		killed := r.networks[1]
		r.join(1)
		_ = killed.Close() // this must leave the new process alone
		r.expect(settled, "joined", "joined 2")
	})
}

func TestVerdicts(t *testing.T) {
	whenLinked(t, func(r *rig) {
		r.verdict.Store(int64(transport.Gone))
		r.expect(2*timeout, "", "") // a link that is up outranks the verdict

		r.verdict.Store(int64(transport.Awaited))
		r.Cut(0, 1)
		r.send(0, 1)
		r.expect(5*timeout, "", "lost")
		r.Heal(0, 1)
		r.expect(settled, "joined", "joined 1")

		r.Cut(0, 1)
		r.expect(5*timeout, "", "lost")
		r.verdict.Store(int64(transport.Present))
		r.expect(timeout-settled, "")
		r.expect(2*settled, "lost")
		r.Heal(0, 1)
		r.expect(settled, "joined", "joined")

		r.Kill(1)
		r.verdict.Store(int64(transport.Gone))
		r.expect(timeout/ticksPerTimeout, "lost")
	})
}

func TestConnectedWaitsForAllButTheGone(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.listen(0)
		r.link(0).Use([]int{1})
		time.AfterFunc(3*timeout, func() { r.verdict.Store(int64(transport.Gone)) })
		start := time.Now()
		err := r.networks[0].Connected(r.t.Context())
		if took := time.Since(start); err != nil || took < 3*timeout || took > 3*timeout+settled {
			r.t.Errorf("error %v after %v", err, took)
		}
	})
}

func TestAFrozenProcessStandsStill(t *testing.T) {
	whenLinked(t, func(r *rig) {
		r.Freeze(1)
		frozen := r.networks[1]
		calls := []func(){
			func() { frozen.Heard(0) },
			func() { frozen.Moved() },
			func() { transport.Poll(frozen.Link(1)) },
			func() { _, _ = frozen.Ask(r.t.Context(), 0, nil) },
		}
		var returned atomic.Int64
		for _, call := range calls {
			go func() {
				call()
				returned.Add(1)
			}()
		}
		r.expectAsk(0, errSilent, timeout, timeout)
		r.expect(5*timeout, "lost")
		if returned.Load() != 0 || r.answered.Load() != 0 {
			r.t.Errorf("while frozen, %d calls returned and %d were answered", returned.Load(), r.answered.Load())
		}
		r.Thaw(1)
		r.expect(settled, "joined", "joined") // its own ticks stood still, so it lost nobody
		if returned.Load() != int64(len(calls)) || r.answered.Load() != 1 {
			r.t.Errorf("after the thaw, %d calls returned and %d were answered", returned.Load(), r.answered.Load())
		}

		r.Freeze(1)
		time.AfterFunc(timeout, func() { r.Kill(1) })
		frozen.Heard(0) // the bubble reports a deadlock unless the kill ends this
	})
}

func TestTheMeshUnderFaults(t *testing.T) {
	whenLinked(t, func(r *rig) {
		r.expectAsk(0, nil, latency, 6*latency)

		r.Cut(1, 0)
		heard := [2]int64{r.networks[0].Heard(1), r.networks[1].Heard(0)}
		r.expectAsk(0, errSilent, timeout/2, timeout-settled) // answered, but the reply is lost
		r.expectAsk(0, errSilent, timeout, timeout)           // no new connection can be made
		r.expectAsk(1, errSilent, timeout, timeout)           // never arrives
		if r.answered.Load() != 2 || r.networks[0].Heard(1) != heard[0] || r.networks[1].Heard(0) != heard[1]+1 {
			r.t.Errorf("%d answers; heard %d and %d, and before the cut %v",
				r.answered.Load(), r.networks[0].Heard(1), r.networks[1].Heard(0), heard)
		}

		r.Kill(1)
		r.expectAsk(0, errSilent, timeout, timeout)
		r.Heal(1, 0)
		r.expectAsk(0, transport.ErrRefused, latency, 6*latency)

		r.listen(1).Answer(nil)
		r.expectAsk(0, errNotReady, latency, 6*latency)
		_ = r.networks[1].Close()
		r.expectAsk(0, transport.ErrRefused, latency, 6*latency)
	})
}

func TestHeartbeatsAreHeardAndOnlyFramesMove(t *testing.T) {
	whenLinked(t, func(r *rig) {
		network := r.networks[0]
		heard := network.Heard(1)
		time.Sleep(timeout)
		if network.Heard(1) == heard || network.Moved() != 0 {
			r.t.Errorf("heard went from %d to %d, and moved is %d", heard, network.Heard(1), network.Moved())
		}
		r.send(1, 1)
		r.expect(settled, "1")
		if network.Moved() == 0 {
			r.t.Error("a frame came, and nothing moved")
		}
	})
}
