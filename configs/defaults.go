package configs

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// Default returns the config that an empty file stands for.
func Default() *Config {
	return &Config{
		Mode: "gossip", Rounds: 100, Seed: 1,
		Data: Data{
			Name: "fashion-mini", TestFraction: 0.2, Missing: "refuse", Decimal: "auto", Encoding: "auto",
			Task: "classification", Layout: "auto", Partition: "iid", Shards: 2, Alpha: 0.5,
		},
		Model:   Model{Name: "mlp", Hidden: []int{200, 200}, Width: 1, RunningStats: true},
		Train:   Train{Optimizer: "sgd", LR: 0.05, Schedule: "steps", LRDecay: 0.1, Batch: 16, Steps: 5, Shuffle: true},
		Python:  Python{Threads: 1},
		Eval:    Eval{Every: 20},
		Graph:   Graph{Kind: "regular", Rewire: 0.1},
		Sharing: defaultSharing(),
		Federated: Federated{
			SampleRate: 1, Weighting: "samples", Keep: 1, Optimizer: "sgd", Beta2: 0.99, Epsilon: 0.001,
			Widths: []float64{0.7, 0.7, 0.75, 1}, Distill: 0.05, Temperature: 3, SecureRange: 100,
		},
		Privacy: Privacy{Delta: 1e-5, Clip: 1, Unit: "sample"},
		Robust:  Robust{Rule: "none", Liars: 1, Tolerance: 1.5},
		Coded:   Coded{Stragglers: 2, Delay: 2, Models: 3},
		Serve: Serve{
			Scheme: "berrut", K: 4, Stragglers: 1, TrainSteps: 10_000, Queries: 2000, Rate: 200,
			Window: 50 * time.Millisecond, Grace: 5 * time.Millisecond,
		},
		Network: Network{
			Transport: "libp2p", Timeout: 30 * time.Second, Patience: 10 * time.Minute,
			Clock: "real", RoundTime: 100 * time.Millisecond,
		},
		Cluster: Cluster{StartTimeout: 10 * time.Minute},
		Faults: Faults{
			OnLoss: "continue", StraggleDelay: 200 * time.Millisecond, Burst: 1, CorruptNoise: 10,
			Slowdown: 10, Away: time.Second, Attack: "flip",
		},
	}
}

// Resolved checks every value's range, and returns a copy in which the defaults that follow
// from other keys are filled in. Those that follow from files or from the graph stay open.
func (c *Config) Resolved() (*Config, error) {
	r := c.Clone()
	for _, k := range r.keys() {
		if err := k.check(); err != nil {
			return nil, r.Blame(k.name, err)
		}
	}
	if err := r.Faults.checkBurst(); err != nil {
		return nil, r.Blame("faults.burst", err)
	}
	if err := r.checkSecure(); err != nil {
		return nil, err
	}
	if err := r.checkRobust(); err != nil {
		return nil, err
	}
	if err := r.resolveClock(); err != nil {
		return nil, r.Blame("network.clock", err)
	}
	r.Data.Seed = cmp.Or(r.Data.Seed, new(r.Seed))
	r.resolveGraph()
	r.Sharing.resolve()
	r.Federated.resolve()
	return r, nil
}

// checkBurst refuses spells that are too short for the share of turns that straggle. At least one prompt turn
// lies between two spells, so spells of b turns fill at most b/(b+1) of all. A burst of 1 means no spells.
func (f Faults) checkBurst() error {
	shortest := f.Straggle / (1 - f.Straggle)
	if f.Burst > 1 && f.Burst < shortest {
		return fmt.Errorf("spells of %v turns cannot fill %v of all turns: faults.burst must be 1, or at least %.3g",
			f.Burst, f.Straggle, shortest)
	}
	return nil
}

// resolveClock gives the virtual clock the memory transport, unless the user has asked for what cannot go with that.
func (c *Config) resolveClock() error {
	const needs = `network.clock = "virtual" needs all nodes in one process, on the memory transport`
	switch {
	case c.Network.Clock != "virtual":
		return nil
	case c.usesCluster("listen"):
		return errors.New(needs + "; remove [cluster], or use the real clock")
	case c.Network.Transport != "memory" && c.setByUser("network.transport"):
		return errors.New(needs + `; set network.transport = "memory"`)
	}
	c.Network.Transport = "memory"
	return nil
}
