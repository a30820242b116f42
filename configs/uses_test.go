package configs

import (
	"strings"
	"testing"
)

func TestANewKeyIsUsedWhereverItsTableIs(t *testing.T) {
	for _, text := range []string{
		"", `graph.file = "g"`, `graph.kind = "ring"`, `sharing.strategy = "delta"`, `sharing.strategy = "mine"`,
		`mode = "fedavg"`, `mode = "scalefl"`, `mode = "coded-train"`, `mode = "coded-serve"`,
	} {
		c := mustParse(t, text)
		for _, s := range c.Settings() {
			newKey := strings.TrimSuffix(s.Key, lastPart(s.Key)) + "new"
			if !c.uses(newKey) {
				t.Errorf("with %q, %s would be neither saved nor compared", text, newKey)
			}
		}
	}
}

func TestTheKeysOfAnExampleAreNotTheUsers(t *testing.T) {
	c, err := Load("quickstart") // which has train.lr_steps and a graph
	if err != nil {
		t.Fatal(err)
	}
	for _, assignment := range []string{"rounds=5", "mode=fedavg", "sharing.alpha=0.5"} {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	if got := c.Ignored(); len(got) != 1 || got[0] != "sharing.alpha" {
		t.Errorf("the ignored keys are %q", got)
	}
}
