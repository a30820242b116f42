// Package codedserve is the mode that answers inference queries through workers, with redundancy against slow and
// wrong ones. A client sends queries to a front end, which codes them for the workers.
// A config selects it with mode = "coded-serve".
package codedserve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/runlog"
)

// maxSubsets bounds the work of locating wrong answers in one group.
const maxSubsets = 2000

var errRegression = errors.New(`mode = "coded-serve" counts the answers that have the right class, ` +
	`so it cannot measure regression; "starling serve" serves such a model, with any scheme`)

// Mode joins this package to package experiment. Its type is internal, so programs have no use for it.
func Mode() mode.Mode { return mode.Mode{Name: "coded-serve", Outline: outline} }

func outline(c *configs.Config, server *mode.Server) (mode.Outline, error) {
	chosen := schemeOf(c)
	switch {
	case server != nil && c.Network.Clock == "virtual":
		return mode.Outline{}, mode.Blame(c, "network.clock", `"starling serve" answers requests as they really come, `+
			`so it cannot run on network.clock = "virtual"; remove that key, or measure with mode = "coded-serve"`)
	case server != nil && !asksForScheme(c):
		chosen = uncoded(c)
	case server == nil && c.Data.Task == "regression":
		return mode.Outline{}, c.Blame("data.task", errRegression)
	}
	if err := checkScheme(c, chosen); err != nil {
		return mode.Outline{}, err
	}
	o := mode.Outline{
		Nodes: chosen.Workers(), Hubs: []string{runlog.Coordinator, runlog.Client},
		Rounds: c.Serve.Queries, Unit: "queries", Measurement: true,
		Data: mode.Whole, Native: "predictions", Saved: true,
		Plan: func(site mode.Site) (*mode.Plan, error) { return plan(c, site, chosen, server) },
	}
	if server != nil && !trainsParity(c, chosen) {
		o.Data = mode.NoData
	}
	return o, mode.CheckNodes(c, o.Nodes, "the scheme in [serve]")
}

func schemeOf(c *configs.Config) scheme {
	s := c.Serve
	return scheme{Name: s.Scheme, K: s.K, Stragglers: s.Stragglers, Errors: s.Errors, Window: s.Window, Grace: s.Grace}
}

func checkScheme(c *configs.Config, s scheme) error {
	switch corrupt := c.Faults.Corrupt; {
	case corrupt > s.Workers():
		return mode.Blame(c, "faults.corrupt",
			"faults.corrupt = %d is out of range: 0 to the %d workers", corrupt, s.Workers())
	case s.Name != berrut:
		return nil
	case s.Workers() < 2:
		return mode.Blame(c, "serve.k", "berrut needs at least 2 workers: raise serve.k or serve.stragglers")
	}
	if subsets := combin.Binomial(s.Workers(), s.Errors); subsets > maxSubsets {
		return mode.Blame(c, "serve.errors", "locating %d wrong answers among %d would try %d subsets a group, "+
			"over the limit of %d; lower serve.k or serve.errors", s.Errors, s.Workers(), subsets, maxSubsets)
	}
	return nil
}

