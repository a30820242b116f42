package configs

// Privacy is the [privacy] table. Either Epsilon or Noise turns differential privacy on, and gives the other.
type Privacy struct {
	Epsilon float64 `toml:"epsilon" in:"[0,1e6]"` // 0: not set
	Noise   float64 `toml:"noise" in:"[0,1e6]"`   // likewise
	Delta   float64 `toml:"delta" in:"[1e-30,1)"`
	Clip    float64 `toml:"clip" in:"[1e-12,1e12]"`
	Unit    string  `toml:"unit" is:"sample|node"`
	Seeded  bool    `toml:"seeded"`
}

// On reports whether the run is to be differentially private.
func (p Privacy) On() bool { return p.Epsilon > 0 || p.Noise > 0 }

// usesPrivacy is for the keys that differential privacy brings in, or takes over.
func (c *Config) usesPrivacy(key string) bool {
	p := c.Privacy
	switch key {
	case "privacy.epsilon":
		return p.Epsilon > 0
	case "privacy.noise":
		return p.Noise > 0
	case "privacy.delta", "privacy.clip", "privacy.unit", "privacy.seeded":
		return p.On()
	case "train.shuffle", "train.restart": // each step draws its own batch
		return !p.On() || p.Unit != "sample"
	case "federated.weighting": // every client counts alike
		return !p.On() || p.Unit != "node"
	}
	return true
}
