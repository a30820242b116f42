package experiment_test

import (
	"testing"

	"github.com/starling-learn/starling/experiment"
)

func TestSitesSettleTheirColumnsOfText(t *testing.T) {
	enterClinics(t)
	const unnamed = "data.categorical=[] "
	_, err := experiment.Check(configOf(t, settledByHand+unnamed), experiment.Options{})
	expectRefusal(t, err, `in data.categorical; `, `clinic-0.csv has ["ward=a"]`, "\n[data]\nagree = true")

	found := complete(t, configOf(t, agreeing+unnamed))
	listed := complete(t, configOf(t, agreeing+"data.categorical=ward=a|b|c"))
	model := func(out string) string { return read(t, out+"/nodes/0/model.safetensors") }
	if model(found) != model(listed) {
		t.Error("the categories that the sites agree on give another model than the listed ones")
	}
}
