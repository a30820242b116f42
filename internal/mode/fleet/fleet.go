// Package fleet draws from a run's seed how its nodes differ: which are slow, when each is away, and which messages
// are lost. Every answer follows from the question alone, so there is no state to save, and all machines agree.
package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/system/optional"
)

// Fleet describes the numbered nodes. Hubs, such as a coordinator, are never slow or away. The zero value has no faults.
type Fleet struct {
	seed      int64
	nodes     int
	roundTime time.Duration
	faults    configs.Faults
	slow      map[int]bool
}

// New returns the fleet of a resolved config that has so many numbered nodes.
func New(c *configs.Config, nodes int) Fleet {
	f := Fleet{seed: c.Seed, nodes: nodes, roundTime: c.Network.RoundTime, faults: c.Faults, slow: map[int]bool{}}
	if c.Faults.Slow > 0 {
		count := max(1, int(math.Round(c.Faults.Slow*float64(nodes))))
		for _, id := range rng.New(c.Seed, "slow nodes").Perm(nodes)[:count] {
			f.slow[id] = true
		}
	}
	return f
}

// Slowdown returns how many times slower than the others a node trains.
func (f *Fleet) Slowdown(id int) float64 {
	if f.slow[id] {
		return f.faults.Slowdown
	}
	return 1
}

// RoundTime returns how long a node trains for a round on the virtual clock.
func (f *Fleet) RoundTime(id int) time.Duration {
	return time.Duration(float64(f.roundTime) * f.Slowdown(id))
}

// Drops reports whether a message of a round is lost on its way. Those between two hubs never are.
func (f *Fleet) Drops(from, to, round int) bool {
	if f.faults.Drop == 0 || min(from, to) >= f.nodes {
		return false
	}
	return rng.New(f.seed, "drop", from, to, round).Float64() < f.faults.Drop
}

// Lies reports whether a node is one of the simulated liars.
func (f *Fleet) Lies(id int) bool { return slices.Contains(optional.List(f.faults.Liars), id) }

// Churns reports whether nodes are ever away.
func (f *Fleet) Churns() bool { return f.faults.Churn > 0 }

// Back returns when a node is next there. That is now, unless it is away.
//
// A node's time is cut into periods of away/churn, from an offset of its own. Each period has one spell, at a random
// place. Its length is uniform around faults.away, as widely as fits. So the share of time away is faults.churn.
func (f *Fleet) Back(id int, now time.Duration) time.Duration {
	if !f.Churns() || id >= f.nodes {
		return now
	}
	// A tiny share would give a period that no Duration holds, so the rare spells come after any run has ended.
	const longestPeriod = 50 * 365 * 24 * time.Hour
	away := f.faults.Away
	period := time.Duration(min(float64(away)/f.faults.Churn, float64(longestPeriod)))
	offset := time.Duration(rng.New(f.seed, "churn offset", id).Int64N(int64(period)))
	for {
		number := (now + offset) / period
		r := rng.New(f.seed, "churn", id, int(number))
		spread := min(away, period-away)
		length := away - spread + time.Duration(r.Int64N(2*int64(spread)+1))
		leaves := number*period - offset + time.Duration(r.Int64N(int64(period-length)+1))
		if now < leaves || now >= leaves+length {
			return now
		}
		now = leaves + length // the next spell may follow at once
	}
}
