package experiment

import (
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/node/codedtrain"
	"github.com/starling-learn/starling/node/coding"
)

func (p *plan) codedTrain() (pat *pattern, err error) {
	c := p.config
	o := &codedtrain.Options{Deadline: c.Coded.Deadline}
	err = inTurn(p.settleNodes(0, ""),
		func() (err error) {
			o.Code, err = coding.NewCode(*c.Nodes, c.Coded.Stragglers, c.Coded.Delay)
			return c.Blame("nodes", err)
		},
		p.settleRates,
		func() error { return p.place(1) },
		func() error { return p.loadShared(nil) },
		p.prepareModel,
		func() (err error) { pat, err = p.star(); return })
	if err != nil {
		return nil, err
	}
	a := p.task.Arch
	if a.BatchNorm {
		return nil, p.blame("model.name", "coded-train cannot train %s: with batch norm, a gradient is not a sum over the parts of its batch", a.Spec.Name)
	}
	o.Task, o.Train, o.Rates, o.Straggler = p.task, p.wholeTrainingSet(), c.Coded.LRs, p.straggler()
	pat.maxPayload = o.MaxPayload()
	pat.role = func(n *node.Node) (node.Role, error) {
		if n.ID == p.nodes {
			return codedtrain.NewMaster(n, o, p.data.test), nil
		}
		return codedtrain.NewWorker(n, o), nil
	}
	size, slot := int64(4*a.Size), int64(p.nodes*(2*frameOverhead+o.JobSize()+o.ResultSize()))
	pat.traffic = slot * int64(c.Rounds)
	pat.memory, err = p.trainerMemory(a, size)
	pat.memory += size*int64(len(o.Rates)+2+len(p.local)*(2+(o.Code.S+1)*(o.Code.T+1))) + slot*int64(o.Code.T+2)
	pat.details = [][2]string{{"code", fmt.Sprintf("%d stragglers, a delay of %d; %d models with rates %.3g", o.Code.S, o.Code.T, len(o.Rates), o.Rates)}}
	return pat, err
}

func (p *plan) wholeTrainingSet() node.Shard {
	return node.Shard{Set: p.data.shared.Train, Indices: flat.Indices(p.data.shared.Train.Len())}
}

func (p *plan) settleRates() error {
	switch c := &p.config.Coded; {
	case c.Models <= c.Delay:
		return p.blame("coded.models", "coded.models = %d is out of range: a gradient can be %d slots late, so it must be at least %d", c.Models, c.Delay, c.Delay+1)
	case len(c.LRs) == 0 && c.Models == 1:
		c.LRs = []float64{0.01}
	case len(c.LRs) == 0:
		c.LRs = floats.Span(make([]float64, c.Models), 0.01, 0.1)
	case len(c.LRs) != c.Models:
		return p.blame("coded.lrs", "coded.lrs has %d rates, but coded.models = %d", len(c.LRs), c.Models)
	}
	return nil
}
