package configs

import "cmp"

// Graph is the [graph] table.
type Graph struct {
	Kind              string  `toml:"kind" is:"ring|star|full|regular|smallworld|torus|random|dynamic|epidemic|none|exponential|base"`
	Degree            *int    `toml:"degree" in:"[1,100000]"`
	Rewire            float64 `toml:"rewire" in:"[0,1]"`
	Seed              *int64  `toml:"seed"`
	File              string  `toml:"file" path:"" varies:"resume,machine"`
	Directed          bool    `toml:"directed"`
	Sample            int     `toml:"sample" in:"[0,100000]"`
	AllowDisconnected bool    `toml:"allow_disconnected"`
}

// Changes reports whether a node shares with other nodes from round to round.
func (g Graph) Changes() bool { return g.kindChanges() || g.Sample > 0 && !g.alone() }

func (g Graph) kindChanges() bool {
	return g.File == "" && among(g.Kind, "dynamic epidemic exponential base")
}

// alone reports whether the nodes have no links at all.
func (g Graph) alone() bool { return g.File == "" && g.Kind == "none" }

func (c *Config) usesGraph(name string) bool {
	g := c.Graph
	generated := g.File == ""
	hasDegree := generated && !among(g.Kind, "ring star full torus none exponential")
	switch name {
	case "file", "allow_disconnected":
		return !generated
	case "kind":
		return generated
	case "rewire":
		return generated && g.Kind == "smallworld"
	case "degree":
		return hasDegree
	case "seed":
		return hasDegree && g.Kind != "base" || g.Sample > 0 && c.usesGraph("sample")
	case "directed":
		return !generated || among(g.Kind, "ring torus regular smallworld random dynamic")
	case "sample":
		return !g.kindChanges() && !g.alone()
	}
	return true
}

// worksAlone reports whether a key of [sharing] has an effect on a node that has no links.
func worksAlone(name string) bool { return among(name, "outer_momentum synchronous") }

// resolveGraph gives the keys that the kind of graph leaves idle their defaults, so that no part of a run heeds them.
func (c *Config) resolveGraph() {
	c.Graph.Seed = cmp.Or(c.Graph.Seed, new(c.Seed))
	if !c.usesGraph("directed") {
		c.Graph.Directed = false
	}
	if !c.usesGraph("sample") {
		c.Graph.Sample = 0
	}
	if c.Graph.alone() {
		idle := defaultSharing()
		idle.OuterMomentum = c.Sharing.OuterMomentum
		idle.Synchronous = c.Sharing.Synchronous
		c.Sharing = idle
	}
}
