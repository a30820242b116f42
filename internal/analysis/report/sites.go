package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/runlog"
)

// withSite returns the name of a node's folder, followed by that of its site if the run has a roster.
func (r *run) withSite(node any) string {
	name := fmt.Sprint(node)
	if site := r.sites.SiteOf(name); site != "" {
		return fmt.Sprintf("%s (%s)", name, site)
	}
	return name
}

// nameMachines is runlog.NameMachines for the start of a sentence.
func (r *run) nameMachines(machines []int) string {
	text := runlog.NameMachines(r.summary, machines)
	return strings.ToUpper(text[:1]) + text[1:]
}

// siteTable lists the roster. It is nil if the run has none.
func (r *run) siteTable() *table {
	if len(r.sites) == 0 {
		return nil
	}
	t := &table{Head: []string{"Site", "Nodes", "Address", "Id"}}
	for machine, site := range r.sites {
		t.Rows = append(t.Rows, []string{site.Name, r.nodesAt(machine), cmp.Or(site.Address, "only dials out"), site.ID})
	}
	return t
}

func (r *run) nodesAt(machine int) string {
	var parts []string
	if machine == 0 && !r.gossips() {
		parts = append(parts, runlog.Coordinator)
	}
	switch first, count := r.sites.FirstNode(machine), r.sites[machine].Nodes; {
	case count == 1:
		parts = append(parts, strconv.Itoa(first))
	case count > 1:
		parts = append(parts, fmt.Sprintf("%d to %d", first, first+count-1))
	}
	text := cmp.Or(strings.Join(parts, ", "), "only relays")
	if r.summary != nil && slices.Contains(r.summary.MissingMachines, machine) {
		text += " (did not report)"
	}
	return text
}
