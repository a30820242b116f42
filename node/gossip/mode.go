// Package gossip is the mode of decentralized learning: each peer trains, shares with its
// neighbours, and averages what they sent. A config selects it with mode = "gossip".
package gossip

import (
	"fmt"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
)

// Mode joins this package to package experiment. Its type is internal, so programs have no use for it.
func Mode() mode.Mode { return mode.Mode{Name: "gossip", Outline: outline} }

func outline(c *configs.Config, _ *mode.Server) (mode.Outline, error) {
	if err := checkAverage(c); err != nil {
		return mode.Outline{}, err
	}
	chosen, err := chooseGraph(c)
	if err != nil {
		return mode.Outline{}, err
	}
	if err := checkSchedule(c, chosen.topology); err != nil {
		return mode.Outline{}, err
	}
	return mode.Outline{
		Nodes: chosen.nodes, Rounds: c.Rounds, Unit: "rounds", Unaligned: asynchronous(c),
		Plan: func(site mode.Site) (*mode.Plan, error) { return plan(c, chosen, site) },
	}, nil
}

func plan(c *configs.Config, chosen chosenGraph, site mode.Site) (*mode.Plan, error) {
	top := chosen.topology
	rule, err := chooseStrategy(c, site, top.Changes())
	if err != nil {
		return nil, err
	}
	if asynchronous(c) {
		if err := checkDecodes(c, rule, "sharing.synchronous", "sharing.synchronous = false"); err != nil {
			return nil, err
		}
	}
	weights, err := chooseWeighting(c, site, rule)
	if err != nil {
		return nil, err
	}
	robust, err := chooseRobust(c, top, rule)
	if err != nil {
		return nil, err
	}
	liars, err := chooseAttack(c, site, chosen.nodes, rule)
	if err != nil {
		return nil, err
	}
	layout := site.Model.Layout()
	remedies := chooseDrift(c.Sharing)
	o := &options{
		Model: site.Model, Topology: top, NewStrategy: rule.make, Weighting: weights, Drift: remedies,
		ResetOptimizer: c.Train.ResetOptimizer,
		Asynchronous:   asynchronous(c), Lossy: lossy(c), PlainMean: rule.ignoresWeights,
		SharedLog: rule.log, LogScores: c.Log.Scores, IndexBytes: rule.indexBytes,
		ScoresShard: c.Eval.Train, Averager: newAverager(c, site), Robust: robust, Attack: liars,
	}
	o.Payload = rule.payload + o.overhead() + 4*(layout.Size-layout.Parameters())
	p := &mode.Plan{
		Links: mode.Links{
			Graph: top.Graph(), Linked: top.Linked, Peers: func(id int) []int { return top.Peers(id, 0) },
		},
		MaxPayload: o.maxPayload(),
		Role: func(n *role.Node) (role.Role, error) {
			return newPeer(n, o, site.Model.NewLearner(liars.Assign(site.Data.Peer(n.ID))))
		},
		Settle: func(saved *configs.Config) {
			if chosen.degree > 0 {
				saved.Graph.Degree = new(chosen.degree)
			}
		},
		Facts: chosen.facts, Notes: slices.Concat(rule.notes, chosen.notes(c, rule), remedies.notes(c.Sharing.Strategy)),
	}
	if !chosen.hasOwnWeights() && !chosen.is("none") {
		p.Notes = append(p.Notes, weights.notes(c, rule)...)
	}
	p.Notes = append(p.Notes, faultNotes(c, chosen)...)
	if top.links == nil {
		p.Idle = min(chosen.nodes, 4*chosen.degree+4)
	}
	message := int64(mode.FrameOverhead + o.Payload)
	p.Details = [][2]string{
		{"graph", chosen.describe(c)},
		{"sharing", fmt.Sprintf("%s, about %s a message", c.Sharing.Strategy, mode.Bytes(message))},
	}
	if chosen.is("none") {
		p.Details[1][1] = "nothing"
	}
	if weights.bySamples {
		p.Details[1][1] += ", weighted by samples"
	}
	p.Details[1][1] += remedies.describe()
	if o.Asynchronous {
		p.Details[1][1] += ", without the barrier"
	}
	p.Traffic = message * top.Messages(c.Rounds)
	p.Memory, err = estimateMemory(c, site, top, rule, message)
	o.addRobustCosts(p, site)
	return p, err
}

// estimateMemory returns what this machine's peers take.
func estimateMemory(c *configs.Config, site mode.Site, top *topology, rule chosenStrategy, message int64) (int64, error) {
	layout := site.Model.Layout()
	vector := 4 * int64(layout.Size)
	scratch := int64(rule.scratch)
	if len(layout.Statistics) > 0 {
		scratch += vector // the strategy gets a copy without them
	}
	remedies := chooseDrift(c.Sharing)
	if remedies.inUse() {
		scratch += vector // the model as it was before merging
	}
	total, err := site.CoreMemory(site.Model, scratch)
	if err != nil {
		return 0, err
	}
	if c.Eval.Average {
		total += vector
	}
	_, perLearner, err := site.Model.Memory()
	total += top.Memory(c.Rounds)
	for _, id := range site.Local {
		degree := int64(top.MostSenders(id))
		total += vector + perLearner + int64(rule.state) + degree*int64(rule.statePerNeighbour)
		total += remedies.memory(layout.Parameters())
		if asynchronous(c) {
			total += 2*vector + sendWindow*message // its start and pace, and the models that neighbours hold
		}
		total += framesInFlight(site, message, degree)
	}
	return total, err
}

// framesInFlight returns the memory that a node's messages take: its own, and over sockets
// a copy of each neighbour's, unless those are large and in this process already.
func framesInFlight(site mode.Site, message, degree int64) int64 {
	if site.OverSockets && (message < p2p.LargeModel || site.Machines > 1) {
		return message + message*degree*4/5 // they are never all there at once
	}
	return 3 * message / 2
}
