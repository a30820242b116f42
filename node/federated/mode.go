// Package federated is the modes in which a coordinator sends the model, or a part of it, to sampled clients,
// and adds up the changes that they send back. A config selects them with mode = "fedavg" or "scalefl".
package federated

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/numeric/sparse"
	"github.com/starling-learn/starling/internal/runlog"
)

// FedAvg joins this package to package experiment. Its type is internal, so programs have no use for it.
func FedAvg() mode.Mode { return mode.Mode{Name: "fedavg", Outline: outlineFedAvg} }

// ScaleFL is like FedAvg, for clients that train sub-models of different sizes.
func ScaleFL() mode.Mode { return mode.Mode{Name: "scalefl", Outline: outlineScaleFL} }

func outlineFedAvg(c *configs.Config, _ *mode.Server) (mode.Outline, error) {
	clients := mode.Nodes(c)
	if err := checkBuffer(c, clients); err != nil {
		return mode.Outline{}, err
	}
	if err := checkSecure(c, clients); err != nil {
		return mode.Outline{}, err
	}
	return mode.Outline{
		Nodes: clients, Hubs: []string{runlog.Coordinator}, Rounds: c.Rounds, Unit: "rounds",
		Plan: func(site mode.Site) (*mode.Plan, error) {
			o := newOptions(c, site)
			o.Uniform = c.Federated.Weighting == "uniform"
			o.Keep = c.Federated.Keep
			o.Buffer = c.Federated.Buffer
			o.Secure = securityOf(c, site)
			o.Levels = []*level{newLevel(site.Model, site.Model)}
			o.LevelOf = make([]int, clients)
			return plan(c, site, o)
		},
	}, nil
}

func outlineScaleFL(c *configs.Config, _ *mode.Server) (mode.Outline, error) {
	f := c.Federated
	clients := mode.Nodes(c)
	if len(f.Levels) > 0 {
		clients = len(f.Levels)
	}
	if err := mode.CheckNodes(c, clients, "federated.levels"); err != nil {
		return mode.Outline{}, err
	}
	if err := checkBuffer(c, clients); err != nil {
		return mode.Outline{}, err
	}
	if len(f.Widths) == 0 || !slices.IsSorted(f.Widths) {
		return mode.Outline{}, mode.Blame(c, "federated.widths",
			"federated.widths must list a width for each level, smallest first")
	}
	shares := f.Shares
	if len(shares) == 0 && len(f.Levels) == 0 {
		shares = slices.Repeat([]float64{1}, len(f.Widths))
	}
	levelOf, err := clientLevels(c, shares, clients)
	return mode.Outline{
		Nodes: clients, Hubs: []string{runlog.Coordinator}, Rounds: c.Rounds, Unit: "rounds",
		Native: "sub-models", Scale: true, Levels: levelOf,
		Plan: func(site mode.Site) (*mode.Plan, error) { return planScaleFL(c, site, shares, levelOf) },
	}, err
}

func newOptions(c *configs.Config, site mode.Site) *options {
	f := c.Federated
	schema := site.Data.Schema // empty for a user's learners
	validates := c.Data.Validation > 0
	return &options{
		Model: site.Model, SampleRate: f.SampleRate, ErrorFeedback: f.ErrorFeedback, Deadline: f.Deadline,
		AskClients: site.Data.Test.Len() == 0 || validates && site.Data.Validation.Len() == 0,
		Validates:  validates, Straggler: mode.Straggler(c), OwnFiles: c.Data.Partition == "local",
		Counted: schema.Outputs() > 0, Classes: len(schema.Classes), Proximal: f.Proximal, Rule: ruleOf(f),
	}
}

func planScaleFL(c *configs.Config, site mode.Site, shares []float64, levelOf []int) (_ *mode.Plan, err error) {
	f := c.Federated
	if site.Data, err = holdOut(c, site.Data); err != nil {
		return nil, err
	}
	global := site.Model.(learning.Scalable) // as the outline has asked
	o := newOptions(c, site)
	o.ScaleFL = true
	o.Uniform = true
	o.Keep = 1
	o.AskClients = o.AskClients || f.LocalValidation > 0
	o.ClientsScoreLevels = len(site.Data.Train) == 0
	o.LevelOf = levelOf
	o.Calibration = calibration(c, site.Data)
	for _, sub := range global.Levels() {
		o.Levels = append(o.Levels, newLevel(global, sub))
	}
	p, err := plan(c, site, o)
	if err != nil {
		return nil, err
	}
	p.Data = site.Data
	p.Settle = func(saved *configs.Config) {
		saved.Federated.Exits = global.Exits()
		saved.Federated.Shares = shares
	}
	var details [][2]string
	for i, l := range o.Levels {
		text := fmt.Sprintf("%d clients, width %v: %s", o.clientsOf(i), f.Widths[i], l.Describe())
		details = append(details, [2]string{fmt.Sprint("level ", i), text})
	}
	p.Details = append(details, p.Details...)
	return p, nil
}

func clientLevels(c *configs.Config, shares []float64, clients int) ([]int, error) {
	given := c.Federated.Levels
	levels := len(c.Federated.Widths)
	switch total := floats.Sum(shares); {
	case len(given) > 0 && len(shares) > 0:
		return nil, mode.Blame(c, "federated.levels", "give federated.levels or federated.shares, not both")
	case len(given) > 0 && slices.Max(given) >= levels:
		return nil, mode.Blame(c, "federated.levels",
			"federated.levels names level %d, but federated.widths has levels 0 to %d", slices.Max(given), levels-1)
	case len(given) > 0:
		return given, nil
	case len(shares) != levels || total == 0 || math.IsInf(total, 0):
		return nil, mode.Blame(c, "federated.shares",
			"federated.shares must have a share for each of the %d levels of federated.widths, not all 0", levels)
	}
	return dealLevels(shares, clients, c.Seed), nil
}

