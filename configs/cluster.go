package configs

import "time"

// Cluster is the [cluster] table.
type Cluster struct {
	Machines        []string      `toml:"machines" varies:"resume,machine"`
	NodesPerMachine []int         `toml:"nodes_per_machine" in:"[0,100000]" varies:"resume,machine"`
	SecretFile      string        `toml:"secret_file" path:"" varies:"resume,machine"`
	Sites           []Site        `toml:"sites" varies:"resume,machine"`
	KeyFile         string        `toml:"key_file" path:"" varies:"resume,machine"`
	Quorum          *int          `toml:"quorum" in:"[1,∞)" varies:"resume"` // nil: all
	Listen          string        `toml:"listen" varies:"resume,machine"`
	StartTimeout    time.Duration `toml:"start_timeout" in:"[0.1,∞)" varies:"resume,machine"`
}

// Site is an entry of cluster.sites.
type Site struct {
	Name    string `toml:"name"`
	ID      string `toml:"id"`
	Address string `toml:"address"`               // empty: it only dials out
	Nodes   *int   `toml:"nodes" in:"[0,100000]"` // nil: 1
}

func (c *Config) usesCluster(name string) bool {
	machines := len(c.Cluster.Machines) > 0
	sites := len(c.Cluster.Sites) > 0
	switch name {
	case "machines", "nodes_per_machine", "secret_file":
		return machines
	case "sites", "key_file":
		return sites
	}
	return machines || sites
}
