package configs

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

func (c *Config) usesGraph(name string) bool {
	generated := c.Graph.File == ""
	switch name {
	case "file", "allow_disconnected":
		return !generated
	case "kind":
		return generated
	case "rewire":
		return generated && c.Graph.Kind == "smallworld"
	case "degree", "seed":
		return generated && !among(c.Graph.Kind, "ring star full torus")
	}
	return true
}
