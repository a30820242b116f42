// Package nodetest runs roles in tests, on one machine without the rest of an experiment.
package nodetest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/models"
)

// alone is a cluster of one machine whose nodes may skip and run ahead, so that a test can leave one behind.
type alone struct{ *cluster.Cluster }

func (alone) Behind() bool   { return true }
func (alone) Ahead(int) bool { return false }

// Nodes returns a node for each link, with a folder each, for a run of so many rounds.
func Nodes(t *testing.T, rounds int, links []transport.Link) []*role.Node {
	t.Helper()
	dir := t.TempDir()
	machine := &role.Machine{
		Rounds: rounds, Seed: 1, RateKey: "train.lr", Cores: role.NewCores(2), Control: alone{cluster.New(cluster.Options{}, len(links))},
		Notify: func(string, string) {}, Announce: func(string, string) {}, Excluded: func(int) bool { return false },
		Name: func(id int) string { return fmt.Sprint("node ", id) }, MachineOf: func(int) int { return 0 },
	}
	nodes := make([]*role.Node, len(links))
	for id, link := range links {
		nodes[id] = &role.Node{Machine: machine, ID: id, Link: link, Log: runlog.NewNode(dir, id)}
		if err := nodes[id].Begin(runlog.Origin{}); err != nil {
			t.Fatal(err)
		}
		nodes[id].StartClock(time.Now())
	}
	return nodes
}

// Spec names a built-in model and its data, as the golden files do.
type Spec struct {
	Name    string
	Input   [3]int
	Classes int
	Hidden  []int
	Width   float64
	Exits   []int
}

// Config returns a resolved config for plain SGD, with one unshuffled batch a round.
func (s Spec) Config(batch int) *configs.Config {
	c, _ := configs.Default().Resolved() // the defaults are in range
	c.Model.Name = s.Name
	c.Model.Hidden = s.Hidden
	c.Model.Width = s.Width
	c.Train = configs.Train{Optimizer: "sgd", LR: 0.01, Batch: batch, Steps: 1}
	c.Federated.Exits = s.Exits
	return c
}

// Model returns the native model of a config, which starts from the golden values. It keeps the config.
func (s Spec) Model(t *testing.T, c *configs.Config) learning.Model {
	t.Helper()
	schema := datasets.Schema{Shape: s.Input, Classes: make([]string, s.Classes)}
	m, err := models.Native(learning.Request{Config: c, Schema: schema, Scale: c.Mode == "scalefl"})
	if err != nil {
		t.Fatal(err)
	}
	copy(m.Initial(), golden.Params(*m.Layout()))
	return m
}

// Shard returns count of the golden samples, from first on.
func (s Spec) Shard(first, count int) learning.Shard {
	set := golden.Samples{Channels: s.Input[0], Classes: s.Classes}
	return learning.Shard{Set: set, Indices: flat.Indices(first + count)[first:]}
}

// Run plays the roles to their end, and returns the first error.
func Run(ctx context.Context, roles ...role.Role) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, role := range roles {
		group.Go(func() error { return role.Run(ctx) })
	}
	return group.Wait()
}

// Lines reads one of a node's logs.
func Lines[T any](t *testing.T, n *role.Node, log string) (lines []T) {
	t.Helper()
	err := n.Log.Flush()
	if err == nil {
		err = runlog.EachLine(n.Log.Path(log), func(line T) { lines = append(lines, line) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// Tampered is a link whose incoming events pass through a function, which may change, drop or add to them.
type Tampered struct {
	transport.Link
	Change func(transport.Event) []transport.Event

	ready []transport.Event
}

// Receive implements transport.Link.
func (l *Tampered) Receive(ctx context.Context) (transport.Event, error) {
	for len(l.ready) == 0 {
		e, err := l.Link.Receive(ctx)
		if err != nil {
			return e, err
		}
		l.ready = l.Change(e)
	}
	e := l.ready[0]
	l.ready = l.ready[1:]
	return e, nil
}

// Edited returns an event with a changed copy of its frame.
func Edited(e transport.Event, edit func(*wire.Frame)) transport.Event {
	f := wire.New(e.Frame.Header, 0)
	f.Payload = append(f.Payload, e.Frame.Payload...)
	edit(f)
	return transport.Event{From: e.From, Frame: f}
}
