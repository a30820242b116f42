package federated

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

type setting struct {
	Name              string
	Spec              nodetest.Spec
	Sizes, Levels     []int
	Batch             int
	Uniform, Feedback bool
	Keep, Distill     float64
	Widths            []float64
	// Clients has those whose changes arrive, by round, and Keys further ones of [federated].
	Clients [][]int
	Keys    map[string]any
	Change  golden.Digest
	secure  *security
}

type fleet struct {
	*coordinator
	config *configs.Config
	roles  []role.Role
	nodes  []*role.Node
}

// federated returns the table with the setting's keys, and the defaults that follow from them.
func (s setting) federated(t *testing.T) configs.Federated {
	c := configs.Default()
	for key, value := range s.Keys {
		if err := c.Set(fmt.Sprint("federated.", key, "=", value)); err != nil {
			t.Fatal(err)
		}
	}
	c, err := c.Resolved()
	if err != nil {
		t.Fatal(err)
	}
	return c.Federated
}

func (s setting) start(t *testing.T, rounds int, links []transport.Link) fleet {
	c := s.Spec.Config(s.Batch)
	c.Rounds = rounds
	c.Federated = s.federated(t)
	c.Federated.Exits = s.Spec.Exits
	c.Train.Epochs = 1
	c.Train.Momentum = 0.9
	c.Train.WeightDecay = 0.01
	c.Federated.Distill = s.Distill
	c.Federated.Widths = s.Widths
	if len(s.Widths) > 0 {
		c.Mode = "scalefl"
	}
	model := s.Spec.Model(t, c)
	o := &options{
		Model: model, Levels: []*level{newLevel(model, model)}, LevelOf: make([]int, len(s.Sizes)), SampleRate: 1,
		Uniform: s.Uniform, Keep: s.Keep, ErrorFeedback: s.Feedback, Rule: ruleOf(c.Federated), Secure: s.secure,
	}
	if scalable, ok := model.(learning.Scalable); ok {
		o.ScaleFL, o.Levels, o.LevelOf = true, nil, s.Levels
		for _, sub := range scalable.Levels() {
			o.Levels = append(o.Levels, newLevel(model, sub))
		}
	}
	f := fleet{config: c, nodes: nodetest.Nodes(t, rounds, links)}
	for id, size := range s.Sizes {
		client, err := newClient(f.nodes[id], o, learning.Assignment{Node: id, Train: s.Spec.Shard(100*id, size), Fresh: true})
		if err != nil {
			t.Fatal(err)
		}
		f.roles = append(f.roles, client)
	}
	f.coordinator = newCoordinator(f.nodes[len(s.Sizes)], o, learning.Assignment{Test: s.Spec.Shard(0, 8), Fresh: true}).(*coordinator)
	f.roles = append(f.roles, f.coordinator)
	return f
}

func (f fleet) run(t *testing.T) fleet {
	t.Helper()
	if err := nodetest.Run(t.Context(), f.roles...); err != nil {
		t.Fatal(err)
	}
	return f
}

// links returns the links of a case, on which the clients that it leaves out of a round have no result for it.
func (s setting) links() []transport.Link {
	links := memory.New(len(s.Sizes) + 1)
	hub := len(s.Sizes)
	links[hub] = &nodetest.Tampered{Link: links[hub], Change: func(e transport.Event) []transport.Event {
		if s.Clients != nil && e.Frame.Kind == wire.Result && !slices.Contains(s.Clients[e.Frame.Round], e.From) {
			e = nodetest.Edited(e, func(f *wire.Frame) { f.Kind = wire.Missed })
		}
		return []transport.Event{e}
	}}
	return links
}

func TestRoundsMatchPyTorch(t *testing.T) {
	var cases []setting
	golden.Load(t, "testdata/golden.json", &cases)
	golden.OnEveryPath(t, func(t *testing.T) {
		for _, c := range cases {
			rounds := max(2, len(c.Clients))
			f := c.start(t, rounds, c.links()).run(t)
			c.Change.Check(t, c.Name, *f.Model.Layout(), golden.Change(f.params, f.Model.Initial()), 2e-3)
			for id, level := range c.Levels { // only its own sub-model travels
				sent := f.nodes[id].BytesSent / int64(rounds)
				if size := int64(4 * f.Levels[level].Layout().Size); sent < size || sent > size+64 {
					t.Errorf("client %d sent %d bytes for a model of %d", id, f.nodes[id].BytesSent, size)
				}
			}
		}
	})
}

var three = setting{Spec: nodetest.Spec{Name: "linear", Input: [3]int{9, 1, 1}, Classes: 3}, Sizes: []int{4, 5, 6}, Batch: 4, Keep: 1}

