package experiment_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/net/porttest"
)

// Machine 0 writes into its summary all that the other has told it of its nodes.
func TestLabelCountsLeaveAMachineOnlyIfTheDataIsShared(t *testing.T) {
	enterWorkbench(t)
	for name, c := range map[string]struct {
		assignments string
		leave       bool
	}{
		"private gossip": {onSites, false},
		"private fedavg": {onSites + inFedAvg, false},
		"shared gossip":  {"nodes=3", true},
	} {
		t.Run(name, func(t *testing.T) {
			nodes := summaryIn(t, runOnTwoMachines(t, c.assignments+" cluster.nodes_per_machine=1,2")[0]).Nodes
			if len(nodes) != 3 {
				t.Fatalf("machine 0 knows of %d nodes, want 3", len(nodes))
			}
			if nodes[0].Labels == nil {
				t.Error("machine 0 lacks the label counts of its own node")
			}
			for _, node := range nodes[1:] {
				if left := node.Labels != nil; left != c.leave {
					t.Errorf("for node %d of machine 1, machine 0 has the label counts %v", node.ID, node.Labels)
				}
			}
		})
	}
}

// runOnTwoMachines gives each machine a folder of its own, and returns those.
func runOnTwoMachines(t *testing.T, assignments string) []string {
	t.Helper()
	port := porttest.Reserve(t, 8)
	config := configOf(t, assignments+" network.transport=libp2p cluster.secret_file=secret")
	config.Cluster.Machines = []string{fmt.Sprint("127.0.0.1:", port), fmt.Sprint("127.0.0.1:", port+4)}
	folders := []string{t.TempDir(), t.TempDir()}
	errs := make([]error, len(folders))
	var machines sync.WaitGroup
	for machine, out := range folders {
		machines.Go(func() {
			_, errs[machine] = experiment.Run(t.Context(), config, experiment.Options{Out: out, Machine: machine})
		})
	}
	machines.Wait()
	check(t, errors.Join(errs...))
	return folders
}
