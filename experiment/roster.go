package experiment

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/net/roster"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/mapping"
)

const sitesKey = "cluster.sites"

// siteKey names one entry of the roster, so that an error can give its line.
func siteKey(machine int) string { return fmt.Sprintf("%s[%d]", sitesKey, machine) }

// readRoster checks cluster.sites, and finds this site in it by its key. asked is Options.Machine.
func (p *placement) readRoster(c *configs.Config, asked int) (err error) {
	if err := checkRosterKeys(c); err != nil {
		return err
	}
	shares := fromconfig.Shares(c)
	for i, entry := range c.Cluster.Sites {
		site, err := roster.NewSite(entry.Name, entry.ID, entry.Address, shares[i])
		if err != nil {
			return mode.Blame(c, siteKey(i), "entry %d of cluster.sites, %.64q: %w", i+1, entry.Name, err)
		}
		p.roster = append(p.roster, site)
	}
	if err := p.roster.Check(); err != nil {
		key := sitesKey
		if clash, ofOne := errors.AsType[roster.ClashError](err); ofOne {
			key = siteKey(clash.Site)
		}
		return mode.Blame(c, key, "cluster.sites: %w", err)
	}
	if p.key, err = roster.ReadKey(c.Cluster.KeyFile); err != nil {
		return mode.Blame(c, "cluster.key_file", "%w; `starling keygen --site FILE` makes a key", err)
	}
	p.machine = p.roster.Find(p.key.ID)
	switch {
	case p.machine < 0:
		return mode.Blame(c, "cluster.key_file", "the key in %s has the id %s, which no entry of cluster.sites has; "+
			"add it to the roster at every site, or name this site's own key", c.Cluster.KeyFile, p.key.ID)
	case asked != 0 && asked != p.machine:
		return fmt.Errorf("--machine is %d, but %s is the key of site %s, which is machine %d; leave --machine out",
			asked, c.Cluster.KeyFile, p.roster[p.machine].Name, p.machine)
	}
	return nil
}

func checkRosterKeys(c *configs.Config) error {
	k := c.Cluster
	switch {
	case len(k.Machines) > 0:
		return mode.Blame(c, sitesKey, "cluster.sites and cluster.machines are two ways to list the members; give only one")
	case k.KeyFile == "":
		return mode.Blame(c, sitesKey,
			"cluster.sites needs cluster.key_file, this site's own key; `starling keygen --site site.key` makes one")
	case c.Network.Transport == "memory":
		return mode.Blame(c, "network.transport",
			`network.transport = "memory" cannot leave this process; use "libp2p", or remove cluster.sites`)
	case sum(fromconfig.Shares(c)) == 0:
		return mode.Blame(c, sitesKey, "every site of cluster.sites has nodes = 0, so none would train")
	case sum(fromconfig.Shares(c)) > runlog.MaxNodes:
		return mode.Blame(c, sitesKey, "the sites of cluster.sites have more nodes than the limit of %d", runlog.MaxNodes)
	}
	return nil
}

// rosterMapping gives each site the nodes that its entry says.
func (p *placement) rosterMapping(c *configs.Config) (*mapping.Mapping, error) {
	shares := fromconfig.Shares(c)
	if total := sum(shares); total != p.nodes {
		return nil, mode.Blame(c, "nodes", "the sites of cluster.sites have %d nodes in all, but the run has %d; "+
			"leave nodes unset, and make any graph file or federated.levels agree with the roster", total, p.nodes)
	}
	for _, m := range p.relays() {
		if site := p.roster[m]; !site.Address.Exists() {
			return nil, mode.Blame(c, siteKey(m), "site %s has no nodes and no address, so it can neither train nor relay; "+
				"a coordinator runs at the first site", site.Name)
		}
	}
	return mapping.New(shares)
}

// relays lists the sites that only relay.
func (p *placement) relays() (machines []int) {
	for m, site := range p.roster {
		coordinates := m == 0 && p.led()
		if site.Nodes == 0 && !coordinates {
			machines = append(machines, m)
		}
	}
	return machines
}

// onlyRelays reports whether this machine has no node to run.
func (p *placement) onlyRelays() bool { return slices.Contains(p.relays(), p.machine) }

// through lists the sites through which this one reaches all others, if it has no address of its own.
func (p *placement) through() (machines []int) {
	for m, site := range p.roster {
		if site.Address.Exists() && !p.roster[p.machine].Address.Exists() {
			machines = append(machines, m)
		}
	}
	return machines
}

// memberRecords returns the roster as a run folder has it.
func (p *placement) memberRecords() (members runlog.Members) {
	for _, s := range p.roster {
		members = append(members, runlog.Member{Name: s.Name, ID: s.ID.String(), Address: s.Address.String(), Nodes: s.Nodes})
	}
	return members
}

// rosterSettings returns what of the roster must be the same at every site. The addresses need not be:
// a site on the same network as another may know it by a private one.
func (p *placement) rosterSettings() map[string]string {
	settings := map[string]string{}
	for i, s := range p.roster {
		id := s.ID.String()
		settings[fmt.Sprintf("entry %d of %s", i+1, sitesKey)] = fmt.Sprintf("{%s, id …%s, nodes %d}", s.Name, id[len(id)-12:], s.Nodes)
	}
	return settings
}

// rosterFingerprint stands for the rosterSettings. It is "" without a roster.
func (p *placement) rosterFingerprint() string {
	if len(p.roster) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, p.rosterSettings()))) // a map prints in the order of its keys
}

// quorum returns cluster.quorum if that is fewer than all machines, and otherwise 0.
func quorum(c *configs.Config) int {
	if q := c.Cluster.Quorum; q != nil && *q < fromconfig.Machines(c) {
		return *q
	}
	return 0
}

func checkQuorum(c *configs.Config, outline mode.Outline) error {
	switch machines := fromconfig.Machines(c); {
	case machines > 0 && c.Cluster.Quorum != nil && *c.Cluster.Quorum > machines:
		return mode.Blame(c, "cluster.quorum", "cluster.quorum is %d, but only %d sites are listed", *c.Cluster.Quorum, machines)
	case quorum(c) > 0 && outline.Data != mode.Partitioned:
		return mode.Blame(c, "cluster.quorum", "cluster.quorum does not work with %s, whose code needs all its workers "+
			"at the start; remove the key", c.Mode)
	}
	return nil
}
