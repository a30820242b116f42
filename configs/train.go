package configs

// Train is the [train] table.
type Train struct {
	Optimizer      string        `toml:"optimizer" is:"sgd|adam"`
	LR             float64       `toml:"lr" in:"[0,1e30]"`
	Schedule       string        `toml:"schedule" is:"steps|cosine"`
	Warmup         int           `toml:"warmup" in:"[0,100000000]"`
	LRSteps        []int         `toml:"lr_steps" in:"[1,∞)"`
	LRDecay        float64       `toml:"lr_decay" in:"(0,1]"`
	Momentum       float64       `toml:"momentum" in:"[0,1)"`
	WeightDecay    float64       `toml:"weight_decay" in:"[0,1e30]"`
	Batch          int           `toml:"batch" in:"[1,65536]"`
	Steps          int           `toml:"steps" in:"[1,1000000]"`
	Epochs         int           `toml:"epochs" in:"[0,10000]"`
	Shuffle        bool          `toml:"shuffle"`
	Restart        bool          `toml:"restart"`
	Crop           int           `toml:"crop" in:"[0,4096]"`
	Flip           bool          `toml:"flip"`
	ResetOptimizer bool          `toml:"reset_optimizer"`
	ClassWeights   *ClassWeights `toml:"class_weights"`
}

func (c *Config) usesTrain(name string) bool {
	local := c.Mode != "coded-train" // its workers compute gradients, and take no steps
	stepwise := c.Train.Schedule != "cosine"
	switch name {
	case "optimizer", "lr", "weight_decay", "epochs", "shuffle":
		return local
	case "momentum":
		return local && c.Train.Optimizer == "sgd"
	case "steps", "restart":
		return local && c.Train.Epochs == 0
	case "lr_steps":
		return local && stepwise
	case "lr_decay":
		return local && stepwise && len(c.Train.LRSteps) > 0
	case "reset_optimizer":
		return c.Mode == "gossip"
	case "class_weights":
		return c.classifies()
	}
	return true
}
