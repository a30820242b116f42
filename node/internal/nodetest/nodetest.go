// Package nodetest runs roles in tests, on one machine without the rest of an experiment.
package nodetest

import (
	"context"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/golden"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/models/nn"
)

// alone is a cluster of one machine whose nodes may skip and run ahead, so that a test can leave one behind.
type alone struct{ *cluster.Cluster }

func (alone) Behind() bool   { return true }
func (alone) Ahead(int) bool { return false }

// Nodes returns a node for each link, with a folder each, for a run of so many rounds.
func Nodes(t *testing.T, rounds int, links []transport.Link) []*node.Node {
	t.Helper()
	dir := t.TempDir()
	machine := &node.Machine{
		Rounds: rounds, Seed: 1, Pool: nn.NewPool(2), Control: alone{cluster.New(cluster.Options{}, len(links))},
		Notify: func(string, string) {}, Announce: func(string, string) {}, Excluded: func(int) bool { return false },
		Name: func(id int) string { return fmt.Sprint("node ", id) },
	}
	nodes := make([]*node.Node, len(links))
	for id, link := range links {
		nodes[id] = &node.Node{Machine: machine, ID: id, Link: link, Log: runlog.NewNode(dir, id)}
		if err := nodes[id].Begin(runlog.Origin{}); err != nil {
			t.Fatal(err)
		}
		nodes[id].StartClock(time.Now())
	}
	return nodes
}

// Task returns plain SGD, one unshuffled batch a round, from the golden starting model.
func Task(t *testing.T, spec nn.Spec, batch int) *node.Task {
	t.Helper()
	a, err := nn.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return &node.Task{Arch: a, Initial: golden.Params(a.Layout), Optimizer: nn.OptimizerOptions{Rate: 0.01}, Batch: batch, Steps: 1}
}

// Shard returns count of the golden samples, from first on.
func Shard(task *node.Task, first, count int) node.Shard {
	return node.Shard{Set: golden.Samples{Channels: task.Arch.Spec.Input[0], Classes: task.Arch.Spec.Classes}, Indices: flat.Indices(first + count)[first:]}
}

// Run plays the roles to their end, and returns the first error.
func Run(ctx context.Context, roles ...node.Role) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, role := range roles {
		group.Go(func() error { return role.Run(ctx) })
	}
	return group.Wait()
}

// Lines reads one of a node's logs.
func Lines[T any](t *testing.T, n *node.Node, log string) (lines []T) {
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
