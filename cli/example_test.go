package cli_test

import (
	"github.com/starling-learn/starling/cli"
	"github.com/starling-learn/starling/node"
)

// A program with a learner of its own is run as `program run --set model.name=mine`.
// It has every other command too.
func ExampleMain() {
	var newLearner node.Factory // yours
	cli.Main(cli.Options{Learners: map[string]node.Factory{"mine": newLearner}})
}
