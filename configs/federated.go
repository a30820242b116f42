package configs

import (
	"cmp"
	"fmt"
	"time"
)

// Federated is the [federated] table.
type Federated struct {
	SampleRate      float64       `toml:"sample_rate" in:"(0,1]"`
	Weighting       string        `toml:"weighting" is:"samples|uniform"`
	Keep            float64       `toml:"keep" in:"(0,1]"`
	ErrorFeedback   bool          `toml:"error_feedback"`
	Deadline        time.Duration `toml:"deadline"`
	Buffer          int           `toml:"buffer" in:"[0,100000]"`
	Proximal        float64       `toml:"proximal" in:"[0,1e30]"`
	Optimizer       string        `toml:"optimizer" is:"sgd|adam"`
	LR              *float64      `toml:"lr" in:"(0,1e30]"`    // nil: the optimizer's own
	Momentum        *float64      `toml:"momentum" in:"[0,1)"` // likewise
	Beta2           float64       `toml:"beta2" in:"[0,1)"`
	Epsilon         float64       `toml:"epsilon" in:"[1e-15,1e15]"`
	Secure          bool          `toml:"secure"`
	SecureRange     float64       `toml:"secure_range" in:"[1e-6,1e12]"`
	Widths          []float64     `toml:"widths" in:"(0,1]"`
	Shares          []float64     `toml:"shares" in:"[0,∞)"`
	Levels          []int         `toml:"levels" in:"[0,∞)"`
	Exits           []int         `toml:"exits" in:"[1,∞)"`
	Distill         float64       `toml:"distill" in:"[0,∞)"`
	Temperature     float64       `toml:"temperature" in:"[0.01,1000]"`
	LocalValidation float64       `toml:"local_validation" in:"[0,1)"`
}

// resolve fills in the defaults of the coordinator's optimizer. Those of SGD make it plain averaging.
func (f *Federated) resolve() {
	rate, momentum := 1.0, 0.0
	if f.Optimizer == "adam" {
		rate, momentum = 0.01, 0.9
	}
	f.LR = cmp.Or(f.LR, &rate)
	f.Momentum = cmp.Or(f.Momentum, &momentum)
}

// checkSecure refuses federated.secure in the other modes. A note that it is ignored could be overlooked,
// and the models would then travel unmasked.
func (c *Config) checkSecure() error {
	if !c.Federated.Secure || c.Mode == "fedavg" {
		return nil
	}
	return c.Blame("federated.secure", fmt.Errorf(
		`federated.secure cannot be combined with mode = %q; only mode = "fedavg" has a secure sum`, c.Mode))
}

func (c *Config) usesFederated(name string) bool {
	switch name {
	case "beta2", "epsilon":
		return c.Federated.Optimizer == "adam"
	case "buffer":
		return c.Federated.Buffer > 0
	case "secure", "secure_range":
		return c.Federated.Secure
	case "weighting", "keep", "error_feedback":
		return c.Mode == "fedavg"
	case "widths", "shares", "levels", "exits", "distill", "temperature", "local_validation":
		return c.Mode == "scalefl"
	}
	return true
}
