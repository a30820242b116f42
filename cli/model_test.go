package cli

import (
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
)

func TestEveryModelThatIsOfferedCountsAsBuiltIn(t *testing.T) {
	data, err := datasets.Load(datasets.Options{})
	if err != nil {
		t.Fatal(err)
	}
	config := configs.Default()
	config.Model.Name = "nothing-like-any"
	_, err = nativeModel(learning.Request{Config: config, Schema: data.Schema})
	if err == nil {
		t.Fatal("an unknown model was accepted")
	}
	_, offered, found := strings.Cut(err.Error(), "linear")
	if !found {
		t.Fatalf("the error lists no models: %v", err)
	}
	for name := range strings.FieldsSeq("linear" + strings.ReplaceAll(offered, ",", "")) {
		if name != "or" && !isBuiltIn(name) {
			t.Errorf("%s does not count as built in", name)
		}
	}
	if isBuiltIn("resnetlike") {
		t.Error("a user's name counts as a ResNet")
	}
}
