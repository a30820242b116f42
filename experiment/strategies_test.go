package experiment

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/sharing"
)

// embedded is a wrapper as a user would write it. It has only the methods of sharing.Strategy.
type embedded struct{ sharing.Strategy }

func embed(inner sharing.Strategy, _ sharing.Setup) (sharing.Strategy, error) {
	return embedded{inner}, nil
}

// wrapAsMine returns options in which the strategy "mine" wraps a built-in one.
func wrapAsMine(t *testing.T, name string, wrap func(sharing.Strategy, sharing.Setup) (sharing.Strategy, error)) Options {
	t.Helper()
	inner, err := sharing.BuiltIn(name)
	if err != nil {
		t.Fatal(err)
	}
	return Options{Out: t.TempDir(), Definitions: []sharing.Definition{inner.Wrap("mine", wrap)}}
}

// sharedLogs returns the logs of shared indices in a run folder, one after the other.
func sharedLogs(t *testing.T, dir string) []byte {
	t.Helper()
	var all []byte
	err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.Name() != runlog.SharedFile {
			return err
		}
		content, err := os.ReadFile(path)
		all = append(all, content...)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestAWrappedStrategyRunsAndLogsAsTheBuiltInOne(t *testing.T) {
	for name, key := range map[string]string{"topk": "alpha=0.3", "jwins": "level=2", "delta": "step=8"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bare := Options{Out: t.TempDir()}
			want := mustRun(t, small(t, "log.scores=true sharing.strategy="+name+" sharing."+key), bare)
			wrapped := wrapAsMine(t, name, embed)
			got := mustRun(t, small(t, "log.scores=true sharing.strategy=mine sharing.options."+key), wrapped)
			expectSame(t, "wrapped", got, want)

			gotLogs := sharedLogs(t, wrapped.Out)
			wantLogs := sharedLogs(t, bare.Out)
			if !bytes.Equal(gotLogs, wantLogs) || (len(gotLogs) == 0) != (name == "delta") {
				t.Errorf("the logs differ, or are missing: %d and %d bytes", len(gotLogs), len(wantLogs))
			}
		})
	}
}

// losesOne hides one neighbour's message of round 2 from the strategy inside it.
type losesOne struct {
	sharing.Strategy
	lastMerged *int // how many messages the latest round's average was of
}

func (l losesOne) Merge(round int, x []float32, received []sharing.Message) error {
	if round == 2 {
		received = received[1:]
	}
	*l.lastMerged = len(received)
	return l.Strategy.Merge(round, x, received)
}

func TestAWrappedDeltaCatchesUpAfterALoss(t *testing.T) {
	var lastMerged int
	o := wrapAsMine(t, "delta", func(inner sharing.Strategy, s sharing.Setup) (sharing.Strategy, error) {
		if s.Node == 0 {
			return losesOne{inner, &lastMerged}, nil
		}
		return embedded{inner}, nil
	})
	summary, err := Run(t.Context(), small(t, "graph.kind=ring sharing.strategy=mine"), o)
	if err != nil || summary.Status != runlog.Degraded {
		t.Fatalf("no message counts as missed: summary %+v, error %v", summary, err)
	}
	if lastMerged != 2 {
		t.Errorf("in the last round, node 0 merged %d of its 2 neighbours' messages", lastMerged)
	}
}

// silent shares nothing, and reports the indices and scores that it is given.
type silent struct {
	sharing.Stateless
	setup   sharing.Setup
	indices []int32
	scores  []float32
}

func (s silent) Share(dst []byte, _ int, _ []float32) ([]byte, error) {
	s.setup.Observe(s.indices, s.scores)
	return dst, nil
}

func (silent) Merge(int, []float32, []sharing.Message) error { return nil }

