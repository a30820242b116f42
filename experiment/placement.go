package experiment

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/links"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/net/roster"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/text/textfile"
	"github.com/starling-learn/starling/mapping"
)

const minSecret = 32

// placement says where every node runs. The numbered nodes come first, and then the
// mode's hubs, such as a coordinator.
type placement struct {
	nodes    int
	hubs     []string
	places   []p2p.Place
	local    []int // the ids on this machine
	machine  int   // this one's number
	machines int   // 0 without a cluster

	// The machines either share a secret, or are the sites of a roster.
	addresses []mapping.Address
	secret    []byte
	roster    roster.Roster
	key       roster.Key

	links *links.Table
	sites *siteData // the private files that lie here; nil without data.agree
}

// nodesOn counts the numbered nodes of a machine.
func (p *placement) nodesOn(machine int) (count int) {
	for _, place := range p.places[:p.nodes] {
		if place.Machine == machine {
			count++
		}
	}
	return count
}

// folderName returns the name of a node's folder.
func (p *placement) folderName(id int) string {
	if id < p.nodes {
		return strconv.Itoa(id)
	}
	return p.hubs[id-p.nodes]
}

func (p *placement) name(id int) string {
	if id >= p.nodes {
		return "the " + p.folderName(id)
	}
	if p.machines == 0 {
		return fmt.Sprint("node ", id)
	}
	return fmt.Sprintf("node %d (%s)", id, p.briefName(p.places[id].Machine))
}

// briefName returns how a machine is called where its address does not matter.
func (p *placement) briefName(machine int) string {
	if len(p.roster) > 0 {
		return "site " + p.roster[machine].Name
	}
	return fmt.Sprint("machine ", machine)
}

// machineName is briefName with the machine's address, if it has one.
func (p *placement) machineName(machine int) string {
	switch {
	case len(p.roster) == 0:
		return fmt.Sprintf("%s (%s)", p.briefName(machine), p.addresses[machine].Of(0))
	case p.roster[machine].Address.Exists():
		return fmt.Sprintf("%s (%s)", p.briefName(machine), p.roster[machine].Address)
	}
	return p.briefName(machine)
}

// led reports whether the mode has a coordinator.
func (p *placement) led() bool { return len(p.hubs) > 0 }

// place spreads the nodes over the machines, and puts the hubs after those of machine 0.
func place(c *configs.Config, outline mode.Outline, machine int) (p placement, err error) {
	p.nodes = outline.Nodes
	p.hubs = outline.Hubs
	if p.links, err = links.New(c, p.nodes, p.hubs); err != nil {
		return p, err
	}
	p.machine = machine
	p.machines = fromconfig.Machines(c)
	spread := p.mapping
	if len(c.Cluster.Sites) > 0 {
		spread = p.rosterMapping
		if err := p.readRoster(c, machine); err != nil {
			return p, err
		}
	}
	m, err := spread(c)
	if err != nil {
		return p, err
	}
	if p.machine < 0 || p.machine >= m.Machines() {
		return p, fmt.Errorf("there is no machine %d: cluster.machines lists %d, numbered from 0", p.machine, p.machines)
	}
	if err := checkQuorum(c, outline); err != nil {
		return p, err
	}
	for id := range p.nodes + len(p.hubs) {
		place := p2p.Place{Rank: m.Count(0) + id - p.nodes}
		if id < p.nodes {
			place.Machine, place.Rank = m.Locate(id)
		}
		p.places = append(p.places, place)
		if place.Machine == p.machine {
			p.local = append(p.local, id)
		}
	}
	if len(p.roster) > 0 {
		return p, nil
	}
	if p.machines == 0 {
		p.secret = []byte(rand.Text() + rand.Text())
		return p, nil
	}
	if p.addresses, err = parseAddresses(c.Cluster.Machines, p.places); err != nil {
		return p, c.Blame("cluster.machines", err)
	}
	p.secret, err = readSecret(c)
	return p, err
}

func (p *placement) mapping(c *configs.Config) (*mapping.Mapping, error) {
	machines, shares := len(c.Cluster.Machines), c.Cluster.NodesPerMachine
	switch {
	case machines > 0 && c.Network.Transport == "memory":
		return nil, mode.Blame(c, "network.transport",
			`network.transport = "memory" cannot leave this process; use "libp2p", or remove cluster.machines`)
	case machines == 0 || len(shares) == 0:
		m, err := mapping.Even(p.nodes, max(1, machines))
		return m, c.Blame("cluster.machines", err)
	case len(shares) != machines:
		return nil, mode.Blame(c, "cluster.nodes_per_machine", "cluster.nodes_per_machine has %d entries for %d machines",
			len(shares), machines)
	case slices.Contains(shares[min(1, len(p.hubs)):], 0):
		return nil, mode.Blame(c, "cluster.nodes_per_machine",
			"cluster.nodes_per_machine leaves a machine without nodes; only one that runs a coordinator may have 0")
	case sum(shares) != p.nodes:
		return nil, mode.Blame(c, "cluster.nodes_per_machine",
			"cluster.nodes_per_machine adds up to %d, but there are %d nodes", sum(shares), p.nodes)
	}
	return mapping.New(shares)
}

func parseAddresses(machines []string, places []p2p.Place) (addresses []mapping.Address, err error) {
	for _, text := range machines {
		address, err := mapping.ParseAddress(text)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, address)
	}
	owners := map[string]int{}
	for _, place := range places {
		machine := addresses[place.Machine]
		address := machine.Of(place.Rank)
		if machine.FirstPort+place.Rank > 65535 {
			return nil, fmt.Errorf("machine %d needs a port for each of its nodes, and %s is past the last; start lower",
				place.Machine, address)
		}
		if other, taken := owners[address]; taken {
			return nil, fmt.Errorf("machines %d and %d would both listen on %s: each needs a port per node",
				other, place.Machine, address)
		}
		owners[address] = place.Machine
	}
	return addresses, nil
}

func readSecret(c *configs.Config) ([]byte, error) {
	path := c.Cluster.SecretFile
	if path == "" {
		return nil, mode.Blame(c, "cluster.machines",
			"a cluster needs cluster.secret_file; "+
				"make one with `starling keygen cluster.secret` and copy it to every machine")
	}
	text, err := textfile.Read(path, 4096)
	secret := []byte(strings.TrimSpace(text))
	if err == nil && len(secret) < minSecret {
		err = fmt.Errorf("%s: a secret has at least %d characters", path, minSecret)
	}
	if err != nil {
		return nil, mode.Blame(c, "cluster.secret_file", "%w; `starling keygen FILE` makes one", err)
	}
	return secret, nil
}
