package coverage

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/runlog/sharedlog"
	"github.com/starling-learn/starling/sharing"
)

var header = sharedlog.Header{
	Length:     6,
	Parts:      []sharedlog.Part{{Name: "w", Shape: []int{2, 2}}, {Name: "b", Shape: []int{2}}},
	LowerBound: 0.25,
}

func write(t *testing.T, dir, name string, content []byte) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

// logOf encodes rounds. In a nil one the node was away.
func logOf(rounds ...[]int32) []byte {
	log := header.AppendStart(nil)
	for i, indices := range rounds {
		if indices != nil {
			log = header.AppendIndices(log, i+1, indices)
		}
	}
	return log
}

func find(t *testing.T, dir string) *Logs {
	t.Helper()
	l, err := Find(dir)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func analyse(t *testing.T, l *Logs, g *graph.Graph) (nodes []*Node, s *Summary) {
	t.Helper()
	s, err := l.Analyse(t.Context(), g, func(n *Node) error {
		nodes = append(nodes, n)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return nodes, s
}

func TestMeasuresOfAWorkedExample(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "nodes/0/shared.bin", logOf([]int32{0, 4}, []int32{0, 5}, []int32{1, 5}, []int32{0, 4}))
	torn := logOf([]int32{0, 1}, nil, []int32{1, 2}, []int32{1, 4}, []int32{3})
	write(t, dir, "nodes/1/shared.bin", torn[:len(torn)-1])
	g, _ := graph.New(2, [][2]int{{0, 1}})
	nodes, s := analyse(t, find(t, dir), g)
	for i, c := range []struct {
		Measures
		want string
	}{
		{nodes[0].Parts[0].Measures, "share 0.25 never 2 gap 4 rounds 0.333 neighbours 0.667 below 2 false"},
		{nodes[0].Parts[1].Measures, "share 0.5 never 0 gap 2 rounds 0.333 neighbours 0.333 below 0 true"},
		{nodes[1].Measures, "share 0.333 never 2 gap 3 rounds 0.5 neighbours 0.5 below 0 true"},
		{s.Measures, "share 0.333 never 4 gap 4 rounds 0.375 neighbours 0.5 below 2 false"},
	} {
		got := fmt.Sprintf("share %.3g never %d gap %d rounds %.3g neighbours %.3g below %d %v",
			c.Share, c.NeverShared, c.LongestGap, *c.RoundOverlap, *c.NeighbourOverlap, c.BelowBound, *c.BoundMet)
		if got != c.want {
			t.Errorf("case %d:\n got %s\nwant %s", i, got, c.want)
		}
	}
	if !slices.Equal(nodes[1].Counts, []int32{1, 3, 1, 0, 1, 0}) || s.NeverSharedByAny != 1 || s.Rounds != 4 {
		t.Errorf("counts %v, summary %+v", nodes[1].Counts, s)
	}
}

// The tally comes from the receiving side: a neighbour that starts from zero moves exactly where a value arrived.
func TestCountsEqualWhatANeighbourReceives(t *testing.T) {
	const n, rounds = 300, 30
	for _, name := range []string{"topk", "lowerbound"} {
		definition, err := sharing.BuiltIn(name)
		if err != nil {
			t.Fatal(err)
		}
		setup := sharing.Setup{Initial: make([]float32, n)}
		if name == "lowerbound" {
			setup.Options = map[string]any{"lower_bound": 0.2}
		}
		plan, err := definition.Prepare(setup)
		if err != nil {
			t.Fatal(err)
		}
		h := sharedlog.Header{Length: n, Parts: []sharedlog.Part{{Name: "x", Shape: []int{n}}}}
		receiver, _ := plan.New(setup)
		log := h.AppendStart(nil)
		round := 0
		want := make([]int32, n)
		x := make([]float32, n)
		r := rand.New(rand.NewPCG(1, 2))
		setup.Observer = func(indices []int32, _ []float32) { log = h.AppendIndices(log, round+1, indices) }
		sender, _ := plan.New(setup)
		for ; round < rounds; round++ {
			for i := range x {
				x[i] += (1 + r.Float32()) * float32(i+1)
			}
			payload, _ := sender.Share(nil, round, x)
			theirs := make([]float32, n)
			err := receiver.Merge(round, theirs, []sharing.Message{{Weight: 0.5, Payload: payload}})
			if err != nil || sender.Merge(round, x, nil) != nil {
				t.Fatal(err)
			}
			for i, v := range theirs {
				if v != 0 {
					want[i]++
				}
			}
		}
		dir := t.TempDir()
		write(t, dir, "nodes/0/shared.bin", log)
		if nodes, _ := analyse(t, find(t, dir), nil); !slices.Equal(nodes[0].Counts, want) || nodes[0].Sent < rounds*n/10 {
			t.Errorf("%s: counts %v, want %v", name, nodes[0].Counts, want)
		}
	}
}

type watched struct {
	stream
	onClose func()
}

func (w watched) Close() error {
	w.onClose()
	return w.stream.Close()
}

func TestFewLogsAreOpenAtOnce(t *testing.T) {
	const n = 5 * blockSize
	dir := t.TempDir()
	for id := range n {
		write(t, dir, fmt.Sprintf("nodes/%d/shared.bin", id), logOf([]int32{int32(id % 2)}))
	}
	l := find(t, dir)
	open := 0
	most := 0
	for id, plain := range l.open {
		l.open[id] = func() (stream, error) {
			s, err := plain()
			open, most = open+1, max(most, open+1)
			return watched{s, func() { open-- }}, err
		}
	}
	g, _ := graph.Generate(graph.Options{Kind: "full", Nodes: n})
	if _, s := analyse(t, l, g); most > 2*blockSize || open != 0 || *s.NeighbourOverlap != float64(n/2-1)/(n-1) {
		t.Errorf("%d logs open at most, %d at the end, overlap %v", most, open, *s.NeighbourOverlap)
	}
}

func TestMemoryDoesNotGrowWithRounds(t *testing.T) {
	liveAtTheEnd := func(rounds int) (live int64) {
		dir := t.TempDir()
		write(t, dir, "nodes/0/shared.bin", logOf(slices.Repeat([][]int32{{1, 4}}, rounds)...))
		l := find(t, dir)
		plain := l.open[0]
		l.open[0] = func() (stream, error) {
			s, err := plain()
			return watched{s, func() {
				var m runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&m)
				live = int64(m.HeapAlloc)
			}}, err
		}
		analyse(t, l, nil)
		return live
	}
	if extra := liveAtTheEnd(100_000) - liveAtTheEnd(10); extra > 100_000 {
		t.Errorf("100,000 rounds hold %d bytes more than 10", extra)
	}
}

func TestSharedParamsFolders(t *testing.T) {
	dir := t.TempDir()
	round := func(key, indices string) []byte {
		return fmt.Appendf(nil, `{"order": ["w", "b"], "shapes": {"b": [2], "w": [2, 2]}, "%s": %s, "alpha": 0.3}`, key, indices)
	}
	write(t, dir, "machine1/args.json", []byte(`{"machine_id": 1, "machines": 2, "procs_per_machine": [3]}`))
	write(t, dir, "machine1/shared_params/1/9_shared_params.json", round("8", "[5, 0]"))
	write(t, dir, "machine1/shared_params/1/10_shared_params.json", round("9", "[2, 0]"))
	write(t, dir, "machine1/shared_params/1/11_shared_params.json", round("10", "[1]")[:30])
	for _, from := range []string{"", "machine1", "machine1/shared_params", "machine1/shared_params/1"} {
		nodes, _ := analyse(t, find(t, filepath.Join(dir, from)), nil)
		n := nodes[0]
		if n.ID != 4 || !slices.Equal(n.Counts, []int32{2, 0, 1, 0, 0, 1}) || *n.RoundOverlap != 0.5 || n.Parts[1].Name != "b" {
			t.Errorf("from %q: %+v", from, n)
		}
	}
	write(t, dir, "machine1/shared_params/1/11_shared_params.json", round("10", "[7]"))
	if l := find(t, dir); l.Length != 8 || l.Parts[0].Name != "coefficients" {
		t.Errorf("indices beyond the model gave %+v", l.Header)
	}
	for _, bad := range [][]byte{round("8", "[-1]"), round("7", "[1]"), round("8", "[1]")[:30], []byte(`{"order": ["w"], "shapes": {}}`)} {
		write(t, dir, "machine1/shared_params/1/9_shared_params.json", bad)
		if _, err := Find(dir); err == nil || !strings.Contains(err.Error(), "9_shared_params.json") {
			t.Errorf("%s: error %v", bad, err)
		}
	}
}
