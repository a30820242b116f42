package experiment

import (
	"fmt"
	"math"
	"slices"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/models/nn"
	"github.com/starling-learn/starling/node/federated"
)

// calibrationSamples is enough for batch norm's statistics to settle.
const calibrationSamples = 5000

// star returns a pattern in which the coordinator is linked to every other node.
func (p *plan) star() (*pattern, error) {
	hub := p.nodes
	others := slices.Delete(flat.Indices(len(p.places)), hub, hub+1)
	var edges [][2]int
	for _, id := range others {
		edges = append(edges, [2]int{id, hub})
	}
	g, err := graph.New(len(p.places), edges)
	if err != nil {
		return nil, p.config.Blame("nodes", err)
	}
	return &pattern{graph: g, peers: g.Neighbours, linked: func(a, b int) bool { return a == hub != (b == hub) }}, nil
}

func (p *plan) straggler() node.Straggler {
	f := p.config.Faults
	return node.Straggler{Chance: f.Straggle, Burst: f.Burst, Delay: f.StraggleDelay}
}

func (p *plan) federated() (pat *pattern, err error) {
	c, f := p.config, p.config.Federated
	o := &federated.Options{
		ScaleFL: c.Mode == "scalefl", SampleRate: f.SampleRate, Uniform: f.Weighting == "uniform",
		Keep: f.Keep, ErrorFeedback: f.ErrorFeedback, Deadline: f.Deadline,
	}
	if o.ScaleFL && len(f.Levels) > 0 {
		err = p.settleNodes(len(f.Levels), "federated.levels")
	} else {
		err = p.settleNodes(0, "")
	}
	prepare := p.prepareFedAvg
	if o.ScaleFL {
		prepare = p.prepareScaleFL
	}
	err = inTurn(err,
		func() error { return p.place(1) },
		p.loadShards,
		func() error { return prepare(o) },
		func() (err error) { pat, err = p.star(); return })
	if err != nil {
		return nil, err
	}
	o.Task, o.Straggler, o.AskClients = p.task, p.straggler(), p.data.test.Set == nil || o.ScaleFL && f.LocalValidation > 0
	pat.maxPayload = o.MaxPayload()
	pat.role = func(n *node.Node) (node.Role, error) {
		if n.ID == p.nodes {
			return federated.NewCoordinator(n, o, p.data.test, p.calibration()), nil
		}
		return federated.NewClient(n, o, p.data.train[n.ID], p.data.ownTest[n.ID]), nil
	}
	return pat, p.sizeFederated(pat, o)
}

func (p *plan) prepareFedAvg(o *federated.Options) error {
	if err := p.prepareModel(); err != nil {
		return err
	}
	o.Levels, o.LevelOf = []*federated.Level{federated.NewLevel(p.task.Arch, p.task.Arch)}, make([]int, p.nodes)
	return nil
}

func (p *plan) prepareScaleFL(o *federated.Options) (err error) {
	f := &p.config.Federated
	o.Uniform, o.Keep, o.Distill = true, 1, nn.Distillation{Weight: f.Distill, Temperature: f.Temperature}
	if err := p.settleExits(); err != nil {
		return err
	}
	if o.LevelOf, err = p.clientLevels(); err != nil {
		return err
	}
	spec := fromconfig.Model(p.config.Model, p.data.schema)
	spec.Width, spec.Exits, spec.BatchStats = slices.Max(f.Widths), f.Exits, true
	if err := p.prepareTask(spec); err != nil {
		return err
	}
	for level, width := range f.Widths {
		spec.Width, spec.LastExit = width, (level+1)%len(f.Widths)
		sub, err := nn.New(spec)
		if err != nil {
			return p.blame("federated.widths", "federated.widths, level %d: %w", level, err)
		}
		o.Levels = append(o.Levels, federated.NewLevel(p.task.Arch, sub))
	}
	return p.holdOutLocally()
}

func (p *plan) settleExits() error {
	f, name := &p.config.Federated, p.config.Model.Name
	blocks, err := nn.ResNetBlocks(name)
	switch levels := len(f.Widths); {
	case err != nil:
		return p.blame("model.name", "scalefl needs a ResNet: %w", err)
	case levels == 0 || !slices.IsSorted(f.Widths):
		return p.blame("federated.widths", "federated.widths must list a width for each level, smallest first")
	case levels-1 > blocks:
		return p.blame("federated.widths", "federated.widths has %d levels, but %s has only %d blocks to put their exits after", levels, name, blocks)
	case len(f.Exits) == 0:
		f.Exits = federated.DefaultExits(blocks, levels)
	case len(f.Exits) != levels-1:
		return p.blame("federated.exits", "federated.exits has %d entries, but the %d levels of federated.widths need %d", len(f.Exits), levels, levels-1)
	case f.Exits[len(f.Exits)-1] > blocks || !slices.IsSorted(f.Exits) || len(slices.Compact(slices.Clone(f.Exits))) < len(f.Exits):
		return p.blame("federated.exits", "federated.exits must be block counts from 1 to %d for %s, in rising order", blocks, name)
	}
	return nil
}

