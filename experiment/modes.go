package experiment

import (
	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/node/codedserve"
	"github.com/starling-learn/starling/node/codedtrain"
	"github.com/starling-learn/starling/node/federated"
	"github.com/starling-learn/starling/node/gossip"
)

// modes is all that this package knows of them.
var modes = []mode.Mode{
	gossip.Mode(),
	federated.FedAvg(),
	federated.ScaleFL(),
	codedtrain.Mode(),
	serving,
}

// serving is the mode that Serve runs.
var serving = codedserve.Mode()

func findMode(c *configs.Config) (mode.Mode, error) {
	var names []string
	for _, m := range modes {
		if m.Name == c.Mode {
			return m, nil
		}
		names = append(names, m.Name)
	}
	return mode.Mode{}, c.Blame("mode", suggest.Unknown("mode", c.Mode, names))
}
