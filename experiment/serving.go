package experiment

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/models/modelfile"
	"github.com/starling-learn/starling/node/codedserve"
)

// maxSubsets bounds the work of locating wrong answers in one group.
const maxSubsets = 2000

func (p *plan) codedServe() (pat *pattern, err error) {
	s, f := p.config.Serve, p.config.Faults
	o := &codedserve.Options{
		Scheme:    codedserve.Scheme{Name: s.Scheme, K: s.K, Stragglers: s.Stragglers, Errors: s.Errors, Window: s.Window, Grace: s.Grace},
		Straggler: p.straggler(), Background: s.Background, Noise: f.CorruptNoise,
	}
	err = inTurn(p.checkScheme(o.Scheme),
		func() error { return p.settleNodes(o.Workers(), "the scheme in [serve]") },
		func() error { return p.place(2) },
		func() error { return p.loadServed(o) },
		func() (err error) { pat, err = p.star(); return })
	if err != nil {
		return nil, err
	}
	o.Corrupt = rng.New(p.config.Seed, "corrupt workers").Perm(p.nodes)[:f.Corrupt]
	if o.Background > 0 {
		p.linkWorkers(pat)
	}
	pat.maxPayload, pat.prepare = o.MaxPayload(), func(ctx context.Context, say func(string)) error { return p.trainServed(ctx, o, say) }
	pat.role = func(n *node.Node) (node.Role, error) {
		switch {
		case n.ID < p.nodes:
			return codedserve.NewWorker(n, o), nil
		case n.ID == o.FrontEnd():
			return codedserve.NewFrontEnd(n, o, p.data.test), nil
		case p.server != nil:
			return codedserve.NewGateway(n, o, p.server.serve), nil
		}
		return codedserve.NewGenerator(n, o, p.data.test, s.Rate), nil
	}
	a := p.task.Arch
	exchange := 2*(frameOverhead+4) + 4*(a.Spec.Input[0]*a.Spec.Input[1]*a.Spec.Input[2]+a.Spec.Classes)
	pat.traffic = int64(s.Queries) * int64(exchange*(s.K+p.nodes)+s.Background) / int64(s.K)
	pat.memory, err = p.trainerMemory(a, 16*int64(a.Size))
	pat.details = [][2]string{{"serving", fmt.Sprintf("%s in groups of %d, at %v queries a second", s.Scheme, s.K, s.Rate)}}
	return pat, err
}

func (p *plan) checkScheme(s codedserve.Scheme) error {
	switch corrupt := p.config.Faults.Corrupt; {
	case corrupt > s.Workers():
		return p.blame("faults.corrupt", "faults.corrupt = %d is out of range: 0 to the %d workers", corrupt, s.Workers())
	case s.Name != codedserve.Berrut:
	case s.Workers() < 2:
		return p.blame("serve.k", "berrut needs at least 2 workers: raise serve.k or serve.stragglers")
	case combin.Binomial(s.Workers(), s.Errors) > maxSubsets:
		return p.blame("serve.errors", "locating %d wrong answers among %d would try %d subsets a group, over the limit of %d; lower serve.k or serve.errors",
			s.Errors, s.Workers(), combin.Binomial(s.Workers(), s.Errors), maxSubsets)
	}
	return nil
}

// linkWorkers adds the links that cross traffic takes.
func (p *plan) linkWorkers(pat *pattern) {
	linked := pat.linked
	pat.linked = func(a, b int) bool { return linked(a, b) || a != b && max(a, b) < p.nodes }
	pat.peers = func(id int) []int {
		return slices.DeleteFunc(flat.Indices(len(p.places)), func(other int) bool { return !pat.linked(id, other) })
	}
}

// loadServed reads the models that are given, and the data. A file of ours says itself what model it holds.
func (p *plan) loadServed(o *codedserve.Options) error {
	c := p.config
	var model modelfile.Model
	var schema *datasets.Schema
	var err error
	if c.Model.Init != "" {
		if model, err = modelfile.Load(c.Model.Init); err == nil {
			schema = &model.Schema
		} else if !errors.Is(err, modelfile.ErrForeign) || p.server != nil {
			return err
		}
	}
	if p.server != nil && (o.Name != codedserve.Parity || c.Serve.ParityModel != "") {
		p.data = &loadedData{schema: model.Schema} // nothing is trained or tested
	} else if err := p.loadShared(schema); err != nil {
		return err
	}
	if p.server != nil {
		p.data.test = node.Shard{}
	}
	if schema != nil {
		err = p.prepareTask(model.Arch.Spec)
	} else {
		err = p.prepareModel()
	}
	if o.Task = p.task; err != nil {
		return err
	}
	if p.task.Arch.Spec.BatchStats {
		return errors.New("this model normalises with each batch's own statistics, so it cannot answer single queries; of a scalefl run, serve a level-N.safetensors")
	}
	if path := c.Serve.ParityModel; path != "" && o.Name == codedserve.Parity {
		if o.Parity, err = modelfile.LoadParams(path, p.task.Arch); err == nil {
			p.facts["the content of serve.parity_model"] = flat.Digest(o.Parity)[:fingerprintLength]
		}
	}
	return c.Blame("serve.parity_model", err)
}

// trainServed trains the models that were not given. Every machine does, and gets the same.
func (p *plan) trainServed(ctx context.Context, o *codedserve.Options, say func(string)) error {
	c := p.config
	if c.Model.Init == "" {
		say(fmt.Sprintf("training the model to serve, for %d steps", c.Serve.TrainSteps))
		if err := o.TrainModel(ctx, p.wholeTrainingSet(), c.Serve.TrainSteps, c.Seed); err != nil {
			return err
		}
	}
	if o.Name != codedserve.Parity || o.Parity != nil {
		return nil
	}
	say(fmt.Sprintf("training the parity model, for %d steps", c.Serve.TrainSteps))
	err := o.TrainParity(ctx, p.wholeTrainingSet(), c.Serve.TrainSteps, c.Seed)
	if err == nil && p.server != nil {
		say(p.server.keepParity(p.task, o))
	}
	return err
}
