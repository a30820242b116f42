package experiment

import (
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
)

// TestEveryModeConforms is the conformance suite of mode.Mode. A new mode is
// run with the small defaults, unless it needs more than those and is listed here.
func TestEveryModeConforms(t *testing.T) {
	needs := map[string]string{
		"scalefl":     tinyScaleFL,
		"coded-train": "coded.stragglers=0 coded.delay=0",
		"coded-serve": "nodes=4 serve.scheme=none serve.queries=40 serve.rate=2000 serve.train_steps=5",
	}
	for _, m := range modes {
		t.Run(m.Name, func(t *testing.T) {
			t.Parallel()
			c := small(t, needs[m.Name]+" rounds=4 network.transport=libp2p mode="+m.Name)
			planningChangesNoConfig(t, m, c)
			p := mustPlan(t, c)
			linksAreSound(t, p)

			// Over sockets, a frame that is too large or goes to a node that is not linked would not arrive.
			s := mustRun(t, c, Options{})
			if s.Mode != m.Name || s.Rounds != p.rounds() || len(s.Nodes) != p.nodes {
				t.Errorf("the outline is %+v, and the summary %+v", p.outline, s)
			}
			if ratio := float64(p.work.Traffic) / float64(s.BytesSent); math.Abs(ratio-1) > 0.05 {
				t.Errorf("it predicts %d bytes, and sends %d", p.work.Traffic, s.BytesSent)
			}
			if again := mustPlan(t, p.config); again.config.TOML() != p.config.TOML() || again.describe() != p.describe() {
				t.Errorf("the saved config has another plan:\n%s\nwant\n%s", again.describe(), p.describe())
			}
			if !p.outline.Measurement {
				resumes(t, c)
			}
		})
	}
}

func planningChangesNoConfig(t *testing.T, m mode.Mode, config *configs.Config) {
	c, _ := config.Resolved()
	before := c.Clone()
	outline, err := m.Outline(c, nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := outline.Plan(mode.Site{Task: mustPlan(t, config).task.Task}); err != nil || !reflect.DeepEqual(c, before) {
		t.Errorf("planning has changed the config, or failed: %v", err)
	}
}

func linksAreSound(t *testing.T, p *plan) {
	for a := range p.places {
		for b := range p.places {
			linked := p.work.Linked(a, b)
			if linked != p.work.Linked(b, a) || a == b && linked || slices.Contains(p.work.Peers(a), b) && !linked {
				t.Errorf("nodes %d and %d: linked is %v, and the first has the peers %v", a, b, linked, p.work.Peers(a))
			}
		}
	}
}

func resumes(t *testing.T, c *configs.Config) {
	shorter := c.Clone()
	shorter.Rounds = 2
	resumed := false
	o := Options{Out: t.TempDir(), Resume: true, Notice: func(s string) { resumed = resumed || s == "resuming after round 2" }}
	mustRun(t, shorter, o)
	if s := mustRun(t, c, o); !resumed || s.Rounds != c.Rounds || s.Status != runlog.Complete {
		t.Errorf("resumed is %v, and the summary %+v", resumed, s)
	}
}

func TestWhatAModeChoosesIsSavedNotedAndCounted(t *testing.T) {
	for c, want := range map[string]string{
		"nodes=5":          "degree = 4",
		tinyScaleFL:        "exits = [2]",
		"mode=coded-train": "lrs = [0.01, ",
	} {
		if saved := mustPlan(t, small(t, c)).config.TOML(); !strings.Contains(saved, want) {
			t.Errorf("%s: the saved config lacks %q:\n%s", c, want, saved)
		}
	}
	if text := mustPlan(t, small(t, "log.shared=true")).describe(); !strings.Contains(text, "log.shared has nothing to record") {
		t.Errorf("the mode's note is missing:\n%s", text)
	}
	plain := mustPlan(t, small(t, "")).work.Memory
	adam := mustPlan(t, small(t, "train.optimizer=adam"))
	if moments := int64(6 * 2 * 4 * adam.task.Model.Layout().Size); adam.work.Memory-plain != moments {
		t.Errorf("Adam adds %d bytes to the estimate, want %d", adam.work.Memory-plain, moments)
	}
}

func TestAModelFileNamesItsDataAndCountsByItsContent(t *testing.T) {
	out := t.TempDir()
	mustRun(t, small(t, "rounds=1"), Options{Out: out})
	var settings []map[string]string
	for id := range 2 {
		c := small(t, "")
		c.Model.Init = filepath.Join(runlog.NodeDir(out, id), runlog.ModelFile)
		if about, err := modelfile.ReadAbout(c.Model.Init); err != nil || about.Data != "fashion-mini" {
			t.Errorf("the file names the data %q; error %v", about.Data, err)
		}
		settings = append(settings, mustPlan(t, c).settings())
	}
	if found := differences(settings[0], settings[1], "there"); !strings.Contains(found, "the content of model.init") {
		t.Errorf("two initial models differ in %q", found)
	}
}
