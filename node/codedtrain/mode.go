// Package codedtrain is the mode that trains several models in rotation with a sequential gradient code, so that
// the master can move on without its slowest workers and still apply exact gradients.
// A config selects it with mode = "coded-train".
package codedtrain

import (
	"fmt"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/lrschedule"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/node/internal/coding"
)

// Mode joins this package to package experiment. Its type is internal, so programs have no use for it.
func Mode() mode.Mode { return mode.Mode{Name: "coded-train", Outline: outline} }

// options is what the master and the workers have in common.
type options struct {
	Model learning.Differentiable
	Code  *coding.Code
	// Samples is the whole training set, which every worker has. Batch is how many make one part of a slot.
	Samples learning.Shard
	Batch   int
	// Rates has one learning rate per model. There are more than Code.T models, so that
	// a model's gradient is decoded before its next turn.
	Rates     []float64
	Schedule  lrschedule.Schedule // scales them, by slot
	Deadline  time.Duration       // 0: twice the recent median reply time
	Straggler role.Straggler
	Lossy     bool // faults.drop or faults.churn loses messages
	// Regression says that the loss is a squared error, whose steps need a guard.
	Regression bool
}

func (o *options) size() int { return o.Model.Layout().Size }

func outline(c *configs.Config, _ *mode.Server) (mode.Outline, error) {
	code, err := coding.NewCode(mode.Nodes(c), c.Coded.Stragglers, c.Coded.Delay)
	if err != nil {
		return mode.Outline{}, c.Blame("nodes", err)
	}
	if err := checkLosses(c, code); err != nil {
		return mode.Outline{}, err
	}
	rates, err := chooseRates(c)
	return mode.Outline{
		Nodes: code.N, Hubs: []string{runlog.Coordinator}, Rounds: c.Rounds, Unit: "rounds",
		Data: mode.Whole, Native: "gradients",
		Plan: func(site mode.Site) (*mode.Plan, error) { return plan(c, site, code, rates) },
	}, err
}

// checkLosses refuses faults under which a slot would hardly ever get enough results to be decoded.
func checkLosses(c *configs.Config, code *coding.Code) error {
	const leastChance = 0.02
	f := c.Faults
	if f.Drop == 0 && f.Churn == 0 {
		return nil
	}
	// The job and the result must both arrive. At worst, being there for the one says nothing about the other.
	arrives := (1 - f.Drop) * (1 - f.Churn)
	silent := distuv.Binomial{N: float64(code.N), P: 1 - arrives*arrives}
	if silent.CDF(float64(code.S)) >= leastChance {
		return nil
	}
	key := "faults.drop"
	if f.Churn > f.Drop {
		key = "faults.churn"
	}
	return mode.Blame(c, key, "with faults.drop = %v and faults.churn = %v, about %.1f of the %d workers fail to answer "+
		"a slot, and coded.stragglers = %d may, so under %v%% of all tries would succeed; lower %s, or raise coded.stragglers",
		f.Drop, f.Churn, silent.Mean(), code.N, code.S, 100*leastChance, key)
}

// chooseRates returns each model's learning rate.
func chooseRates(c *configs.Config) ([]float64, error) {
	coded := c.Coded
	switch {
	case coded.Models <= coded.Delay:
		return nil, mode.Blame(c, "coded.models",
			"coded.models = %d is out of range: a gradient can be %d slots late, so it must be at least %d",
			coded.Models, coded.Delay, coded.Delay+1)
	case len(coded.LRs) == 0 && coded.Models == 1:
		return []float64{0.01}, nil
	case len(coded.LRs) == 0:
		return floats.Span(make([]float64, coded.Models), 0.01, 0.1), nil
	case len(coded.LRs) != coded.Models:
		return nil, mode.Blame(c, "coded.lrs", "coded.lrs has %d rates, but coded.models = %d", len(coded.LRs), coded.Models)
	}
	return c.Coded.LRs, nil
}

func plan(c *configs.Config, site mode.Site, code *coding.Code, rates []float64) (*mode.Plan, error) {
	links, err := mode.Star(c, code.N, 1)
	if err != nil {
		return nil, err
	}
	model := site.Model.(learning.Differentiable) // as the outline has asked
	if !model.Additive() {
		return nil, mode.Blame(c, "model.name",
			"coded-train cannot train %s: with batch norm, a gradient is not a sum over the parts of its batch",
			c.Model.Name)
	}
	o := &options{
		Model: model, Code: code, Samples: learning.Whole(site.Data.Common), Batch: c.Train.Batch, Rates: rates,
		Schedule: lrschedule.Of(c), Deadline: c.Coded.Deadline, Straggler: mode.Straggler(c),
		Regression: site.Data.Schema.Target != nil, Lossy: c.Faults.Drop > 0 || c.Faults.Churn > 0,
	}
	p := &mode.Plan{
		Links: links, MaxPayload: max(o.jobSize(), o.resultSize()),
		Role: func(n *role.Node) (role.Role, error) {
			if n.ID == code.N {
				return newMaster(n, o, model.NewLearner(site.Data.Coordinator(n.ID))), nil
			}
			return newWorker(n, o), nil
		},
		Settle: func(saved *configs.Config) { saved.Coded.LRs = rates },
		Details: [][2]string{{"code", fmt.Sprintf("%d stragglers, a delay of %d; %d models with rates %.3g",
			code.S, code.T, len(rates), rates)}},
	}
	p.Traffic = o.slotTraffic() * int64(c.Rounds)
	p.Memory, err = o.estimateMemory(site)
	return p, err
}

// slotTraffic returns the bytes of one slot's jobs and results.
func (o *options) slotTraffic() int64 {
	return int64(o.Code.N * (2*mode.FrameOverhead + o.jobSize() + o.resultSize()))
}

// estimateMemory returns what this machine's nodes take. The master has its models, and each worker its
// gradients for the open slots. Each has a sum in float64, which is as large as two vectors.
func (o *options) estimateMemory(site mode.Site) (int64, error) {
	vector := 4 * int64(o.size())
	masterVectors := len(o.Rates) + 2
	workerVectors := (o.Code.S+1)*(o.Code.T+1) + 2
	vectors := int64(masterVectors + len(site.Local)*workerVectors)
	frames := o.slotTraffic() * int64(o.Code.T+2)
	cores, err := site.CoreMemory(o.Model, vector)
	return cores + vector*vectors + frames, err
}
