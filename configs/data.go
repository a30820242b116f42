package configs

// Data is the [data] table.
type Data struct {
	Name         string            `toml:"name" is:"fashion-mini|fashion-mnist|mnist|kmnist|cifar10" varies:"resume,machine"`
	Path         string            `toml:"path" path:"" varies:"resume,machine"`
	TestPath     string            `toml:"test_path" path:"" varies:"resume,machine"`
	Images       string            `toml:"images" path:"" varies:"resume,machine"`
	TestFraction float64           `toml:"test_fraction" in:"(0,1)"`
	Validation   float64           `toml:"validation" in:"[0,1)"`
	Task         string            `toml:"task" is:"classification|regression"`
	Mean         []float64         `toml:"mean"`           // empty: 0.5 for bytes, and each column's own for tables
	Std          []float64         `toml:"std" in:"(0,∞)"` // likewise
	TargetMean   *float64          `toml:"target_mean"`    // nil: that of the training rows' targets
	TargetStd    *float64          `toml:"target_std" in:"(0,∞)"`
	Label        string            `toml:"label"`
	Classes      []string          `toml:"classes"`
	Relabel      map[string]string `toml:"relabel"` // from a label in the files to the one that it counts as
	User         string            `toml:"user"`
	Ignore       []string          `toml:"ignore"`
	Categorical  []string          `toml:"categorical"` // "column", or "column=a|b" to fix its categories
	Missing      string            `toml:"missing" is:"refuse|mean|drop"`
	Decimal      string            `toml:"decimal" is:"auto|point|comma"`
	Encoding     string            `toml:"encoding" fold:"" encoding:""`
	Sheet        string            `toml:"sheet"`
	Resize       []int             `toml:"resize" in:"[1,4096]"` // a side, or a height and a width
	Layout       string            `toml:"layout" is:"auto|channels-first|channels-last"`
	Agree        bool              `toml:"agree"`
	Rules        *int              `toml:"rules" in:"[1,2]"` // nil: those of the run that is resumed, or else the latest
	Partition    string            `toml:"partition" is:"iid|contiguous|shards|kshard|dirichlet|dirichlet-equal|natural|local"`
	Shards       int               `toml:"shards" in:"[1,∞)"`
	Alpha        float64           `toml:"alpha" in:"(0,∞)"`
	Balance      bool              `toml:"balance"`
	Seed         *int64            `toml:"seed"`
}

func (c *Config) classifies() bool { return c.Data.Task != "regression" }

func (c *Config) usesData(name string) bool {
	partitioned := !among(c.Mode, "coded-train coded-serve")
	switch name {
	case "test_fraction", "label", "user", "ignore", "categorical", "missing", "decimal", "encoding", "sheet", "layout":
		return c.Data.Path != ""
	case "validation":
		return c.Mode != "coded-serve"
	case "classes":
		return c.classifies() && (c.Data.Path != "" || len(c.Data.Classes) > 0)
	case "target_mean", "target_std":
		return !c.classifies()
	case "relabel":
		return c.classifies() && len(c.Data.Relabel) > 0
	case "images":
		return c.Data.Path != "" && c.Data.Images != ""
	case "resize":
		return len(c.Data.Resize) > 0
	case "agree":
		return partitioned && c.Data.Partition == "local"
	case "partition":
		return partitioned
	case "shards":
		return partitioned && among(c.Data.Partition, "shards kshard")
	case "alpha":
		return partitioned && among(c.Data.Partition, "dirichlet dirichlet-equal")
	case "balance":
		return partitioned && c.Data.Partition == "dirichlet"
	}
	return true
}