func plan(c *configs.Config, site mode.Site, chosen scheme, server *mode.Server) (*mode.Plan, error) {
	model := site.Model.(learning.Predictor) // as the outline has asked
	if !model.Independent() {
		return nil, errors.New("this model normalises with each batch's own statistics, " +
			"so it cannot answer single queries; of a scalefl run, serve a level-N.safetensors")
	}
	if server == nil && model.Schema().Target != nil { // the file in model.init says so, and the config need not
		return nil, c.Blame("model.init", errRegression)
	}
	s := c.Serve
	workers := chosen.Workers()
	o := &options{
		scheme: chosen, Model: model, Served: model.Initial(), Straggler: mode.Straggler(c), Background: s.Background,
		Corrupt: rng.New(c.Seed, "corrupt workers").Perm(workers)[:c.Faults.Corrupt], Noise: c.Faults.CorruptNoise,
	}
	p := &mode.Plan{MaxPayload: o.maxPayload()}
	var err error
	if s.ParityModel != "" && chosen.Name == parity {
		o.Parity, err = model.Read(s.ParityModel)
		if err != nil {
			return nil, c.Blame("serve.parity_model", err)
		}
		fingerprint := flat.Digest(o.Parity)[:mode.FingerprintLength]
		p.Facts = map[string]string{"the content of serve.parity_model": fingerprint}
	}
	if server != nil {
		p.Notes = idleKeyNotes(c, chosen)
	} else if c.Network.Clock == "virtual" {
		p.Notes = overloadNotes(c, chosen)
	}
	p.Links, err = links(c, workers)
	if err != nil {
		return nil, err
	}
	p.Prepare = func(ctx context.Context, say func(string)) error {
		return o.trainMissing(ctx, c, site.Data, server, say)
	}
	p.Role = func(n *role.Node) (role.Role, error) {
		switch {
		case n.ID < workers:
			return newWorker(n, o), nil
		case n.ID == o.frontEnd() && server != nil:
			return newFrontEnd(n, o, learning.Shard{}), nil
		case n.ID == o.frontEnd():
			return newFrontEnd(n, o, site.Data.Test), nil
		case server != nil:
			return newGateway(n, o, httpServer(c, server)), nil
		}
		return newGenerator(n, o, site.Data.Test, s.Rate), nil
	}
	// A group has a job and a result for each of its K queries, and for each worker.
	exchange := 2*(mode.FrameOverhead+4) + 4*(o.inputSize()+o.outputs())
	p.Traffic = int64(s.Queries) * int64(exchange*(s.K+workers)+s.Background) / int64(s.K)
	p.Details = [][2]string{{"serving", fmt.Sprintf("%s in groups of %d, at %v queries a second", o.Name, o.K, s.Rate)}}
	p.Memory, err = site.CoreMemory(model, 16*int64(model.Layout().Size))
	return p, err
}

// overloadNotes warns if queries come faster than workers on the virtual clock can answer them.
func overloadNotes(c *configs.Config, s scheme) []string {
	queriesAtOnce := float64(s.K) // under a code, every worker has one input for each group
	switch s.Name {
	case none:
		queriesAtOnce = float64(s.Workers())
	case replicate:
		queriesAtOnce = float64(s.Workers()) / 2
	}
	capacity := queriesAtOnce / c.Network.RoundTime.Seconds()
	if c.Serve.Rate < capacity {
		return nil
	}
	return []string{fmt.Sprintf("a worker takes network.round_time = %v for each input, so these answer at most %.3g "+
		"queries a second, and at serve.rate = %v their queues only grow; lower one of the two",
		c.Network.RoundTime, capacity, c.Serve.Rate)}
}

// links joins the front end to everyone, and for cross traffic the workers to each other too.
func links(c *configs.Config, workers int) (mode.Links, error) {
	const hubs = 2
	star, err := mode.Star(c, workers, hubs)
	if err != nil || c.Serve.Background == 0 {
		return star, err
	}
	linked := func(a, b int) bool { return star.Linked(a, b) || a != b && max(a, b) < workers }
	peers := func(id int) []int {
		return slices.DeleteFunc(flat.Indices(workers+hubs), func(other int) bool { return !linked(id, other) })
	}
	return mode.Links{Graph: star.Graph, Linked: linked, Peers: peers}, nil
}

// trainMissing trains the models that were not given. Every machine does, and gets the same.
func (o *options) trainMissing(
	ctx context.Context, c *configs.Config, data *learning.Data, server *mode.Server, say func(string),
) error {
	steps := c.Serve.TrainSteps
	if c.Model.Init == "" {
		say(fmt.Sprintf("training the model to serve, for %d steps", steps))
		if err := o.trainServed(ctx, learning.Whole(data.Common), steps, c.Seed); err != nil {
			return err
		}
	}
	if o.Name != parity || o.Parity != nil {
		return nil
	}
	say(fmt.Sprintf("training the parity model, for %d steps", steps))
	err := o.trainParity(ctx, learning.Whole(data.Common), steps, c.Seed)
	if err == nil && server != nil {
		say(o.keepParity(c))
	}
	return err
}
