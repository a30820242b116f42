package graph

import (
	"bytes"
	"compress/gzip"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func generate(t testing.TB, o Options) *Graph {
	t.Helper()
	g, err := Generate(o)
	if err != nil {
		t.Fatalf("%+v: %v", o, err)
	}
	return g
}

func TestGeneratedGraphsAreConnectedAndRepeatable(t *testing.T) {
	for n := 1; n <= 40; n++ {
		for _, kind := range []string{"ring", "star", "full", "regular", "smallworld", "random"} {
			for _, degree := range []int{0, 2, 6, n - 1} {
				if degree >= n || degree == 1 && n > 2 {
					continue
				}
				o := Options{Kind: kind, Nodes: n, Degree: degree, Rewire: 0.5, Seed: int64(n)}
				g := generate(t, o)
				if g.Nodes() != n || len(g.Components()) != 1 || !slices.Equal(g.Edges(), generate(t, o).Edges()) {
					t.Fatalf("%+v: edges %v", o, g.Edges())
				}
				for node := range n {
					if kind == "regular" && (g.Degree(node) != g.Degree(0) || degree > 0 && g.Degree(node) != degree) {
						t.Fatalf("%+v: node %d has degree %d", o, node, g.Degree(node))
					}
				}
			}
		}
	}
}

func TestKnownShapes(t *testing.T) {
	for _, c := range []struct {
		Options
		edges, diameter int
		gap             float64
	}{
		{Options{Kind: "ring", Nodes: 1}, 0, 0, 1},
		{Options{Kind: "ring", Nodes: 2}, 1, 1, 1},
		{Options{Kind: "ring", Nodes: 2000}, 2000, 1000, 2 * (1 - math.Cos(2*math.Pi/2000)) / 3},
		{Options{Kind: "star", Nodes: 6}, 5, 2, 1.0 / 6},
		{Options{Kind: "full", Nodes: 8}, 28, 1, 1},
		{Options{Kind: "torus", Nodes: 20}, 40, 4, 2 * (1 - math.Cos(2*math.Pi/5)) / 5},
		{Options{Kind: "smallworld", Nodes: 8, Degree: 3}, 12, 2, 0.5},
	} {
		g := generate(t, c.Options)
		if len(g.Edges()) != c.edges || g.Diameter() != c.diameter || math.Abs(g.SpectralGap()-c.gap) > 1e-6*c.gap {
			t.Errorf("%+v: %d edges, diameter %d, gap %v", c, len(g.Edges()), g.Diameter(), g.SpectralGap())
		}
	}
}

func TestRandomGraphsHaveTheirMeanDegree(t *testing.T) {
	for _, kind := range []string{"random", "smallworld"} {
		o := Options{Kind: kind, Nodes: 5000, Degree: 8, Rewire: 0.1}
		g := generate(t, o)
		if mean := 2 * float64(len(g.Edges())) / 5000; math.Abs(mean-8) > 0.2 {
			t.Errorf("%s: mean degree %v", kind, mean)
		}
		o.Seed++
		if slices.Equal(g.Edges(), generate(t, o).Edges()) {
			t.Errorf("%s ignores the seed", kind)
		}
	}
}

func TestWeightsAndGapAgainstADenseMatrix(t *testing.T) {
	for n := 2; n < 120; n += 7 {
		g := generate(t, Options{Kind: "random", Nodes: n, Seed: 3})
		w := mat.NewSymDense(n, nil)
		for i := range n {
			sum := 0.0
			for j := range n {
				sum += g.Weight(i, j)
				if g.Weight(i, j) != g.Weight(j, i) || g.Weight(i, j) < 0 {
					t.Fatalf("weights %d–%d: %v and %v", i, j, g.Weight(i, j), g.Weight(j, i))
				}
				w.SetSym(i, j, g.Weight(i, j))
			}
			if math.Abs(sum-1) > 1e-12 {
				t.Fatalf("row %d sums to %v", i, sum)
			}
		}
		var eigen mat.EigenSym
		eigen.Factorize(w, false)
		values := eigen.Values(nil)
		if want := 1 - max(math.Abs(values[0]), math.Abs(values[n-2])); math.Abs(g.SpectralGap()-want) > 1e-6*want {
			t.Errorf("%d nodes: gap %v, want %v", n, g.SpectralGap(), want)
		}
	}
}

func TestImpossibleGraphsAreRefused(t *testing.T) {
	for want, o := range map[string]Options{
		"must be even":         {Kind: "regular", Nodes: 15, Degree: 3},
		"only 1 others":        {Kind: "regular", Nodes: 2, Degree: 3},
		"pairs":                {Kind: "regular", Nodes: 4, Degree: 1},
		"prime":                {Kind: "torus", Nodes: 13},
		"limit is 1 to 100000": {Kind: "ring", Nodes: 1_000_000},
		"limit of 5000000":     {Kind: "full", Nodes: 50_000},
		`did you mean "ring"`:  {Kind: "rign", Nodes: 4},
	} {
		if _, err := Generate(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: error %v, want %q", o, err, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := [][2]int{{0, 1}, {1, 2}, {1, 3}}
	for name, text := range map[string]string{
		"clean":                "4\n0 1\n1 2\n1 3\n",
		"both ways":            "4\n0 1\n1 0\n2 1\n1 2\n3 1",
		"NetworkX":             "# made by a script\n0 1 {}\n1 2 {}\n\n1 3 {}\n",
		"spreadsheet":          "My graph;\nsource;target\n\"0\";\"1\"\n1;2\n;\n1;3\n",
		"padded count":         "4,\n0,1\n1,\t2 # a comment\n1,3\n",
		"numbered header":      "A tree of 4 nodes\nnode1,node2\n0,1\n1,2\n1,3\n",
		"Markdown":             "```text\n0 1\n1 2\n1 3\n```\n",
		"NumPy":                "0.0e+00 1.0e+00\n1.0e+00 2.0e+00\n1.0e+00 3.0e+00\n",
		"unit weights":         "0 1 {'weight': 1.0}\n1 2 {'colour': '#f00', 'weight': 1}\n1 3 {'weight': np.float64(1.0)}\n",
		"a column of ones":     "source,target,weight\n0,1,1.0\n1,2,1\n1,3,1\n",
		"an empty column":      ",4\n,0,1\n,1,2\n,1,3\n",
		"a.adjlist":            "# by NetworkX\n0 1\n1 2 3\n2\n3\n",
		"unordered.adjlist.gz": "3\n1 0 2 3\n2\n0\n",
		"edges.adjlist":        "4\n0 1\n1 2\n1 3\n",
		"a.adj":                "4\n1\n\n0 2 3\n1\n1\n\n",
		"one way.ADJ":          "4\n# hub\n\n0 2 3\n\n\n",
	} {
		if g, err := parse(name, text, false); err != nil || g.Nodes() != 4 || !slices.Equal(g.Edges(), want) {
			t.Errorf("%s: graph %v, error %v", name, g, err)
		}
	}
}

func TestBadFilesNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"16\n0 1\n\n3 16\n":              "g:4: node 16 does not exist: line 1 declares 16 nodes, numbered 0 to 15",
		"0 1\n2 2\n":                     "g:2: node 2 is linked to itself",
		"0 1 0.5\n":                      `g:1: "0.5" is not a node id`,
		"n0 n1\n":                        `g:1: "n0" is not a node id`,
		"3\n1 2\n0\n0\n":                 "g:3: an edge is two node ids",
		"0,1\n#REF!,2\n":                 `g:2: "#REF!" is not a node id`,
		"n/a,1\n0,1\n":                   `g:1: "n/a" is not a node id`,
		"from,to\n,1\n1,2\n":             "g:2: this edge lacks its second node",
		"from,to\n,7\n1,2\n":             "g:2: this edge lacks its second node",
		"from,to\n0,\n1,2\n":             "g:2: this edge lacks its second node",
		"0,1\n1,\n2,3\n":                 "g:2: this edge lacks its second node",
		"6 5\n0 1\n1 2\n2 3\n3 4\n4 5\n": "g:1: this line may be an edge, or say that there are 6 nodes and 5 edges",
		"4 3\n1 2\n2 3\n3 4\n":           "g:1: this line may be an edge",
		"0 1 {'weight': 0.5}\n":          "g:1: this edge has the weight 0.5",
		"0 1 1\n1 2 2\n":                 "g:1: an edge is two node ids",
		"0 -1\n":                         "g:1: node -1 does not exist",
		"1000000\n":                      "g:1: 1000000 nodes is out of range",
		"0 99999999999\n":                "g:1: node 99999999999 is over the limit",
		"# nothing\n":                    "g: the file holds no graph",
	} {
		if _, err := parse("g", text, false); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: error %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("4\n0 1\n1 2 {}\n", false)
	f.Add("3\n1\n0 2\n1\n", true)
	f.Fuzz(func(t *testing.T, text string, adjacency bool) {
		name := "g.edges"
		if adjacency {
			name = "g.adj"
		}
		g, err := parse(name, text, false)
		if err != nil {
			return
		}
		var saved strings.Builder
		_, _ = g.WriteTo(&saved)
		again, err := parse("g", saved.String(), false)
		if err != nil || again.Nodes() != g.Nodes() || !slices.Equal(again.Edges(), g.Edges()) {
			t.Fatalf("%q does not survive saving: %v", text, err)
		}
	})
}

func TestNetworkXRingIsReadWhenGzipped(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, "# ring\n0 1 5\n1 2\n2 3\n3 4\n4 5\n5\n")
	_ = w.Close()
	path := filepath.Join(t.TempDir(), "ring.adjlist.gz")
	if err := os.WriteFile(path, packed.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	g, err := Load(path)
	if want := [][2]int{{0, 1}, {0, 5}, {1, 2}, {2, 3}, {3, 4}, {4, 5}}; err != nil || !slices.Equal(g.Edges(), want) {
		t.Fatalf("graph %v, error %v", g, err)
	}
	if err := os.WriteFile(path, packed.Bytes()[:packed.Len()-4], 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(path); err == nil {
		t.Error("a file that is cut short was read")
	}
}
