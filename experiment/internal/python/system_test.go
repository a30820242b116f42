//go:build system

package python

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/learningtest"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/node"
)

// TestSystemPythonLearnersConform needs a python3 with PyTorch.
func TestSystemPythonLearnersConform(t *testing.T) {
	home, err := filepath.Abs("../../../python")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PYTHONPATH", home)
	c := configs.Default()
	c.Python.Learner = "testdata/line.py:Learner"
	c.Python.Workers = 2
	const nodes = 40
	name := func(id int) string { return fmt.Sprint("node ", id) }
	team, err := Start(t.Context(), Request{Config: c, Nodes: nodes, Local: flat.Indices(nodes), Name: name})
	if err != nil {
		t.Fatal(err)
	}
	defer team.Close()
	used := 0
	learningtest.Run(t, func(id int) node.Learner {
		used += 2
		return team.Model.NewLearner(learning.Assignment{Node: used + id})
	})
}
