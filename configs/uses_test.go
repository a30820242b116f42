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
