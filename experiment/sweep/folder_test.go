package sweep

import (
	"strings"
	"testing"

	"github.com/starling-learn/starling/configs"
)

func TestAFinishedRunIsComparedByWhatWasAsked(t *testing.T) {
	o := Options{Seeds: 1, Out: t.TempDir(), Starting: func(int, int, string) {}, Notice: func(string) {}}
	open := func(assignments string) (*Sweep, error) {
		c := configs.Default()
		const base = "mode=coded-train nodes=2 rounds=2 coded.stragglers=0 coded.delay=0 coded.models=2 " +
			"model.name=linear eval.samples=10 network.transport=memory "
		for assignment := range strings.FieldsSeq(base + assignments) {
			if err := c.Set(assignment); err != nil {
				t.Fatal(err)
			}
		}
		return New(t.Context(), c, o)
	}
	s, err := open("")
	if err != nil {
		t.Fatal(err)
	}
	_, err = s.Run(t.Context())
	s.Close()
	if err != nil {
		t.Fatal(err)
	}
	for assignments, want := range map[string]string{
		"":                    "", // although the run has filled in coded.lrs
		"coded.lrs=0.01,0.1":  "",
		"network.patience=1s": "",
		"coded.lrs=0.01,0.2":  "coded.lrs is [0.01, 0.2] here and [0.01, 0.1] there",
		"network.latency=1s":  "network.latency",
		"data.classes=0,1":    `data.classes is ["0", "1"] here and unset there`,
	} {
		s, err := open(assignments)
		if err == nil {
			s.Close()
		}
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("with %q: error %v, want %q", assignments, err, want)
		}
	}
}
