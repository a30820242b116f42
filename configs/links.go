package configs

import (
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/system/optional"
)

// Link is an entry of network.links. An end is a node's id, "coordinator", "client", a region's name, or "*" for all.
type Link struct {
	From      string         `toml:"from"`
	To        string         `toml:"to"`
	Latency   *time.Duration `toml:"latency"`   // nil: as a less specific entry says
	Bandwidth string         `toml:"bandwidth"` // empty: likewise
	OneWay    bool           `toml:"one_way"`
}

// Region is an entry of network.regions.
type Region struct {
	Name  string   `toml:"name"`
	Nodes []string `toml:"nodes"` // empty: a share of those that no region lists
}

// usesLinks reports whether one of the keys of the table of links has an effect.
func (n *Network) usesLinks(name string) bool {
	links := len(optional.List(n.Links)) > 0
	pings := n.PingFile != ""
	switch name {
	case "links":
		return links
	case "ping_file":
		return pings
	}
	return len(optional.List(n.Regions)) > 0 && (links || pings)
}

// unshare replaces what the entries of a copy still have in common with the original's.
func (n *Network) unshare() {
	for i, link := range optional.List(n.Links) {
		if link.Latency != nil {
			(*n.Links)[i].Latency = new(*link.Latency)
		}
	}
	for i, region := range optional.List(n.Regions) {
		(*n.Regions)[i].Nodes = slices.Clone(region.Nodes)
	}
}
