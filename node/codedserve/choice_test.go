package codedserve

import (
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

// planned returns the plan of a config for a small model with the given target.
func planned(t *testing.T, c *configs.Config, server *mode.Server, target *datasets.Target) (mode.Outline, *mode.Plan, error) {
	t.Helper()
	o, err := outline(c, server)
	if err != nil {
		return o, nil, err
	}
	spec := nodetest.Spec{Name: "linear", Input: [3]int{2, 1, 1}, Classes: 2}
	model := retargeted{spec.Model(t, spec.Config(1)).(learning.Predictor), target}
	p, err := o.Plan(mode.Site{Task: learning.Task{Model: model, Data: &learning.Data{}}})
	return o, p, err
}

type retargeted struct {
	learning.Predictor
	target *datasets.Target
}

func (r retargeted) Schema() datasets.Schema {
	s := r.Predictor.Schema()
	s.Target = r.target
	return s
}

func configWith(t *testing.T, assignments string) *configs.Config {
	t.Helper()
	c := configs.Default()
	c.Mode = Mode().Name
	for assignment := range strings.FieldsSeq(assignments) {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func TestAServerCodesOnlyWhenItIsAsked(t *testing.T) {
	assigned := func(assign func(*configs.Serve)) *configs.Config {
		c := configs.Default()
		assign(&c.Serve)
		return c
	}
	for i, c := range []struct {
		config  *configs.Config
		server  *mode.Server
		scheme  string
		workers int
	}{
		{configWith(t, ""), &mode.Server{}, none, 5},
		{configWith(t, "nodes=5 faults.corrupt=5 serve.window=1s"), &mode.Server{}, none, 5},
		{configWith(t, "nodes=2"), &mode.Server{}, none, 2},
		{configWith(t, "serve.scheme=berrut"), &mode.Server{}, berrut, 5},
		{configWith(t, "serve.k=4"), &mode.Server{}, berrut, 5},
		{configWith(t, "serve.stragglers=1"), &mode.Server{}, berrut, 5},
		{configWith(t, "serve.errors=0"), &mode.Server{}, berrut, 5},
		{assigned(func(s *configs.Serve) { s.Scheme = replicate }), &mode.Server{}, replicate, 8},
		{assigned(func(s *configs.Serve) { s.K = 2 }), &mode.Server{}, berrut, 3},
		{assigned(func(s *configs.Serve) { s.Stragglers = 2 }), &mode.Server{}, berrut, 6},
		{assigned(func(s *configs.Serve) { s.Errors = 1 }), &mode.Server{}, berrut, 11},
		{configWith(t, "mode=coded-serve"), nil, berrut, 5},
	} {
		o, p, err := planned(t, c.config, c.server, nil)
		if err != nil {
			t.Fatalf("case %d: %v", i, err)
		}
		if serving := p.Details[0][1]; !strings.HasPrefix(serving, c.scheme) || o.Nodes != c.workers {
			t.Errorf("case %d: %s on %d workers, want %s on %d", i, serving, o.Nodes, c.scheme, c.workers)
		}
	}
}

func TestAServerNotesTheKeysThatItIgnores(t *testing.T) {
	for assignments, want := range map[string]string{
		"serve.window=1s serve.rate=5":            "serve.rate, serve.window",
		"serve.window=1s serve.k=2":               "",
		"data.mean=0 model.hidden=8":              "data.mean, model.hidden",
		"data.name=mnist serve.scheme=parity":     "",
		"serve.train_steps=1 serve.scheme=berrut": "serve.train_steps",
	} {
		_, p, err := planned(t, configWith(t, assignments), &mode.Server{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, got, _ := strings.Cut(strings.Join(p.Notes, ""), "no use for "); got != want {
			t.Errorf("%s: the notes are %q", assignments, p.Notes)
		}
	}
}

func TestOnlyAServerTakesARegression(t *testing.T) {
	target := &datasets.Target{Std: 1}
	for _, assignments := range []string{"data.task=regression", "serve.k=2"} {
		if _, _, err := planned(t, configWith(t, assignments), nil, target); err == nil ||
			!strings.Contains(err.Error(), "cannot measure regression") {
			t.Errorf("%s: a measurement gives the error %v", assignments, err)
		}
		if _, _, err := planned(t, configWith(t, assignments), &mode.Server{}, target); err != nil {
			t.Errorf("%s: a server gives the error %v", assignments, err)
		}
	}
}