// holdOut moves federated.local_validation of each shard aside, unless nodes have their own test samples.
func holdOut(c *configs.Config, whole *learning.Data) (*learning.Data, error) {
	share := c.Federated.LocalValidation
	if share == 0 || len(whole.OwnTest) > 0 {
		return whole, nil
	}
	data := *whole
	data.Train = map[int]learning.Shard{}
	data.OwnTest = map[int]learning.Shard{}
	for _, id := range slices.Sorted(maps.Keys(whole.Train)) {
		shard := whole.Train[id]
		held := max(1, int(share*float64(shard.Len())))
		if held == shard.Len() {
			return nil, mode.Blame(c, "federated.local_validation",
				"federated.local_validation leaves client %d nothing to train on: it has one sample", id)
		}
		indices := slices.Clone(shard.Indices)
		swap := func(i, j int) { indices[i], indices[j] = indices[j], indices[i] }
		rng.New(*c.Data.Seed, "local validation", id).Shuffle(len(indices), swap)
		data.OwnTest[id] = learning.Shard{Set: shard.Set, Indices: indices[:held]}
		data.Train[id] = learning.Shard{Set: shard.Set, Indices: indices[held:]}
	}
	return &data, nil
}

// calibrationSamples is enough for batch norm's statistics to settle.
const calibrationSamples = 5000

// calibration returns training samples where the data is shared, and else the coordinator's own, if it has any.
func calibration(c *configs.Config, data *learning.Data) learning.Shard {
	if data.Common == nil {
		return data.Test
	}
	order := rng.New(*c.Data.Seed, "calibration").Perm(data.Common.Len())
	return learning.Shard{Set: data.Common, Indices: order[:min(len(order), calibrationSamples)]}
}

func plan(c *configs.Config, site mode.Site, o *options) (*mode.Plan, error) {
	clients := len(o.LevelOf)
	links, err := mode.Star(c, clients, 1)
	if err != nil {
		return nil, err
	}
	if _, takes := site.Model.(learning.Proximal); o.Proximal > 0 && !takes {
		return nil, mode.Blame(c, "federated.proximal", "federated.proximal changes the gradients, and the learner %s "+
			"keeps those to itself; remove the key, and add the term in its Train, whose x starts as the global model",
			c.Model.Name)
	}
	p := &mode.Plan{Links: links, MaxPayload: o.maxPayload()}
	if err := planPrivacy(p, c, site, o); err != nil {
		return nil, err
	}
	if err := planLiars(c, site, o); err != nil {
		return nil, err
	}
	if err := planRobust(c, o); err != nil {
		return nil, err
	}
	p.Role = func(n *role.Node) (role.Role, error) {
		if n.ID == clients {
			return newCoordinator(n, o, site.Data.Coordinator(n.ID)), nil
		}
		return newClient(n, o, o.Attack.Assign(site.Data.Client(n.ID)))
	}
	return p, addCosts(p, c, site, o)
}

// addCosts fills in the traffic and the memory, and what is to be said about them and the optimizer.
func addCosts(p *mode.Plan, c *configs.Config, site mode.Site, o *options) error {
	var down, up float64 // a client's mean
	for i, l := range o.Levels {
		size, trainable := l.Layout().Size, l.Layout().Parameters()
		share := float64(o.clientsOf(i)) / float64(len(o.LevelOf))
		entries := int(o.Keep*float64(trainable)) + size - trainable
		down += share * float64(mode.FrameOverhead+4*size)
		up += share * float64(mode.FrameOverhead+reportSize+sparse.EncodedSize(entries, size))
		_, optimizer, _ := l.Memory() // CoreMemory has the same error
		if o.Proximal > 0 {
			optimizer += 4 * int64(size) // the model that it pulls towards
		}
		cores, err := site.CoreMemory(l, 4*4*int64(size)+optimizer)
		if err != nil {
			return err
		}
		p.Memory += cores
	}
	if o.Secure != nil {
		moreDown, moreUp := o.secureTraffic()
		down += float64(moreDown)
		up += float64(moreUp)
	}
	vector := 4 * int64(o.Model.Layout().Size)
	sampled := float64(o.sampled())
	p.Traffic = int64(sampled * (down + up) * float64(c.Rounds))
	p.Memory += 8*vector + int64(sampled*up)
	if site.OverSockets {
		p.Memory += int64(sampled * down)
	}
	if o.ErrorFeedback && o.Keep < 1 {
		p.Memory += vector * int64(len(site.Local))
	}
	p.Details = [][2]string{{"clients", fmt.Sprintf("%d a round, each getting about %s and sending %s",
		o.sampled(), mode.Bytes(int64(down)), mode.Bytes(int64(up)))}}
	if o.Buffer > 0 { // every change is asked for once, and some jobs are under way at the end
		p.Traffic = int64(float64(o.Buffer*c.Rounds)*(down+up) + (sampled-float64(o.Buffer))*down)
		p.Details = [][2]string{{"clients", fmt.Sprintf("%d at work, each getting about %s and sending %s; a step for every %d",
			o.sampled(), mode.Bytes(int64(down)), mode.Bytes(int64(up)), o.Buffer)}}
	}
	if o.Secure != nil {
		addSecureCosts(p, site, o)
	}
	o.addRobustCosts(p)
	if o.Rule != nil {
		p.Memory += vector * int64(o.Rule.moments())
		p.Details = append(p.Details, [2]string{"optimizer", o.Rule.String() + ", at the coordinator"})
		p.Notes = append(p.Notes, o.Rule.notes()...)
	}
	return nil
}