func (p *plan) clientLevels() ([]int, error) {
	f := p.config.Federated
	switch levels := len(f.Widths); {
	case len(f.Levels) > 0 && len(f.Shares) > 0:
		return nil, p.blame("federated.levels", "give federated.levels or federated.shares, not both")
	case len(f.Levels) > 0 && slices.Max(f.Levels) >= levels:
		return nil, p.blame("federated.levels", "federated.levels names level %d, but federated.widths has levels 0 to %d", slices.Max(f.Levels), levels-1)
	case len(f.Levels) > 0:
		return f.Levels, nil
	case len(f.Shares) == 0:
		f.Shares = slices.Repeat([]float64{1}, levels)
	case len(f.Shares) != levels || sum(f.Shares) == 0 || math.IsInf(sum(f.Shares), 0):
		return nil, p.blame("federated.shares", "federated.shares must have a share for each of the %d levels of federated.widths, not all 0", levels)
	}
	return federated.DealLevels(f.Shares, p.nodes, p.config.Seed), nil
}

// holdOutLocally moves federated.local_validation of each shard aside, unless nodes have their own test samples.
func (p *plan) holdOutLocally() error {
	share := p.config.Federated.LocalValidation
	for id, shard := range p.data.train {
		if share == 0 || shard.Set == nil || p.data.ownTest[id].Set != nil {
			continue
		}
		indices, held := slices.Clone(shard.Indices), max(1, int(share*float64(len(shard.Indices))))
		if held == len(indices) {
			return p.blame("federated.local_validation", "federated.local_validation leaves client %d nothing to train on: it has one sample", id)
		}
		rng.New(*p.config.Data.Seed, "local validation", id).Shuffle(len(indices), func(i, j int) { indices[i], indices[j] = indices[j], indices[i] })
		p.data.ownTest[id], p.data.train[id].Indices = node.Shard{Set: shard.Set, Indices: indices[:held]}, indices[held:]
	}
	return nil
}

// calibration returns training samples where the data is shared, and else the coordinator's own, if it has any.
func (p *plan) calibration() node.Shard {
	if p.data.shared == nil {
		return p.data.test
	}
	set := p.data.shared.Train
	return node.Shard{Set: set, Indices: rng.New(*p.config.Data.Seed, "calibration").Perm(set.Len())[:min(set.Len(), calibrationSamples)]}
}

func (p *plan) sizeFederated(pat *pattern, o *federated.Options) error {
	var down, up float64 // a client's mean
	for level, l := range o.Levels {
		a := l.Arch
		clients := len(slices.DeleteFunc(slices.Clone(o.LevelOf), func(own int) bool { return own != level }))
		share := float64(clients) / float64(p.nodes)
		down += share * float64(frameOverhead+4*a.Size)
		up += share * float64(frameOverhead+24+sparse.EncodedSize(int(o.Keep*float64(a.Parameters()))+a.Size-a.Parameters(), a.Size))
		trainers, err := p.trainerMemory(a, int64(4*a.Size*(4+p.task.Optimizer.Moments())))
		if err != nil {
			return err
		}
		if pat.memory += trainers; o.ScaleFL {
			pat.details = append(pat.details, [2]string{fmt.Sprint("level ", level), fmt.Sprintf("%d clients, width %v: %s", clients, a.Spec.Width, describeModel(a))})
		}
	}
	size, sampled := int64(4*p.task.Arch.Size), float64(o.Sampled())
	pat.traffic = int64(sampled * (down + up) * float64(p.config.Rounds))
	if pat.memory += 8*size + int64(sampled*up); p.overSockets() {
		pat.memory += int64(sampled * down)
	}
	if o.ErrorFeedback && o.Keep < 1 {
		pat.memory += size * int64(len(p.local))
	}
	pat.details = append(pat.details, [2]string{"clients", fmt.Sprintf("%d a round, each getting about %s and sending %s", o.Sampled(), bytesText(int64(down)), bytesText(int64(up)))})
	return nil
}