// defineMine returns options in which "mine" is a silent strategy with the given plan.
func defineMine(t *testing.T, plan sharing.Plan, indices []int32, scores []float32) Options {
	plan.New = func(s sharing.Setup) (sharing.Strategy, error) {
		return silent{setup: s, indices: indices, scores: scores}, nil
	}
	mine := sharing.Definition{Name: "mine", Plan: func(sharing.Setup) (sharing.Plan, error) { return plan, nil }}
	return Options{Out: t.TempDir(), Definitions: []sharing.Definition{mine}}
}

func TestAUsersSizesAreInTheEstimates(t *testing.T) {
	estimate := func(o Options) [2]int64 {
		p, err := awaitPlan(t.Context(), small(t, "sharing.strategy=mine"), o, nil)
		if err != nil {
			t.Fatal(err)
		}
		return [2]int64{p.work.Traffic, p.work.Memory}
	}
	base := estimate(defineMine(t, sharing.Plan{}, nil, nil))
	if factory := estimate(withMine(t, Options{})); factory != base {
		t.Errorf("a bare factory is estimated at %v, and an empty plan at %v", factory, base)
	}
	if got := estimate(defineMine(t, sharing.Plan{Payload: 1}, nil, nil)); got[0] >= base[0] {
		t.Errorf("a small payload gives the traffic %d, against %d", got[0], base[0])
	}
	for _, plan := range []sharing.Plan{{State: 1000}, {StatePerNeighbour: 1000}, {Scratch: 1000}} {
		if got := estimate(defineMine(t, plan, nil, nil)); got[1] < base[1]+1000 {
			t.Errorf("%+v gives the memory %d, against %d", plan, got[1], base[1])
		}
	}
}

func TestAUsersIndicesAreCheckedAndLogged(t *testing.T) {
	config := small(t, "sharing.strategy=mine log.shared=true rounds=2")
	plan := sharing.Plan{ChoosesIndices: true, Parts: []sharing.Tensor{{Name: "buckets", Size: 4}}}
	good := defineMine(t, plan, []int32{0, 3}, nil)
	mustRun(t, config, good)
	if log := sharedLogs(t, good.Out); !bytes.Contains(log, []byte(`"length":4,"parts":[{"name":"buckets","shape":[4]}]`)) {
		t.Errorf("the log is %q", log)
	}
	for want, o := range map[string]Options{
		"the index 1,":           defineMine(t, plan, []int32{2, 1}, nil),
		"the index -1,":          defineMine(t, plan, []int32{-1}, nil),
		"the index 4,":           defineMine(t, plan, []int32{4}, nil),
		"1 scores for 4 indices": defineMine(t, plan, []int32{0}, []float32{1}),
	} {
		if _, err := Run(t.Context(), config, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestABadStrategyIsRefusedWithItsCause(t *testing.T) {
	delta := wrapAsMine(t, "delta", embed)
	failing := func(sharing.Setup) (sharing.Plan, error) { return sharing.Plan{}, errors.New("too small") }
	for _, c := range []struct {
		assignments string
		options     Options
		want        string
	}{
		{"sharing.strategy=mine graph.kind=dynamic", delta, "the strategy mine needs the same neighbours"},
		{"sharing.strategy=mine sharing.options.gain=2", delta, "sharing.options.gain must be above 0 and below 2, not 2"},
		{"sharing.strategy=mine sharing.options.gian=1", delta, `sharing.options.gian is not a key of this strategy`},
		{"sharing.strategy=mina", delta, `did you mean "mine"?`},
		{"sharing.strategy=mine", withMine(t, delta), `2 of your strategies are named "mine"`},
		{"", Options{Definitions: []sharing.Definition{{Name: "full"}}}, `"full" is a built-in strategy`},
		{"sharing.strategy=mine", Options{Definitions: []sharing.Definition{{Name: "mine", Plan: failing}}}, "mine: too small"},
		{"sharing.strategy=jwins sharing.alphas=[]", Options{}, "--set sharing.alphas: sharing.alphas needs at least one value"},
	} {
		_, err := Check(small(t, c.assignments), c.options)
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.assignments, err, c.want)
		}
	}
}
