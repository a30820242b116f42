package experiment

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/starling-learn/starling/internal/runlog"
)

// damagedSize is what is left of a checkpoint that the simulation damages.
const damagedSize = 10

// storedRounds is what the simulation knows of the disks.
type storedRounds struct {
	// floor is the round before which the whole cluster must not resume.
	floor int
	// robbed is the nodes from which the simulation has taken every checkpoint, and which have saved none since.
	robbed map[string]bool
}

func (c *simulatedCluster) nodeDir(machine int, name string) string {
	return runlog.NodeDir(c.folder(machine), name)
}

func checkpointFile(dir string, round int) string {
	return filepath.Join(dir, fmt.Sprintf("checkpoint-%d.bin", round))
}

// checkpointsIn returns the rounds of a node's sound checkpoints, in rising order.
func checkpointsIn(dir string) (rounds []int) {
	entries, _ := os.ReadDir(dir) // a folder that is missing has none
	for _, entry := range entries {
		var round int
		if _, err := fmt.Sscanf(entry.Name(), "checkpoint-%d.bin", &round); err != nil {
			continue
		}
		if info, err := os.Stat(checkpointFile(dir, round)); err == nil && info.Size() > damagedSize {
			rounds = append(rounds, round)
		}
	}
	slices.Sort(rounds)
	return slices.Compact(rounds)
}

func (c *simulatedCluster) checkpointsOn(machine int) map[string][]int {
	rounds := map[string][]int{}
	for _, name := range c.nodesOf(machine) {
		rounds[name] = checkpointsIn(c.nodeDir(machine, name))
	}
	return rounds
}

// newestCommonRound returns the newest round that every node has on disk, or 0. It leaves out the
// robbed and the retired, as their loss must not cost the others theirs. It needs the lock.
func (c *simulatedCluster) newestCommonRound() (newest int) {
	nodes := 0
	holders := map[int]int{}
	for machine := range c.machines() {
		for name, rounds := range c.checkpointsOn(machine) {
			if len(rounds) > 0 {
				delete(c.stored.robbed, name)
			}
			if c.stored.robbed[name] || slices.Contains(c.retired, machine) {
				continue
			}
			nodes++
			for _, round := range rounds {
				holders[round]++
			}
		}
	}
	for round, count := range holders {
		if count == nodes {
			newest = max(newest, round)
		}
	}
	return newest
}

// rob takes stored rounds from a machine that is down.
func (c *simulatedCluster) rob(machine int, how action) {
	names := c.nodesOf(machine)
	dir := c.nodeDir(machine, names[0])
	before := c.checkpointsOn(machine)
	rounds := before[names[0]]
	var err error
	switch {
	case how == doDamage && len(rounds) > 0:
		err = os.Truncate(checkpointFile(dir, slices.Max(rounds)), damagedSize)
	case how == doLoseCheckpoints:
		for _, round := range rounds {
			err = errors.Join(err, os.Remove(checkpointFile(dir, round)))
		}
	case how == doEmpty && c.sharedFolder:
		for _, name := range names {
			err = errors.Join(err, os.RemoveAll(c.nodeDir(machine, name)))
		}
	case how == doEmpty:
		err = os.RemoveAll(c.folder(machine))
	}
	if err != nil {
		c.fail("disk", "%v", err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for name, left := range c.checkpointsOn(machine) {
		if len(left) == 0 && len(before[name]) > 0 {
			c.stored.robbed[name] = true
		}
	}
	c.stored.floor = min(c.stored.floor, c.newestCommonRound())
	c.processes[machine].err = errRobbed
}

// errRobbed takes the place of a process's result when its files are gone: it no longer counts as finished.
var errRobbed = errors.New("its files were lost")

// filesOn lists the files of a machine's nodes, with their sizes.
func (c *simulatedCluster) filesOn(machine int) (files []string) {
	for _, name := range c.nodesOf(machine) {
		entries, _ := os.ReadDir(c.nodeDir(machine, name)) // a folder that is missing has none
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil {
				files = append(files, fmt.Sprintf("%s/%s:%d", name, entry.Name(), info.Size()))
			}
		}
	}
	return files
}

// nodeResult is what a node has left in its folder.
type nodeResult struct {
	rounds []int     // of its log
	losses []float64 // likewise
	model  string    // the hash of its file; empty if it has none
}

func readResult(dir string) (r nodeResult, err error) {
	err = runlog.EachLine(filepath.Join(dir, runlog.MetricsFile), func(m runlog.Metrics) {
		r.rounds = append(r.rounds, m.Round)
		if m.TrainLoss != nil {
			r.losses = append(r.losses, *m.TrainLoss)
		}
	})
	if err != nil {
		return r, err
	}
	model, err := os.ReadFile(filepath.Join(dir, runlog.ModelFile))
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	r.model = fmt.Sprintf("%.8x", sha256.Sum256(model))
	return r, err
}
