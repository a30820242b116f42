package configs

import (
	"reflect"
	"strings"
	"testing"

	"github.com/starling-learn/starling/sharing"
)

// A key with a field has one default and one range in a config, whichever strategy reads it. This fails
// if a strategy declares others, which a config would silently overrule.
func TestAConfigAgreesWithEveryDefinition(t *testing.T) {
	for _, name := range sharing.Names() {
		definition, _ := sharing.BuiltIn(name)
		c, err := mustParse(t, "sharing.strategy = '"+name+"'").Resolved()
		if err != nil {
			t.Fatal(err)
		}
		for _, k := range definition.Keys {
			field, err := find(c.keys(), "sharing."+k.Name)
			if err != nil {
				if got := c.Sharing.Options[k.Name]; !reflect.DeepEqual(got, k.Default) || !c.uses("sharing.options") {
					t.Errorf("%s: the option %s is %v, or is not saved", name, k.Name, got)
				}
				continue
			}
			got := format(reflect.Indirect(field.value))
			if want := format(reflect.ValueOf(k.Default)); got != want || !c.uses(field.name) {
				t.Errorf("%s: %s is %s and not %s, or is not saved", name, field.name, got, want)
			}
			choices := strings.TrimPrefix(field.tag.Get("is"), "|")
			if field.tag.Get("in") != k.Range || choices != strings.Join(k.Choices, "|") {
				t.Errorf("%s: %s has the tags %s, and the definition %+v", name, field.name, field.tag, k)
			}
		}
	}
}

func TestTheSharingTableKeepsItsReleasedRanges(t *testing.T) {
	for name, want := range map[string]string{
		"averaging": "metropolis|participation", "accumulate": "none|training|all", "select": "change|magnitude",
		"wavelet": "|haar|db2|db4|sym2|sym4", "level": "[1,30]",
		"alpha": "(0,1]", "alphas": "(0,1]", "lower_bound": "[0,1]", "full_above": "(0,∞)", "gamma": "(0,1]",
		"step": "[0,1e6]", "dead_zone": "[0,1]", "shrink": "[0,1)", "gain": "(0,2)",
	} {
		k, err := find(Default().keys(), "sharing."+name)
		if got := k.tag.Get("in") + k.tag.Get("is"); err != nil || got != want {
			t.Errorf("sharing.%s allows %s, not %s: %v", name, got, want, err)
		}
	}
}
