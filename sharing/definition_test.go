package sharing_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/sharingtest"
	"github.com/starling-learn/starling/sharing"
)

func TestAWrappedStrategyDoesWhatItDidBare(t *testing.T) {
	for _, name := range sharing.Names() {
		bare := sharingtest.Kite(t, builtIn(t, name), nil)
		inside := sharingtest.Kite(t, wrapped(builtIn(t, name)), nil)
		for _, n := range []*sharingtest.Network{bare, inside} {
			n.Lost = func(round, from, _ int) bool { return round == 3 && from == 1 }
			for round := range 12 {
				n.Round(round, sharingtest.Training(round))
			}
		}
		if (bare.Plan.IndexBytes == nil) != (inside.Plan.IndexBytes == nil) {
			t.Errorf("%s: only one of the two counts the bytes of indices", name)
		}
		for _, plan := range []*sharing.Plan{&bare.Plan, &inside.Plan} { // functions cannot be compared
			plan.New = nil
			plan.IndexBytes = nil
		}
		if !reflect.DeepEqual(bare.Models, inside.Models) || bare.Rejected != inside.Rejected {
			t.Errorf("%s: the models differ after %d and %d rejections", name, bare.Rejected, inside.Rejected)
		}
		if !reflect.DeepEqual(bare.Shared, inside.Shared) || !reflect.DeepEqual(bare.Plan, inside.Plan) {
			t.Errorf("%s: wrapped, it has the plan %+v and shared %v", name, inside.Plan, inside.Shared)
		}
	}
}

// countsMisses is a wrapper that has a Missed of its own.
type countsMisses struct {
	sharing.Resynchroniser
	count int
}

func (c *countsMisses) Missed(neighbour int) {
	c.count++
	c.Resynchroniser.Missed(neighbour)
}

func TestAWrappersOwnMissedIsCalled(t *testing.T) {
	wrappers := map[int]*countsMisses{}
	d := builtIn(t, "delta").Wrap("counted", func(inner sharing.Strategy, s sharing.Setup) (sharing.Strategy, error) {
		wrappers[s.Node] = &countsMisses{Resynchroniser: inner.(sharing.Resynchroniser)}
		return wrappers[s.Node], nil
	})
	n := sharingtest.Kite(t, d, nil)
	n.Lost = func(round, from, to int) bool { return round == 1 && from == 3 && to == 0 }
	for round := range 6 {
		n.Round(round, sharingtest.Training(round))
	}
	if wrappers[3].count != 1 || n.Rejected != 1 {
		t.Errorf("the wrapper heard of %d of %d rejections", wrappers[3].count, n.Rejected)
	}
}

func TestAWrappersKeysDoNotReachTheInnerRule(t *testing.T) {
	d := wrapped(builtIn(t, "topk"))
	d.Keys = append(d.Keys, sharing.Key{Name: "wavelet", Default: true})
	if plan := sharingtest.Kite(t, d, nil).Plan; plan.Parts != nil {
		t.Errorf("topk has the parts %v", plan.Parts)
	}
}

func TestChangingADefinitionLeavesTheBuiltInOne(t *testing.T) {
	for _, key := range builtIn(t, "jwins").Keys {
		clear(key.Choices)
		if list, ok := key.Default.([]float64); ok {
			clear(list)
		}
	}
	clear(builtIn(t, "jwins").Keys)
	if _, err := builtIn(t, "jwins").Prepare(sharing.Setup{Initial: make([]float32, 8)}); err != nil {
		t.Error(err)
	}
}

func TestBuiltInNamesAreDistinct(t *testing.T) {
	names := slices.Sorted(slices.Values(sharing.Names()))
	if len(slices.Compact(names)) != len(sharing.Names()) {
		t.Errorf("the names are %v", sharing.Names())
	}
}

