package configdiff

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
)

func values(t *testing.T, assignments string, on Occasion) map[string]string {
	t.Helper()
	c := configs.Default()
	for assignment := range strings.FieldsSeq(assignments) {
		if err := c.Set(assignment); err != nil {
			t.Fatal(err)
		}
	}
	resolved, err := c.Resolved()
	if err != nil {
		t.Fatal(err)
	}
	return Values(resolved, on)
}

func TestAKeyCountsUnlessItsTagSaysOtherwise(t *testing.T) {
	for assignment, want := range map[string][]Occasion{
		"train.lr=0.1":           {Machine, Resume, Sweep},
		"graph.degree=4":         {Machine, Resume, Sweep},
		"data.classes=a,b":       {Machine, Resume, Sweep},
		"rounds=200":             {Machine, Sweep},
		"faults.on_loss=abort":   {Machine, Sweep},
		"network.patience=1s":    {Machine},
		"log.checkpoint_every=5": {Machine},
		"network.latency=1s":     {Sweep},
		"model.init=a":           {Sweep},
		"sharing.gamma=0.1":      nil, // the default strategy does not use it
	} {
		key, _, _ := strings.Cut(assignment, "=")
		for _, on := range []Occasion{Machine, Resume, Sweep} {
			set, unset := values(t, assignment, on), values(t, "", on)
			for _, got := range []string{Describe(set, unset, "there"), Describe(unset, set, "there")} {
				if strings.HasPrefix(got, key+" is ") != slices.Contains(want, on) {
					t.Errorf("%s, on %s: %q", assignment, on, got)
				}
			}
		}
	}
}

// Leaving a key out of one side is what a run looks like that was stored before the key existed.
func TestAnAbsentKeyCountsAsItsDefault(t *testing.T) {
	for _, assignments := range []string{
		"seed=7 sharing.strategy=jwins data.path=a.csv", // several defaults follow from these
		"mode=fedavg", "mode=scalefl", "mode=coded-train", "mode=coded-serve",
	} {
		now := values(t, assignments, Machine)
		for key := range now {
			stored := maps.Clone(now)
			delete(stored, key)
			got := Describe(now, stored, "there")
			wasSet := strings.Contains(" "+assignments, " "+key+"=")
			if wasSet != (got != "") || wasSet != (Describe(stored, now, "there") != "") {
				t.Errorf("%s, without %s: %q", assignments, key, got)
			}
		}
	}
}

func TestWhatHasNoDefaultDiffersWhenOneSideLacksIt(t *testing.T) {
	theirs := map[string]string{"a fingerprint": "12", "train.future": "0", "train.lr": "0.1"}
	want := "train.lr is unset here and 0.1 there; a fingerprint is unset here and 12 there; " +
		"train.future is unset here and 0 there"
	if got := Describe(nil, theirs, "there"); got != want {
		t.Errorf("got %q", got)
	}
}

func TestTagsNameOnlyOccasions(t *testing.T) {
	for key, f := range fieldsOf(configs.Default()) {
		for _, word := range f.varies {
			if !slices.Contains([]Occasion{"", Machine, Resume, Sweep}, Occasion(word)) {
				t.Errorf("%s varies on %q", key, word)
			}
		}
	}
}
