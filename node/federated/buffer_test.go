package federated

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starling-learn/starling/configs"
	faults "github.com/starling-learn/starling/internal/mode/fleet"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/transport/transporttest"
	"github.com/starling-learn/starling/internal/net/transport/virtual"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

// buffered gives a fleet a buffer.
func (f fleet) buffered(k int) fleet {
	f.Buffer = k
	for _, r := range f.roles[:f.ID] {
		r.(*client).KeepsJobs = true
	}
	return f
}

// onClock plays a role on the virtual clock.
type onClock struct {
	role.Role
	link *virtual.Link
}

func (c onClock) Run(ctx context.Context) error {
	defer c.link.Leave()
	if err := c.link.Start(ctx); err != nil {
		return err
	}
	return c.Role.Run(ctx)
}

// unequal puts a fleet on the virtual clock, with a third of its clients slow.
func (f fleet) unequal() fleet {
	c := configs.Default()
	c.Faults.Slow = 0.34
	c.Faults.Slowdown = 3.7
	f.Fleet = faults.New(c, f.ID)
	o := virtual.Options{Keep: func(*virtual.Snapshot) error { return nil }}
	for range f.nodes {
		o.Lines = append(o.Lines, transporttest.UniformLine(0, 0))
	}
	world := virtual.New(o)
	for id, n := range f.nodes {
		n.Virtual = world.Link(id)
		n.Link = n.Virtual
		f.roles[id] = onClock{f.roles[id], n.Virtual}
	}
	return f
}

// plainFedBuff is the paper's rule, for clients that all work. It returns the model, and each step's staleness.
func plainFedBuff(t *testing.T, s setting, f fleet, rounds int) (x []float32, staleness [][]int) {
	type job struct {
		client, version int
		done            time.Duration
		change          []float64
	}
	var learners []node.Learner
	for id, size := range s.Sizes {
		learners = append(learners, f.Model.NewLearner(learning.Assignment{Node: id, Train: s.Spec.Shard(100*id, size), Fresh: true}))
	}
	x = slices.Clone(f.Model.Initial())
	var jobs, arrived []job
	var now time.Duration
	had := slices.Repeat([]int{-1}, len(learners))
	for len(staleness) < rounds {
		version := len(staleness)
		for id, learner := range learners {
			busy := slices.ContainsFunc(jobs, func(j job) bool { return j.client == id })
			due := slices.ContainsFunc(jobs, func(j job) bool { return j.done == now })
			if busy || due || had[id] == version {
				continue
			}
			had[id] = version
			trained := slices.Clone(x)
			if _, err := learner.Train(t.Context(), version, trained); err != nil {
				t.Fatal(err)
			}
			j := job{client: id, version: version, done: now + f.Fleet.RoundTime(id)}
			for i := range x {
				j.change = append(j.change, float64(trained[i]-x[i]))
			}
			jobs = append(jobs, j)
		}
		slices.SortFunc(jobs, func(a, b job) int { return cmp.Or(cmp.Compare(a.done, b.done), a.client-b.client) })
		now = jobs[0].done
		arrived = append(arrived, jobs[0])
		jobs = jobs[1:]
		if len(arrived) < f.Buffer {
			continue
		}
		slices.SortStableFunc(arrived, func(a, b job) int { return a.client - b.client })
		samples := 0
		for _, j := range arrived {
			samples += s.Sizes[j.client]
		}
		var behind []int
		for _, j := range arrived {
			behind = append(behind, version-j.version)
			share := float64(s.Sizes[j.client]) / float64(samples) / math.Sqrt(float64(1+version-j.version))
			for i := range x {
				x[i] += float32(share * j.change[i])
			}
		}
		staleness = append(staleness, behind)
		arrived = nil
	}
	return x, staleness
}

func TestFedBuffMatchesAPlainTwin(t *testing.T) {
	s := three
	s.Sizes = []int{4, 5, 6, 9, 4, 7}
	for _, k := range []int{1, 3, 5} {
		f := s.start(t, 25, memory.New(7)).buffered(k).unequal().run(t)
		want, wantStaleness := plainFedBuff(t, s, f, 25)
		var staleness [][]int
		for _, line := range nodetest.Lines[runlog.Metrics](t, f.Node, runlog.MetricsFile) {
			staleness = append(staleness, line.Staleness)
		}
		if !slices.EqualFunc(staleness, wantStaleness, slices.Equal) || slices.Max(slices.Concat(staleness...)) == 0 {
			t.Errorf("K = %d: staleness %v, want %v", k, staleness, wantStaleness)
		}
		if !slices.EqualFunc(f.params, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
			t.Errorf("K = %d: the model is %v, want %v", k, f.params[:4], want[:4])
		}
	}
}

func TestStaleChangesKeepVariancesPositive(t *testing.T) {
	s := setting{
		Spec:  nodetest.Spec{Name: "resnet8", Input: [3]int{1, 4, 4}, Classes: 3, Width: 0.125},
		Sizes: []int{40, 40, 40, 40, 40, 40}, Batch: 2, Keep: 0.5,
	}
	f := s.start(t, 6, memory.New(7)).buffered(1).unequal().run(t)
	variances := 0
	for _, tensor := range f.Model.Layout().Tensors {
		if !strings.HasSuffix(tensor.Name, "running_var") {
			continue
		}
		variances++
		if got := tensor.Of(f.params); slices.Min(got) < 0 || slices.Equal(got, tensor.Of(f.Model.Initial())) {
			t.Errorf("%s is %v", tensor.Name, got)
		}
	}
	if variances == 0 {
		t.Error("the model has no variance")
	}
}

func TestABufferGoesOnWithoutALostClientOrAnUnsoundChange(t *testing.T) {
	f := three.start(t, 3, tampered(only(1, lost))).buffered(3).run(t)
	expectClients(t, f, 1, []int{0, 1, 2}, []int{0, 2}, []int{0, 2})
	poisoned := func(e transport.Event) transport.Event { return nodetest.Edited(e, poison) }
	f = three.start(t, 3, tampered(only(1, poisoned))).buffered(3).run(t)
	expectClients(t, f, 1, []int{0, 1, 2}, []int{0, 2}, []int{0, 1, 2})
}

func TestNewsOfAnOldLossDoesNotEndTheWaitForANewChange(t *testing.T) {
	for _, k := range []int{0, 3} {
		for _, kind := range []wire.Kind{wire.Missed, wire.Dropped} {
			links := tampered(func(e transport.Event) []transport.Event {
				return []transport.Event{{From: e.From, Frame: wire.New(wire.Header{Kind: kind, Round: 0}, 0)}, e}
			})
			f := three.start(t, 2, links)
			if k > 0 {
				f = f.buffered(k)
			}
			expectClients(t, f.run(t), 0, []int{0, 1, 2}, []int{0, 1, 2})
		}
	}
}

func TestJobsOfFormat1AreReadAndLaterOnesRefused(t *testing.T) {
	const stored = "\x24\x00\x00\x00" + `{"format":1,"working":{"0":3,"2":5}}`
	f := three.start(t, 1, memory.New(4)).buffered(2).unequal()
	if err := f.restoreJobs(strings.NewReader(stored)); err != nil || !maps.Equal(f.buffer.working, map[int]int{0: 3, 2: 5}) {
		t.Errorf("jobs %v, error %v", f.buffer.working, err)
	}
	if f.restoreJobs(strings.NewReader(strings.Replace(stored, ":1", ":2", 1))) == nil {
		t.Error("format 2 is accepted")
	}
}