// tampered changes what the coordinator gets from the clients in round 1.
func tampered(change func(transport.Event) []transport.Event) []transport.Link {
	links := memory.New(4)
	links[3] = &nodetest.Tampered{Link: links[3], Change: func(e transport.Event) []transport.Event {
		if e.Frame.Kind == wire.Result && e.Frame.Round == 1 {
			return change(e)
		}
		return []transport.Event{e}
	}}
	return links
}

func poison(f *wire.Frame) { copy(f.Payload[28:], rawfloat.Bytes([]float32{float32(math.NaN())})) }

func (f fleet) clientsByRound(t *testing.T) (clients [][]int) {
	for _, line := range nodetest.Lines[runlog.Metrics](t, f.Node, runlog.MetricsFile) {
		clients = append(clients, line.Clients)
	}
	return clients
}

func expectClients(t *testing.T, f fleet, missed int, want ...[]int) {
	t.Helper()
	if got := f.clientsByRound(t); !slices.EqualFunc(got, want, slices.Equal) || f.Missed != missed {
		t.Errorf("clients by round %v, %d missed; want %v, %d", got, f.Missed, want, missed)
	}
}

func only(client int, instead func(transport.Event) transport.Event) func(transport.Event) []transport.Event {
	return func(e transport.Event) []transport.Event {
		if e.From == client {
			e = instead(e)
		}
		return []transport.Event{e}
	}
}

func lost(e transport.Event) transport.Event {
	return transport.Event{Kind: transport.Lost, From: e.From}
}

func TestAClientThatDiesInMidRoundIsLeftOut(t *testing.T) {
	expectClients(t, three.start(t, 3, tampered(only(1, lost))).run(t), 2, []int{0, 1, 2}, []int{0, 2}, []int{0, 2})
}

func TestANaNUpdateIsRejectedAndItsSenderNamed(t *testing.T) {
	f := three.start(t, 3, tampered(only(1, func(e transport.Event) transport.Event { return nodetest.Edited(e, poison) }))).run(t)
	expectClients(t, f, 1, []int{0, 1, 2}, []int{0, 2}, []int{0, 1, 2})
	if events := nodetest.Lines[runlog.Event](t, f.Node, runlog.EventsFile); len(events) != 1 || *events[0].Peer != 1 || !strings.Contains(events[0].Detail, "NaN") {
		t.Errorf("events %+v", events)
	}
}

func TestAReplyFromTheFutureIsNotWaitedFor(t *testing.T) {
	future := func(e transport.Event) transport.Event {
		return nodetest.Edited(e, func(f *wire.Frame) { f.Round = 99 })
	}
	expectClients(t, three.start(t, 3, tampered(only(0, future))).run(t), 1, []int{0, 1, 2}, []int{1, 2}, []int{0, 1, 2})
}

func TestTheRunFailsWithoutAnyUsableClient(t *testing.T) {
	for want, change := range map[string]func(transport.Event) transport.Event{
		"in round 2, every reply was rejected": func(e transport.Event) transport.Event { return nodetest.Edited(e, poison) },
		"in round 2, no client is left":        lost,
	} {
		f := three.start(t, 3, tampered(func(e transport.Event) []transport.Event { return []transport.Event{change(e)} }))
		if err := nodetest.Run(t.Context(), f.roles...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
	f := three.start(t, 50, memory.New(4))
	f.config.Train.LR = 1e30
	if _, diverged := errors.AsType[role.DivergedError](nodetest.Run(t.Context(), f.roles...)); !diverged {
		t.Error("a huge rate did not end the run")
	}
}

func TestLateRepliesAreDiscardedAndARoundWithoutAnyKeepsTheModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := func(slow ...int) fleet {
			links := memory.New(4)
			for _, id := range slow { // its reply comes in the middle of the next round
				links[id] = transport.Emulate(links[id], transporttest.UniformLine(1500*time.Millisecond, 0))
			}
			f := three.start(t, 3, links)
			f.Deadline = time.Second
			defer time.Sleep(time.Minute) // on the fake clock, for the last replies
			return f.run(t)
		}
		expectClients(t, run(2), 3, []int{0, 1}, []int{0, 1}, []int{0, 1})
		f := run(0, 1, 2)
		if expectClients(t, f, 9, nil, nil, nil); !slices.Equal(f.params, f.Model.Initial()) {
			t.Error("the model moved")
		}
	})
}

func TestEveryClientGetsALevel(t *testing.T) {
	if got := dealLevels([]float64{0.5, 0, 0.3, 0.2}, 7, 1); slices.IsSorted(got) || !slices.Equal(slices.Sorted(slices.Values(got)), []int{0, 0, 0, 0, 2, 2, 3}) {
		t.Errorf("levels %v", got)
	}
}
