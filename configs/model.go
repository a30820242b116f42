package configs

import "strings"

// Model is the [model] table.
type Model struct {
	Name         string  `toml:"name" fold:""`
	Hidden       []int   `toml:"hidden" in:"[1,∞)"`
	Layers       []Layer `toml:"layers"`
	Width        float64 `toml:"width" in:"(0,16]"`
	Exits        []int   `toml:"exits" in:"[1,∞)"`
	RunningStats bool    `toml:"running_stats"`
	Init         string  `toml:"init" path:"" varies:"resume,machine"`
}

// Layer is one entry of model.layers.
type Layer struct {
	Type    string  `toml:"type" fold:""`
	Out     int     `toml:"out"`
	Size    int     `toml:"size"`
	Stride  int     `toml:"stride"`
	Padding int     `toml:"padding"`
	Groups  int     `toml:"groups"`
	Rate    float64 `toml:"rate"`
}

func (c *Config) usesModel(name string) bool {
	switch name {
	case "hidden":
		return c.Model.Name == "mlp"
	case "layers":
		return c.Model.Name == "custom"
	case "width", "exits", "running_stats":
		return strings.HasPrefix(c.Model.Name, "resnet") && c.Mode != "scalefl"
	}
	return true
}
