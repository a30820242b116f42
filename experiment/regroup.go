package experiment

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/runlog"
)

// A roster may change at a resume. Where sites come or go, the rest get other node ids and neighbours: they regroup.
// Every site can work the new ids out from the roster alone, so one that is new needs to know nothing of the past.

// arrangeFolder gives the files of an earlier run the numbers of this roster.
func (d *draft) arrangeFolder() error {
	if !d.Resume || len(d.roster) == 0 || d.onlyRelays() {
		return nil
	}
	stored, err := d.ownFolder().Roster()
	if err != nil {
		return err
	}
	if d.outline.Data != mode.Partitioned && d.memberRecords().Regrouped(stored) {
		return mode.Blame(d.config, sitesKey, "%s cannot be resumed: %s needs the same workers throughout, and %s",
			d.Out, d.config.Mode, strings.Join(d.memberRecords().Changes(stored), "; "))
	}
	if err := runlog.Arrange(d.Out, d.memberRecords()); err != nil {
		return err
	}
	d.warnOfNodeFiles()
	return nil
}

// warnOfNodeFiles comes before the data is read, as a file that has kept its name is refused for its rows.
func (d *draft) warnOfNodeFiles() {
	earlier, _ := d.ownFolder().Settings() // the run refuses damaged ones
	byNode := strings.Contains(d.config.Data.Path+d.config.Data.TestPath, fromconfig.NodeMark)
	if earlier == nil || !byNode {
		return
	}
	now := d.memberRecords()
	former := slices.Index(now.Successors(earlier.Sites), d.Machine)
	if former >= 0 && earlier.Sites.FirstNode(former) != now.FirstNode(d.Machine) {
		d.notice(fmt.Sprintf("this site's node ids now start at %d in place of %d, so the files that {node} names "+
			"need the new numbers", now.FirstNode(d.Machine), earlier.Sites.FirstNode(former)))
	}
}

// checkArrangement refuses a folder whose files are numbered by another roster. It is called with the folder claimed.
func (r *run) checkArrangement() error {
	stored, err := r.folder.Roster()
	switch {
	case err != nil || len(stored) == 0 || len(r.roster) == 0 || r.memberRecords().SameOrder(stored):
		return err
	case r.Resume:
		return fmt.Errorf("%s is being resumed by another site, under another roster; give all the same cluster.sites", r.Out)
	}
	return errFolderInUse(r.Out)
}

// apartFromRoster returns some settings without those that follow the roster, if the nodes have regrouped since an earlier run.
func (d *draft) apartFromRoster(settings map[string]string, earlier *runlog.Settings) map[string]string {
	if !d.memberRecords().Regrouped(earlier.Sites) {
		return settings
	}
	settings = maps.Clone(settings)
	maps.DeleteFunc(settings, func(name, _ string) bool {
		switch name {
		case "nodes", "federated.levels", mode.GraphFact:
			return true
		}
		return strings.HasPrefix(name, "graph.")
	})
	return settings
}

// renumber moves an agreement's records of the nodes to their ids in this roster. New nodes took no part in it.
func (d *draft) renumber(agreement *datasets.Agreement, earlier runlog.Members) {
	now := d.memberRecords()
	if !now.Regrouped(earlier) {
		return
	}
	records := make([]datasets.SiteRecord, d.nodes)
	for machine, successor := range now.Successors(earlier) {
		if successor < 0 {
			continue
		}
		from := min(earlier.FirstNode(machine), len(agreement.Sites))
		copy(records[now.FirstNode(successor):][:min(now[successor].Nodes, earlier[machine].Nodes)], agreement.Sites[from:])
	}
	agreement.Sites = records
}

// noteRosterChanges tells the user what has changed, and puts it among each node's events.
func (r *run) noteRosterChanges() error {
	changes := r.memberRecords().Changes(r.earlierRoster)
	switch {
	case !r.memberRecords().Regrouped(r.earlierRoster):
	case r.led():
		changes = append(changes, fmt.Sprintf("the coordinator now has %d clients", r.nodes))
	default:
		changes = append(changes, fmt.Sprintf("the graph follows, and now has %d nodes and %d edges",
			r.work.Graph.Nodes(), len(r.work.Graph.Edges())))
	}
	for _, change := range changes {
		r.tell("the roster has changed: " + change)
		for _, m := range r.members {
			event := runlog.Event{Round: m.Totals.Rounds + 1, Seconds: m.Seconds, Event: "roster", Detail: change}
			if err := m.Log.Event(event); err != nil {
				return err
			}
		}
	}
	return nil
}
