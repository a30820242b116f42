package experiment

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/internal/text/textfile"
	"github.com/starling-learn/starling/mapping"
)

const minSecret = 32

// placement says where every node runs. The numbered nodes come first, and then the
// coordinator and the client, if the mode has them.
type placement struct {
	nodes     int
	places    []p2p.Place
	local     []int             // the ids on this machine
	addresses []mapping.Address // empty without a cluster
	secret    []byte
	bandwidth float64 // bits a second, or 0
}

// folderName returns the name of a node's folder.
func (p *placement) folderName(id int) string {
	if id < p.nodes {
		return strconv.Itoa(id)
	}
	return []string{runlog.Coordinator, runlog.Client}[id-p.nodes]
}

func (p *placement) name(id int) string {
	if id >= p.nodes {
		return "the " + p.folderName(id)
	}
	if len(p.addresses) == 0 {
		return fmt.Sprint("node ", id)
	}
	return fmt.Sprintf("node %d (machine %d)", id, p.places[id].Machine)
}

// place spreads the nodes over the machines, and puts extra ones after those of machine 0.
func (p *plan) place(extra int) error {
	c := p.config
	p.nodes = *c.Nodes
	var err error
	if p.bandwidth, err = parseBandwidth(c.Network.Bandwidth); err != nil {
		return c.Blame("network.bandwidth", err)
	}
	m, err := p.mapping(extra)
	if err != nil {
		return err
	}
	if p.Machine < 0 || p.Machine >= m.Machines() {
		return fmt.Errorf("there is no machine %d: cluster.machines lists %d, numbered from 0", p.Machine, len(c.Cluster.Machines))
	}
	for id := range p.nodes + extra {
		place := p2p.Place{Rank: m.Count(0) + id - p.nodes}
		if id < p.nodes {
			place.Machine, place.Rank = m.Locate(id)
		}
		if p.places = append(p.places, place); place.Machine == p.Machine {
			p.local = append(p.local, id)
		}
	}
	if len(c.Cluster.Machines) == 0 {
		p.secret = []byte(rand.Text() + rand.Text())
		return nil
	}
	if err := p.parseAddresses(); err != nil {
		return c.Blame("cluster.machines", err)
	}
	return p.readSecret()
}

func (p *plan) mapping(extra int) (*mapping.Mapping, error) {
	c := p.config
	machines, shares := len(c.Cluster.Machines), c.Cluster.NodesPerMachine
	switch {
	case machines > 0 && c.Network.Transport == "memory":
		return nil, p.blame("network.transport", `network.transport = "memory" cannot leave this process; use "libp2p", or remove cluster.machines`)
	case machines == 0 || len(shares) == 0:
		m, err := mapping.Even(p.nodes, max(1, machines))
		return m, c.Blame("cluster.machines", err)
	case len(shares) != machines:
		return nil, p.blame("cluster.nodes_per_machine", "cluster.nodes_per_machine has %d entries for %d machines", len(shares), machines)
	case slices.Contains(shares[min(1, extra):], 0):
		return nil, p.blame("cluster.nodes_per_machine", "cluster.nodes_per_machine leaves a machine without nodes; only one that runs a coordinator may have 0")
	case sum(shares) != p.nodes:
		return nil, p.blame("cluster.nodes_per_machine", "cluster.nodes_per_machine adds up to %d, but there are %d nodes", sum(shares), p.nodes)
	}
	return mapping.New(shares)
}

func (p *plan) parseAddresses() error {
	for _, text := range p.config.Cluster.Machines {
		address, err := mapping.ParseAddress(text)
		if err != nil {
			return err
		}
		p.addresses = append(p.addresses, address)
	}
	owners := map[string]int{}
	for _, place := range p.places {
		machine := p.addresses[place.Machine]
		address := machine.Of(place.Rank)
		if machine.FirstPort+place.Rank > 65535 {
			return fmt.Errorf("machine %d needs a port for each of its nodes, and %s is past the last; start lower", place.Machine, address)
		}
		if other, taken := owners[address]; taken {
			return fmt.Errorf("machines %d and %d would both listen on %s: each needs a port per node", other, place.Machine, address)
		}
		owners[address] = place.Machine
	}
	return nil
}

func (p *plan) readSecret() error {
	path := p.config.Cluster.SecretFile
	if path == "" {
		return p.blame("cluster.machines", "a cluster needs cluster.secret_file; make one with `starling keygen cluster.secret` and copy it to every machine")
	}
	text, err := textfile.Read(path, 4096)
	if p.secret = []byte(strings.TrimSpace(text)); err == nil && len(p.secret) < minSecret {
		err = fmt.Errorf("%s: a secret has at least %d characters", path, minSecret)
	}
	if err != nil {
		return p.blame("cluster.secret_file", "%w; `starling keygen FILE` makes one", err)
	}
	return nil
}

var bandwidthSyntax = regexp.MustCompile(`^(\d+\.?\d*) *([kKmMgG]?)((?i:bit|bits)(?:/s)?|bps|b/s|B/s)$`)

func parseBandwidth(text string) (float64, error) {
	if text == "" {
		return 0, nil
	}
	if m := bandwidthSyntax.FindStringSubmatch(strings.TrimSpace(text)); m != nil {
		bits, _ := strconv.ParseFloat(m[1], 64)
		if bits *= map[string]float64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[strings.ToLower(m[2])]; m[3] == "B/s" {
			bits *= 8
		}
		if bits >= 1000 {
			return bits, nil
		}
	}
	return 0, fmt.Errorf(`network.bandwidth must be a rate of at least 1kbit, such as "10Mbit" or "2MB/s", not %q`, text)
}
