package experiment

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/configdiff"
	"github.com/starling-learn/starling/experiment/internal/monitor"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/runlog"
)

// draft is the part of a plan that does not depend on other machines' data.
type draft struct {
	Options
	// config is resolved. In a plan it is the one that is saved, with the keys that the mode has settled.
	config  *configs.Config
	outline mode.Outline
	placement
	server  *mode.Server    // set by Serve
	monitor *monitor.Server // nil without Options.Metrics
}

// plan is a run that has passed every check that needs no run folder, and no network but for data.agree.
type plan struct {
	draft
	task    task
	work    *mode.Plan
	budgets *budgets

	simulation *simulation // set by tests
}

// newDraft, draft.readData and draft.plan take the steps that package mode describes. This one reads no run folder.
func newDraft(config *configs.Config, o Options, server *mode.Server) (*draft, error) {
	c, err := config.Resolved()
	if err != nil {
		return nil, err
	}
	chosen, err := findMode(c)
	if err != nil {
		return nil, err
	}
	if err := checkPrivacy(c); err != nil {
		return nil, err
	}
	outline, err := chosen.Outline(c, server)
	if err != nil {
		return nil, err
	}
	where, err := place(c, outline, o.Machine)
	if err != nil {
		return nil, err
	}
	counted := c.Clone() // the hold-out depends on the number of nodes, which a saved config has too
	counted.Nodes = new(outline.Nodes)
	o.Machine = where.machine // a site goes by its key
	return &draft{Options: o, config: counted, outline: outline, placement: where, server: server}, nil
}

// readData settles the rules for the data, and reads the files whose totals the plan depends on.
func (d *draft) readData() (err error) {
	d.config.Data.Rules = cmp.Or(d.config.Data.Rules, new(dataRules(d.Options)))
	d.sites, err = d.readSites()
	return err
}

// plan loads the task, and asks the mode for its plan. The caller closes the plan's task.
// Only the making of Python learners watches ctx.
func (d *draft) plan(ctx context.Context) (*plan, error) {
	task, err := loadTask(ctx, d.config, d.outline, d.placement, d.Learners)
	if err != nil {
		return nil, err
	}
	work, err := d.outline.Plan(mode.Site{
		Task: task.Task, Local: d.local, Samples: d.sites.samples(),
		Machines: d.machines, OverSockets: overSockets(d.config),
		Strategies: d.Strategies, Definitions: d.Definitions,
		WithHubs: d.nodesOn(0), Signer: d.signer(),
	})
	if err != nil {
		task.close()
		return nil, err
	}
	p := &plan{draft: *d, task: task, work: work}
	p.config = settled(d.config, work)
	if p.budgets, err = p.planPrivacy(); err == nil {
		err = p.checkResources()
	}
	if err != nil {
		task.close()
		return nil, err
	}
	return p, nil
}

// dataRules returns the data.rules of a config that leaves them open. A resumed run must get the samples that it had.
func dataRules(o Options) int {
	if o.Resume {
		folder := runlog.Folder{Dir: o.Out}
		if rules, found := configdiff.StoredRules(folder.Of(o.Machine)); found {
			return rules
		}
	}
	return configdiff.LatestRules
}

// settled returns a copy of the config with what was left open filled in, so that running it repeats the run.
func settled(c *configs.Config, work *mode.Plan) *configs.Config {
	saved := c.Clone()
	if work.Settle != nil {
		work.Settle(saved)
	}
	return saved
}

// facts returns what the result depends on beyond the config, such as the content of files.
func (p *plan) facts() map[string]string {
	all := maps.Clone(p.task.facts)
	maps.Copy(all, p.work.Facts)
	if p.sites != nil {
		all[agreedFact] = p.sites.fingerprint(len(p.roster) > 0)
	}
	return all
}

// notes returns what the user should know before the run starts.
func (p *plan) notes() []string {
	notes := slices.Concat(p.task.notes, p.work.Notes, p.privacyNotes(), p.durationNotes())
	if p.ofSweep {
		return notes
	}
	return append(notes, ignoredNotes(p.config, p.config.Ignored())...)
}

// rounds returns how many of the outline's unit the run has.
func (p *plan) rounds() int { return p.outline.Rounds }

func sum[T int | float64](values []T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}
