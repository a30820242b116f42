package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
)

func TestWithoutTakesNamesAndIndices(t *testing.T) {
	sites := []configs.Site{{Name: "north"}, {Name: "South"}, {Name: "0"}}
	if got, err := findMachines([]string{"south", " north", "1", "0"}, sites); err != nil || !slices.Equal(got, []int{1, 0, 1, 2}) {
		t.Errorf("machines %v, error %v", got, err)
	}
	for want, sites := range map[string][]configs.Site{`did you mean "north"`: sites, "takes the indices": nil} {
		if _, err := findMachines([]string{"nort"}, sites); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
