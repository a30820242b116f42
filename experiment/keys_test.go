package experiment_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/sharing"
)

// A keyCase shows that a key has its effect, by two runs that differ in that key alone.
type keyCase struct {
	given string // a context in which the key matters
	set   string // key=value
	// changes must differ between the two runs, and keeps must not.
	changes, keeps []aspect
	// says is a part of the second run's text for the first of the changes.
	says string
	// field is the one that differs, if the key is a list of tables.
	field string
	// unpinned is for a model that the released command cannot repeat, as it depends on the fake clock.
	unpinned bool
}

func (c keyCase) key() string {
	key, _, _ := strings.Cut(c.set, "=")
	if c.field != "" {
		return key + "." + c.field
	}
	return key
}

// pinned reports whether the runs are also compared with a release's. That shows the effect to be the right one.
func (c keyCase) pinned() bool {
	isResult := func(a aspect) bool { return a == model || a == logs }
	return slices.ContainsFunc(c.changes, isResult) && !c.unpinned
}

// definedKeys returns the tags of a table's keys by their dotted names, with those of the tables in it.
func definedKeys(prefix string, table reflect.Type) map[string]reflect.StructTag {
	keys := map[string]reflect.StructTag{}
	for field := range table.Fields() {
		name, isKey := field.Tag.Lookup("toml")
		if !isKey {
			continue
		}
		inner := field.Type
		for inner.Kind() == reflect.Slice || inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() != reflect.Struct || inner == reflect.TypeFor[configs.ClassWeights]() {
			keys[prefix+name] = field.Tag
			continue
		}
		for key, tag := range definedKeys(prefix+name+".", inner) {
			keys[key] = tag
		}
	}
	return keys
}

func TestEveryKeyHasACase(t *testing.T) {
	defined := definedKeys("", reflect.TypeFor[configs.Config]())
	covered := map[string]bool{}
	for _, c := range keyCases {
		covered[c.key()] = true
	}
	for key := range keysTestedElsewhere {
		covered[key] = true
	}
	for key := range defined {
		if !covered[key] {
			t.Errorf("%s has no case: add one to keyCases that shows what it changes", key)
		}
	}
	for key := range covered {
		if _, exists := defined[key]; !exists {
			t.Errorf("%s has a case, but is not a key", key)
		}
	}
}

func TestEveryChoiceOfAKeyHasACase(t *testing.T) {
	tried := map[string]bool{}
	for _, c := range keyCases {
		for assignment := range strings.FieldsSeq(tinyRun + c.given + " " + c.set) {
			tried[assignment] = true
		}
	}
	// The cases start from the defaults, which a config lists only where it uses them.
	for _, context := range []string{"", onTable, withTopK, withWavelet, inFedAvg, "mode=coded-serve"} {
		defaults := configs.Default()
		for assignment := range strings.FieldsSeq(context) {
			check(t, defaults.Set(assignment))
		}
		for _, setting := range defaults.Settings() {
			tried[setting.Key+"="+strings.Trim(setting.Value, `"`)] = true
		}
	}
	for key, tag := range definedKeys("", reflect.TypeFor[configs.Config]()) {
		for choice := range strings.SplitSeq(tag.Get("is"), "|") {
			if choice != "" && !tried[key+"="+choice] && keysTestedElsewhere[key] == "" {
				t.Errorf("no case in keyCases has %s = %q", key, choice)
			}
		}
	}
}

func TestKeysTestedElsewhereStillHaveTheirTests(t *testing.T) {
	sources := map[string]string{} // the text of each folder's tests
	check(t, filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != ".." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case strings.HasSuffix(path, "_test.go"), strings.HasPrefix(entry.Name(), "test_") && filepath.Ext(path) == ".py":
			sources[filepath.Dir(path)] += read(t, path)
		}
		return nil
	}))
	for key, test := range keysTestedElsewhere {
		found := false
		for _, source := range sources {
			// The key may be set by a function or a config that the test shares with others.
			defined := strings.Contains(source, "\nfunc "+test+"(") || strings.Contains(source, "\ndef "+test+"(")
			if defined && strings.Contains(source, key) {
				found = true
			}
		}
		if !found {
			t.Errorf("%s is left to %s, but no package has that test and sets the key", key, test)
		}
	}
}

func TestEveryKeyChangesWhatItShould(t *testing.T) {
	pins := openPins(t)
	enterWorkbench(t)
	contexts := map[string]observation{} // many cases share one
	for _, c := range keyCases {
		t.Run(c.key(), func(t *testing.T) {
			if len(c.changes) == 0 {
				t.Fatal("the case names nothing that must change")
			}
			given := strings.Join(strings.Fields(c.given), " ")
			if contexts[given] == nil {
				contexts[given] = observe(t, given)
			}
			before := contexts[given]
			after := observe(t, given+" "+c.set)
			c.compare(t, before, after)
			if c.pinned() && !t.Failed() {
				pins.expectTiny(t, given, before, results)
				pins.expectTiny(t, given+" "+c.set, after, results)
			}
		})
	}
}

func (c keyCase) compare(t *testing.T, before, after observation) {
	t.Helper()
	// A refused run differs from another in everything, which would prove nothing.
	if refusals := before[refusal] + after[refusal]; refusals != "" && c.changes[0] != refusal {
		t.Fatalf("given %q, %s: %s", c.given, c.set, refusals)
	}
	for _, a := range c.changes {
		if before[a] == after[a] {
			t.Errorf("given %q, %s does not change the %s: %s", c.given, c.set, a, after[a])
		}
	}
	for _, a := range c.keeps {
		if before[a] != after[a] && after.exact(a) {
			t.Errorf("given %q, %s changes the %s from %s to %s", c.given, c.set, a, before[a], after[a])
		}
	}
	if text := after[c.changes[0]]; !strings.Contains(text, c.says) {
		t.Errorf("given %q and %s, the %s lacks %q: %s", c.given, c.set, c.changes[0], c.says, text)
	}
}

// observe checks a config and runs it. One that needs sockets is only checked.
func observe(t *testing.T, assignments string) observation {
	t.Helper()
	config := configOf(t, pinnedRules+assignments)
	watched := new(probe)
	o := experiment.Options{Out: t.TempDir(), Strategies: map[string]sharing.Factory{"probe": watched.ofNodeZero}}
	description, err := experiment.Check(config, o)
	if errors.Is(err, experiment.ErrRefused) {
		return observation{refusal: err.Error()}
	}
	check(t, err)
	if config.Network.Transport != "memory" {
		return observation{plan: description}
	}
	check(t, runOnFakeClock(t, config, o))
	seen := observeFolder(t, o.Out)
	seen[plan] = description
	seen[calls] = fmt.Sprintf("options %v, saved after rounds %v", watched.options, watched.savedAfter)
	return seen
}

// probe is a user's strategy that shares nothing, and notes how it is used.
type probe struct {
	sharing.Stateless
	options    map[string]any
	rounds     int
	savedAfter []int
}

// ofNodeZero is a factory that gives p to node 0, and other probes to the rest.
func (p *probe) ofNodeZero(s sharing.Setup) (sharing.Strategy, error) {
	if s.Node != 0 {
		return new(probe), nil
	}
	p.options = s.Options
	return p, nil
}

func (*probe) Share(dst []byte, _ int, _ []float32) ([]byte, error) { return dst, nil }

func (p *probe) Merge(round int, _ []float32, _ []sharing.Message) error {
	p.rounds = round + 1
	return nil
}

func (p *probe) Save(io.Writer) error {
	p.savedAfter = append(p.savedAfter, p.rounds)
	return nil
}
