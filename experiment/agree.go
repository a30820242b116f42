package experiment

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/experiment/internal/configdiff"
	"github.com/starling-learn/starling/experiment/internal/monitor"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/runlog"
)

// Under data.agree, the model's shape depends on all sites' categories and classes, so the agreement comes before
// the plan. It is the one in the run folder, or else is made from the totals: here if all nodes are, and
// otherwise in a meeting of the machines, on ports that are closed again before the run opens them.

// agreedFact stands for the agreement among the settings.
const agreedFact = "what the sites agreed on (data.agree)"

// siteData is the files of this machine's nodes under data.agree.
type siteData struct {
	files     map[int]*datasets.Site
	agreement *datasets.Agreement // nil until there is one
	// stored is set if the agreement is that of an earlier run, and provisional if it goes by this machine's files alone.
	stored, provisional bool
}

// readSites reads the files, and finds the agreement if that needs no other machine. It returns nil without data.agree.
func (d *draft) readSites() (*siteData, error) {
	c := d.config
	if !c.Data.Agree || c.Data.Partition != "local" || d.outline.Data != mode.Partitioned {
		return nil, nil
	}
	if err := checkLocalKeys(c); err != nil {
		return nil, err
	}
	s := &siteData{files: map[int]*datasets.Site{}}
	var err error
	if s.agreement, err = d.storedAgreement(); err != nil {
		return nil, err
	}
	s.stored = s.agreement != nil
	for _, id := range d.local {
		if id >= d.nodes {
			continue
		}
		s.files[id], err = datasets.ReadSite(fromconfig.ForNode(c, fromconfig.Data(c), strconv.Itoa(id)))
		if err != nil {
			return nil, err
		}
	}
	if s.agreement == nil && d.machines <= 1 {
		s.agreement, err = datasets.Agree(fromconfig.Data(c), s.totals(d.nodes), false)
	}
	return s, err
}

// totals returns those of this machine's nodes, by id.
func (s *siteData) totals(nodes int) [][]byte {
	all := make([][]byte, nodes)
	for id, site := range s.files {
		all[id] = site.Totals()
	}
	return all
}

// unsettled reports whether the agreement needs the other machines. s may be nil.
func (s *siteData) unsettled() bool { return s != nil && s.agreement == nil }

func (d *draft) ownFolder() *runlog.Folder { return (&runlog.Folder{Dir: d.Out}).Of(d.Machine) }

// storedAgreement returns that of the run to resume, or nil.
func (d *draft) storedAgreement() (*datasets.Agreement, error) {
	if !d.Resume {
		return nil, nil
	}
	// Other keys give other rows, and the files would get the blame for that.
	earlier, err := d.ownFolder().Settings()
	if earlier == nil || err != nil {
		return nil, err
	}
	ours := d.apartFromRoster(dataKeys(configdiff.Values(d.config, configdiff.Resume)), earlier)
	if changed := differences(ours, d.apartFromRoster(dataKeys(earlier.Values), earlier), "in the earlier run"); changed != "" {
		return nil, errOtherConfig(d.Out, changed)
	}
	stored, err := d.ownFolder().Agreement()
	if err != nil {
		return nil, fmt.Errorf("%w; remove the file, and the sites will make it again", err)
	}
	if stored == nil {
		return nil, nil
	}
	d.renumber(stored.Agreement, stored.Sites)
	return stored.Agreement, nil
}

// dataKeys returns those of some settings that decide what a site's totals are.
func dataKeys(settings map[string]string) map[string]string {
	settings = maps.Clone(settings)
	maps.DeleteFunc(settings, func(name, _ string) bool {
		return !strings.HasPrefix(name, "data.") && !slices.Contains([]string{"mode", "nodes", "seed"}, name)
	})
	return settings
}

// exchangeTotals gets the agreement from the other machines, or makes it with them.
func (d *draft) exchangeTotals(ctx context.Context) error {
	// No totals leave for a run that is bound to be refused.
	if !d.Resume && d.hasTopFiles() {
		return refused(errFolderInUse(d.Out))
	}
	offer, err := d.offer()
	if err != nil {
		return refused(err)
	}
	outcome, err := d.pool(ctx, offer)
	if _, mismatch := errors.AsType[cluster.MismatchError](err); mismatch {
		return refused(err)
	} else if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w before the run started", ErrInterrupted)
	} else if err != nil {
		return err
	}
	agreement := new(datasets.Agreement)
	if err := json.Unmarshal(outcome, agreement); err != nil {
		return refused(fmt.Errorf("what the other machines agreed on cannot be used: %w", err))
	}
	d.sites.agreement = agreement
	return nil
}

func (d *draft) offer() (cluster.Offer, error) {
	own := map[int]json.RawMessage{}
	for id, site := range d.sites.files {
		own[id] = site.Totals()
	}
	totals, err := json.Marshal(own)
	if err == nil && len(totals) > cluster.MaxPooled {
		err = mode.Blame(d.config, "data.agree", "the totals of this machine's nodes take %s, over the limit of %s; "+
			"use fewer columns or more machines, or set the scaling and categories in place of data.agree",
			mode.Bytes(int64(len(totals))), mode.Bytes(cluster.MaxPooled))
	}
	settings := dataKeys(configdiff.Values(d.config, configdiff.Machine))
	d.addMembers(settings)
	return cluster.Offer{Settings: settings, Totals: totals, Combine: d.combine}, err
}

