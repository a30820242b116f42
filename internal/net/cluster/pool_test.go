package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/net/transport/simnet"
)

// pooler is one of three machines on a simulated network.
type pooler struct {
	delay    time.Duration // before it starts
	label    string        // its one setting
	without  []int
	atGate   string // if set, it does not pool, and waits at the barrier with this outcome, or with "none"
	absent   bool
	patience time.Duration // if set, it is interrupted then

	outcome string
	err     error
	heard   []byte // all that reached it
}

// overheard keeps what a machine receives.
type overheard struct {
	transport.Network
	keep func([]byte)
}

func (o overheard) Ask(ctx context.Context, m int, request []byte) ([]byte, error) {
	reply, err := o.Network.Ask(ctx, m, request)
	o.keep(reply)
	return reply, err
}

func (o overheard) Answer(reply func(int, []byte) []byte) {
	o.Network.Answer(func(m int, request []byte) []byte {
		o.keep(request)
		return reply(m, request)
	})
}

func joinTotals(totals [][]byte) ([]byte, error) {
	return fmt.Appendf(nil, "%q", strings.NewReplacer(`"`, "", "totals", "").Replace(string(bytes.Join(totals, []byte("+"))))), nil
}

func runPoolers(t *testing.T, combine func([][]byte) ([]byte, error), machines ...*pooler) {
	synctest.Test(t, func(t *testing.T) {
		world := simnet.New(simnet.Options{Seed: 1, Latency: 20 * time.Millisecond})
		var all sync.WaitGroup
		for m, p := range machines {
			if !p.absent {
				all.Go(func() { p.run(t, world, m, combine) })
			}
		}
		all.Wait()
		time.Sleep(time.Hour) // on the fake clock, for messages that nobody waits for
	})
}

func (p *pooler) run(t *testing.T, world *simnet.World, m int, combine func([][]byte) ([]byte, error)) {
	time.Sleep(p.delay)
	network, err := world.Listen(p2p.Options{
		Places: []p2p.Place{{Machine: 0}, {Machine: 1}, {Machine: 2}}, Machine: m, Timeout: 8 * time.Second,
		Linked: func(int, int) bool { return false },
	})
	if err != nil {
		t.Error(err)
		return
	}
	defer network.Close()
	var mu sync.Mutex
	mesh := overheard{network, func(text []byte) {
		mu.Lock()
		defer mu.Unlock()
		p.heard = append(p.heard, text...)
	}}
	settings := map[string]string{"data.label": "y" + p.label}
	if p.atGate != "" {
		settings["train.lr"] = "0.1" // which a machine that pools does not know yet
	}
	o := Options{
		Machine: m, Names: []string{"machine 0 (a)", "machine 1 (b)", "machine 2 (c)"}, Without: p.without, Timeout: 8 * time.Second, StartTimeout: time.Minute,
		Progress: func() Progress { return Progress{} }, Notify: func(string) {},
		Differences: func(theirs map[string]string) string {
			if maps.Equal(theirs, settings) {
				return ""
			}
			return "another label"
		},
	}
	if p.atGate != "none" {
		o.Pooled = fmt.Appendf(nil, "%q", p.atGate)
	}
	c := New(o, 1)
	defer c.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if p.patience > 0 {
		time.AfterFunc(p.patience, cancel)
	}
	if p.atGate != "" {
		_, p.err = c.Meet(ctx, mesh, Hello{Settings: settings})
		return
	}
	outcome, err := c.Pool(ctx, mesh, Offer{Settings: settings, Totals: fmt.Appendf(nil, `"totals%d"`, m), Combine: combine})
	p.outcome = strings.Trim(string(outcome), `"`)
	p.err = err
}

func (p *pooler) sawTotals() bool { return bytes.Contains(p.heard, []byte(`"totals"`)) }

func (p *pooler) refused(reason string) bool {
	_, mismatch := errors.AsType[MismatchError](p.err)
	return mismatch && strings.Contains(p.err.Error(), reason)
}

func TestOnlyTheGathererSeesTotalsAndAllGetTheOutcome(t *testing.T) {
	for late := range 3 {
		machines := []*pooler{{}, {}, {}}
		machines[late].delay = 20 * time.Second
		runPoolers(t, joinTotals, machines...)
		for m, p := range machines {
			if p.outcome != "0+1+2" || p.sawTotals() != (m == 0) {
				t.Errorf("with machine %d late, machine %d has %q and the error %v, and heard %s", late, m, p.outcome, p.err, p.heard)
			}
		}
	}
}

func TestAMachineThatHasTheOutcomeGivesItAndNoTotalsLeave(t *testing.T) {
	for holder := range 3 {
		machines := []*pooler{{}, {}, {absent: true}}
		machines[holder] = &pooler{atGate: "stored"}
		runPoolers(t, joinTotals, machines...)
		for m, p := range machines {
			if m != holder && !p.absent && p.outcome != "stored" || machines[holder].sawTotals() {
				t.Errorf("with the outcome on machine %d, machine %d has %q and the error %v", holder, m, p.outcome, p.err)
			}
		}
	}
}

func TestNoTotalsGoToAMachineWithOtherSettings(t *testing.T) {
	for _, gatherer := range []*pooler{{label: "other"}, {label: "other", atGate: "none"}} {
		machines := []*pooler{gatherer, {}, {}}
		runPoolers(t, joinTotals, machines...)
		for m, p := range machines {
			if !p.refused("is set up for another run: another label") || p.sawTotals() {
				t.Errorf("machine %d has the error %v, and heard %s", m, p.err, p.heard)
			}
		}
	}
}

func TestAllHearWhyTheTotalsDoNotFit(t *testing.T) {
	machines := []*pooler{{}, {}, {}}
	runPoolers(t, func([][]byte) ([]byte, error) { return nil, errors.New("a column is missing") }, machines...)
	if slices.ContainsFunc(machines, func(p *pooler) bool { return !p.refused("a column is missing") }) {
		t.Errorf("the errors are %v, %v and %v", machines[0].err, machines[1].err, machines[2].err)
	}
}

func TestPoolingGoesOnWithoutAMachine(t *testing.T) {
	machines := []*pooler{{absent: true}, {without: []int{0}}, {without: []int{0}}}
	runPoolers(t, joinTotals, machines...)
	if machines[1].outcome != "+1+2" || machines[2].outcome != "+1+2" {
		t.Errorf("%+v and %+v", machines[1].err, machines[2].err)
	}
	machines = []*pooler{{absent: true}, {without: []int{0}}, {}}
	runPoolers(t, joinTotals, machines...)
	if !machines[1].refused("the same --without") || !machines[2].refused("the same --without") {
		t.Errorf("%v and %v", machines[1].err, machines[2].err)
	}
}

func TestTheWaitForTotalsEnds(t *testing.T) {
	machines := []*pooler{{}, {patience: time.Second}, {absent: true}}
	runPoolers(t, joinTotals, machines...)
	if err := machines[0].err; err == nil || !strings.Contains(err.Error(), "cluster.start_timeout), still missing: machine 1 (b)") {
		t.Error(err)
	}
	if !errors.Is(machines[1].err, context.Canceled) {
		t.Error(machines[1].err)
	}
}

func TestOversizedTotalsAreNotDecoded(t *testing.T) {
	if _, err := decodePooled(make([]byte, 70<<20)); err == nil || !strings.Contains(err.Error(), "the limit") {
		t.Error(err)
	}
}