// optionsSeen returns the options that a node gets under a definition with the given keys.
func optionsSeen(keys []sharing.Key, given options) (seen options, err error) {
	newStrategy := func(s sharing.Setup) (sharing.Strategy, error) {
		seen = s.Options
		return firstOnly{}, nil
	}
	d := sharing.Definition{Name: "mine", Keys: keys, Plan: func(sharing.Setup) (sharing.Plan, error) {
		return sharing.Plan{New: newStrategy}, nil
	}}
	plan, err := d.Prepare(sharing.Setup{Options: given})
	if err != nil {
		return nil, err
	}
	_, err = plan.New(sharing.Setup{})
	return seen, err
}

var everyKindOfKey = []sharing.Key{
	{Name: "on", Default: false},
	{Name: "depth", Default: int64(3), Range: "[1,∞)"},
	{Name: "rate", Default: 0.5, Range: "(0,1]"},
	{Name: "rates", Default: []float64{0.5}, Range: "(0,1]"},
	{Name: "order", Default: "up", Choices: []string{"up", "down"}},
	{Name: "label", Default: ""},
}

func TestOptionsGetTheirDefaultsAndTypes(t *testing.T) {
	for _, c := range []struct {
		keys        []sharing.Key
		given, want options
	}{
		{
			everyKindOfKey, nil,
			options{"on": false, "depth": int64(3), "rate": 0.5, "rates": []float64{0.5}, "order": "up", "label": ""},
		},
		{
			everyKindOfKey,
			options{"on": true, "depth": 2.0, "rate": int64(1), "rates": []any{0.2, 1}, "order": "Down", "label": "A"},
			options{"on": true, "depth": int64(2), "rate": 1.0, "rates": []float64{0.2, 1}, "order": "down", "label": "A"},
		},
		{everyKindOfKey[3:4], options{"rates": 0.3}, options{"rates": []float64{0.3}}},
		{nil, options{"anything": 1}, options{"anything": 1}},
	} {
		if got, err := optionsSeen(c.keys, c.given); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%v became %#v, %v", c.given, got, err)
		}
	}
}

func TestBadOptionsAreRefusedByKey(t *testing.T) {
	for want, given := range map[string]options{
		`on must be true or false, not "yes"`:                       {"on": "yes"},
		`depth must be a whole number, not 1.5`:                     {"depth": 1.5},
		`depth must be at least 1, not 0`:                           {"depth": int64(0)},
		`rate must be a number, not "10%"`:                          {"rate": "10%"},
		`rate must be a finite number, not NaN`:                     {"rate": math.NaN()},
		`rates must be above 0 and at most 1, not 2`:                {"rates": []any{0.5, 2}},
		`order must be one of up, down, not "left"`:                 {"order": "left"},
		`label must be text in quotes, not 1`:                       {"label": 1},
		`dpth is not a key of this strategy; did you mean "depth"?`: {"dpth": 1},
	} {
		_, err := optionsSeen(everyKindOfKey, given)
		if refusal, ok := errors.AsType[*sharing.KeyError](err); !ok || refusal.Error() != want {
			t.Errorf("%v gave %v, want %s", given, err, want)
		}
	}
}

func TestAMistakeInADefinitionIsAnError(t *testing.T) {
	for _, key := range []sharing.Key{{Name: "a"}, {Name: "a", Default: 1}, {Name: "a", Default: 1.0, Range: "0 to 1"}} {
		if _, err := optionsSeen([]sharing.Key{key}, nil); err == nil {
			t.Errorf("the key %+v was accepted", key)
		}
	}
	noPlan := sharing.Definition{Name: "mine"}
	noNew := sharing.Definition{Name: "mine", Plan: func(sharing.Setup) (sharing.Plan, error) { return sharing.Plan{}, nil }}
	for i, d := range []sharing.Definition{noPlan, noNew, wrapped(noPlan), wrapped(noNew)} {
		if _, err := d.Prepare(sharing.Setup{}); err == nil {
			t.Errorf("definition %d was accepted", i)
		}
	}
}