// combine makes the agreement from each machine's totals.
func (d *draft) combine(byMachine [][]byte) ([]byte, error) {
	byNode := make([][]byte, d.nodes)
	for machine, text := range byMachine {
		if text == nil {
			continue
		}
		var theirs map[int]json.RawMessage
		if err := json.Unmarshal(text, &theirs); err != nil {
			return nil, fmt.Errorf("the totals of %s are damaged: %w", d.briefName(machine), err)
		}
		for id, place := range d.places[:d.nodes] {
			if place.Machine != machine { // no machine speaks for another's nodes
				continue
			}
			if byNode[id] = theirs[id]; byNode[id] == nil {
				return nil, fmt.Errorf("the totals of %s lack node %d", d.briefName(machine), id)
			}
		}
	}
	agreement, err := datasets.Agree(fromconfig.Data(d.config), byNode, false)
	if err != nil {
		return nil, err
	}
	return json.Marshal(agreement)
}

func (d *draft) pool(ctx context.Context, offer cluster.Offer) ([]byte, error) {
	network, err := p2p.Listen(d.linklessOptions())
	if err != nil {
		return nil, refused(err)
	}
	defer network.Close()
	d.monitor.Follow(func() monitor.Snapshot { return d.poolingSnapshot(network) })
	defer d.monitor.Follow(d.startingSnapshot)
	o := d.meetingOptions(offer.Settings)
	o.Notify = d.notice
	meeting := cluster.New(o, 0)
	defer meeting.Close()
	return meeting.Pool(ctx, network, offer)
}

// foresee lets a check plan the run on this machine's files alone. It takes out the keys that must fit all sites' data.
func (d *draft) foresee() (err error) {
	d.sites.provisional = true
	d.sites.agreement, err = datasets.Agree(fromconfig.Data(d.config), d.sites.totals(d.nodes), true)
	d.config.Model.Init = ""
	if len(d.config.Data.Classes) == 0 {
		d.config.Train.ClassWeights = nil
	}
	return err
}

// describeWithoutFiles is the check of a machine that runs only the coordinator, and so has nothing to plan by.
func (d *draft) describeWithoutFiles() string {
	return formatLines([][2]string{d.describeMode(), {"note", "this machine runs only the coordinator, so it learns the " +
		"columns and classes when the sites exchange their totals (data.agree); " +
		"check another machine for the model, traffic and memory"}})
}

// prepare returns a node's data under the agreement.
func (s *siteData) prepare(id int) (*datasets.Dataset, error) {
	set, err := s.files[id].Prepare(s.agreement, id)
	switch {
	case !errors.Is(err, datasets.ErrChanged):
		return set, err
	case s.stored:
		return nil, fmt.Errorf("the run cannot be resumed: %w; %s", err, howToGoOn)
	}
	return nil, fmt.Errorf("%w; if the run has not begun, start all machines again, and otherwise %s", err, howToGoOn)
}

// encoded returns the agreement as the machines hand it on, or nil. s may be nil.
func (s *siteData) encoded() []byte {
	if s == nil {
		return nil
	}
	text, _ := json.Marshal(s.agreement) // it has been validated, so its numbers are finite
	return text
}

// fingerprint covers what of the agreement the schema's own facts do not. Under a roster that leaves out the nodes'
// records, as a site that is added again still has its own, which the others have dropped.
func (s *siteData) fingerprint(underRoster bool) string {
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, s.agreement.ClassCounts) // a hash takes every write
	if !underRoster {
		for _, record := range s.agreement.Sites {
			_, _ = fmt.Fprintln(hash, record.Samples, record.Check)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))[:mode.FingerprintLength]
}

// samples returns the training samples of the nodes that took part, by id. s may be nil.
func (s *siteData) samples() map[int]int {
	if s == nil {
		return nil
	}
	samples := map[int]int{}
	for id, record := range s.agreement.Sites {
		if record.Samples > 0 {
			samples[id] = record.Samples
		}
	}
	return samples
}

// summary says what is agreed, as a note.
func (s *siteData) summary(c *configs.Config) string {
	schema := s.agreement.Schema
	var parts []string
	switch {
	case schema.Target != nil && c.Data.TargetMean == nil:
		parts = append(parts, "the target's scaling")
	case schema.Target == nil && len(c.Data.Classes) == 0:
		parts = append(parts, "the classes")
	case schema.Target == nil:
		parts = append(parts, "the size of each class")
	}
	if numeric, _, _ := numericColumns(schema); len(numeric) > 0 && !givesScaling(c) {
		parts = append(parts, "the scaling of "+nameFew(numeric))
	}
	var text []string
	for _, column := range schema.Columns {
		if len(column.Categories) > 0 && !listsCategories(c, column.Name) {
			text = append(text, column.Name)
		}
	}
	if text != nil {
		parts = append(parts, "the categories of "+nameFew(text))
	}
	if parts == nil {
		parts = []string{"their numbers of samples"}
	}
	agreed := strings.Join(parts, ", and on ")
	if s.provisional {
		return "the sites will exchange totals, and agree on " + agreed + "; until then, the shape, classes and sizes " +
			"above go by this machine's files alone, and model.init and train.class_weights are not checked"
	}
	return "by their totals, the sites agree on " + agreed
}

func listsCategories(c *configs.Config, column string) bool {
	return slices.ContainsFunc(c.Data.Categorical, func(entry string) bool {
		name, _, listed := strings.Cut(entry, "=")
		return listed && strings.EqualFold(strings.TrimSpace(name), column)
	})
}

func nameFew(columns []string) string {
	const most = 6
	if len(columns) > most {
		return fmt.Sprint(len(columns), " columns")
	}
	return fmt.Sprintf("%.40q", columns)
}

func (r *run) writeAgreement() error {
	if r.sites == nil {
		return nil
	}
	agreed := runlog.Agreed{Format: runlog.Format, Agreement: r.sites.agreement, Sites: r.memberRecords()}
	return r.folder.WriteJSON(runlog.AgreedFile, agreed)
}
