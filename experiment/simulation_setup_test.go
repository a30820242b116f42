package experiment

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/runlog"
)

// A round takes about two and a half seconds, so a run is long enough for a timed checkpoint.
const (
	simulatedRounds       = 32
	simulatedTraining     = 1500 * time.Millisecond
	simulatedTransfer     = 600 * time.Millisecond
	simulatedLatency      = 20 * time.Millisecond
	simulatedTimeout      = 8 * time.Second
	simulatedPatience     = 90 * time.Second
	simulatedStartTimeout = time.Minute
)

// algorithms are what the simulated clusters run. Most keep state that a resume must restore.
var algorithms = []string{
	"graph.kind=ring",
	"graph.kind=full train.momentum=0.9",
	"graph.kind=ring sharing.strategy=choco sharing.alpha=0.3",
	"graph.kind=dynamic graph.degree=2 sharing.strategy=topk sharing.alpha=0.3",
	"mode=fedavg",
	"mode=fedavg federated.sample_rate=0.6 federated.keep=0.3 federated.error_feedback=true",
}

// setup is a cluster and what it runs.
type setup struct {
	algorithm       string
	shares          []int // nodes by machine
	checkpointEvery int
	abortOnLoss     bool
	sharedFolder    bool
	quorum          int  // 0 for all
	alwaysResume    bool // a machine's first start is with --resume too, as under a launcher
}

func (s setup) String() string {
	return fmt.Sprintf("%s; nodes by machine %v, checkpoint_every %d, abort on loss %t, shared folder %t, "+
		"quorum %d, always resume %t",
		s.algorithm, s.shares, s.checkpointEvery, s.abortOnLoss, s.sharedFolder, s.quorum, s.alwaysResume)
}

func (s setup) machines() int { return len(s.shares) }

func (s setup) federated() bool { return strings.Contains(s.algorithm, "fedavg") }

// aligned is false without the barrier, where nodes have rounds of their own, and the bits depend on timing.
func (s setup) aligned() bool { return !strings.Contains(s.algorithm, "synchronous=false") }

// nodesOf returns the names of a machine's nodes. The coordinator comes first.
func (s setup) nodesOf(machine int) (names []string) {
	if machine == 0 && s.federated() {
		names = append(names, runlog.Coordinator)
	}
	for rank := range s.shares[machine] {
		names = append(names, fmt.Sprint(sum(s.shares[:machine])+rank))
	}
	return names
}

// fixture is what all schedules share: the data, the secret, and the results of unbroken runs.
type fixture struct {
	dir string

	mu      sync.Mutex
	results map[string]map[string]nodeResult // by algorithm and number of nodes, and then by node
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{dir: quickDir(t), results: map[string]map[string]nodeResult{}}
	random := rng.New(1, "simulated data")
	table := "x,y,label\n"
	for row := range 50 {
		label := float64(row % 2)
		table += fmt.Sprintf("%.3f,%.3f,%v\n", label+random.NormFloat64(), random.NormFloat64()-label, label)
	}
	for name, content := range map[string]string{"data.csv": table, "secret": strings.Repeat("s", minSecret)} {
		if err := os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

// config returns that of a setup's algorithm in one process.
func (f *fixture) config(t *testing.T, s setup) *configs.Config {
	c := configs.Default()
	for assignment := range strings.FieldsSeq("model.hidden=4 train.steps=1 train.batch=4 eval.every=0 " + s.algorithm) {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	c.Nodes = new(sum(s.shares))
	c.Rounds = simulatedRounds
	c.Data.Path = filepath.Join(f.dir, "data.csv")
	c.Data.TestPath = c.Data.Path
	c.Network.Transport = "memory"
	return c
}

// clusterConfig returns that of a setup's machines. Nothing ever dials its addresses.
func (f *fixture) clusterConfig(t *testing.T, s setup) *configs.Config {
	c := f.config(t, s)
	c.Network.Transport = "libp2p"
	c.Network.Timeout = simulatedTimeout
	c.Network.Patience = simulatedPatience
	c.Cluster.StartTimeout = simulatedStartTimeout
	c.Cluster.SecretFile = filepath.Join(f.dir, "secret")
	c.Cluster.NodesPerMachine = s.shares
	for machine := range s.shares {
		c.Cluster.Machines = append(c.Cluster.Machines, fmt.Sprint("127.0.0.1:", 7000+100*machine))
	}
	c.Log.CheckpointEvery = s.checkpointEvery
	if s.quorum > 0 {
		c.Cluster.Quorum = new(s.quorum)
	}
	if s.abortOnLoss {
		c.Faults.OnLoss = "abort"
	}
	return c
}

// unbroken returns each node's result of a run in one process, which has no cluster and no simulated network.
func (f *fixture) unbroken(t *testing.T, s setup) map[string]nodeResult {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := fmt.Sprint(s.algorithm, " on ", sum(s.shares))
	if f.results[key] != nil {
		return f.results[key]
	}
	out := quickDir(t)
	mustRun(t, f.config(t, s), Options{Out: out})
	results := map[string]nodeResult{}
	for machine := range s.shares {
		for _, name := range s.nodesOf(machine) {
			result, err := readResult(runlog.NodeDir(out, name))
			if err != nil {
				t.Fatal(err)
			}
			results[name] = result
		}
	}
	f.results[key] = results
	return results
}
