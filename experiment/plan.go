package experiment

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/system/memorylimit"
	"github.com/starling-learn/starling/models/modelfile"
	"github.com/starling-learn/starling/models/nn"
)

const defaultNodes = 16

// plan is a run that has passed every check that needs no network and no run folder.
type plan struct {
	Options
	config *configs.Config // resolved
	placement
	data    *loadedData
	task    *node.Task
	pattern *pattern
	server  *server // set by Serve
	// simulation is set by tests.
	simulation *simulation
	// facts are what the result depends on beyond the config, such as the content of files.
	facts map[string]string
}

// pattern is what a mode adds to the plan.
type pattern struct {
	graph  *graph.Graph // saved as graph.edges
	linked func(a, b int) bool
	peers  func(id int) []int // at the start
	// idleLinks is above 0 if peers change: how many links a node may keep open.
	idleLinks  int
	maxPayload int
	role       func(*node.Node) (node.Role, error)
	// prepare, if set, does long work that a run needs and a check does not.
	prepare func(ctx context.Context, say func(string)) error

	details [][2]string // for describe
	traffic int64       // the whole run's, as expected
	memory  int64       // of this machine's roles, trainers and frames
}

func newPlan(config *configs.Config, o Options, s *server) (*plan, error) {
	resolved, err := config.Resolved()
	if err != nil {
		return nil, err
	}
	p := &plan{Options: o, server: s, config: resolved, facts: map[string]string{}}
	build := map[string]func() (*pattern, error){
		"gossip": p.gossip, "fedavg": p.federated, "scalefl": p.federated, "coded-train": p.codedTrain, "coded-serve": p.codedServe,
	}[resolved.Mode]
	if p.pattern, err = build(); err != nil {
		return nil, err
	}
	return p, p.checkResources()
}

// blame words an error about a key, with the place where the key was set.
func (p *plan) blame(key, format string, args ...any) error {
	return p.config.Blame(key, fmt.Errorf(format, args...))
}

// settleNodes fixes the number of nodes. If source is not empty, it demands that many.
func (p *plan) settleNodes(demanded int, source string) error {
	c := p.config
	if source == "" {
		demanded = defaultNodes
		if shares := c.Cluster.NodesPerMachine; len(shares) > 0 && len(c.Cluster.Machines) > 0 {
			demanded = max(1, sum(shares))
		}
	} else if c.Nodes != nil && *c.Nodes != demanded {
		return p.blame("nodes", "nodes = %d, but %s has %d; leave nodes unset, or make them agree", *c.Nodes, source, demanded)
	}
	c.Nodes = cmp.Or(c.Nodes, &demanded)
	return nil
}

// inTurn runs the steps until there is an error, starting with the given one.
func inTurn(err error, steps ...func() error) error {
	for _, step := range steps {
		if err != nil {
			break
		}
		err = step()
	}
	return err
}

func sum[T int | float64](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}

// prepareModel prepares the task for the config's own model.
func (p *plan) prepareModel() error {
	return p.prepareTask(fromconfig.Model(p.config.Model, p.data.schema))
}

// prepareTask builds the architecture and its initial vector.
func (p *plan) prepareTask(spec nn.Spec) error {
	c := p.config
	a, err := nn.New(spec)
	if err != nil {
		return c.Blame("model.name", err)
	}
	// The initial vector, and the copy that a mode makes of it, come before checkResources.
	if err := memorylimit.Allow(8 * int64(a.Size)); err != nil {
		return p.blame("model.name", "the model alone needs %w; use a smaller one or a higher limit", err)
	}
	t := c.Train
	p.task = &node.Task{
		Arch: a, Schema: p.data.schema, DataName: p.data.name,
		Optimizer: nn.OptimizerOptions{Adam: t.Optimizer == "adam", Rate: t.LR, Momentum: t.Momentum, WeightDecay: t.WeightDecay},
		RateSteps: slices.Clone(t.LRSteps), RateDecay: t.LRDecay, Batch: t.Batch, Steps: t.Steps, Epochs: t.Epochs, Shuffle: t.Shuffle,
	}
	if c.Model.Init == "" {
		p.task.Initial, p.facts["the content of model.init"] = a.Init(c.Seed), "none"
		return nil
	}
	if p.task.Initial, err = modelfile.LoadParams(c.Model.Init, a); err != nil {
		return c.Blame("model.init", err)
	}
	p.facts["the content of model.init"] = flat.Digest(p.task.Initial)[:fingerprintLength]
	return nil
}

// fingerprintLength is how many hex digits of a hash are compared and shown.
const fingerprintLength = 16
