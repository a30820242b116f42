package sharing_test

import (
	"math"
	"slices"
	"testing"

	"github.com/starling-learn/starling/internal/numeric/sharingtest"
	"github.com/starling-learn/starling/sharing"
)

type options = map[string]any

func builtIn(t testing.TB, name string) sharing.Definition {
	t.Helper()
	d, err := sharing.BuiltIn(name)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func near(got, want []float32, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) <= tolerance })
}

// embedding is a wrapper as a user would write it. It has only the methods of Strategy.
type embedding struct{ sharing.Strategy }

func wrapped(d sharing.Definition) sharing.Definition {
	return d.Wrap("wrapped", func(inner sharing.Strategy, _ sharing.Setup) (sharing.Strategy, error) {
		return embedding{inner}, nil
	})
}

// TestConformance covers each built-in strategy at its defaults, and with every other choice of each key.
func TestConformance(t *testing.T) {
	for _, name := range sharing.Names() {
		d := builtIn(t, name)
		t.Run(name, func(t *testing.T) { sharingtest.Run(t, d, nil) })
		t.Run(name+" wrapped twice", func(t *testing.T) { sharingtest.Run(t, wrapped(wrapped(d)), nil) })
		for _, key := range d.Keys {
			for _, choice := range key.Choices {
				if choice != key.Default {
					t.Run(name+" with "+choice, func(t *testing.T) { sharingtest.Run(t, d, options{key.Name: choice}) })
				}
			}
		}
	}
}

func FuzzMerge(f *testing.F) {
	names := sharing.Names()
	pair := func(t testing.TB, which int) *sharingtest.Network {
		return sharingtest.NewNetwork(t, builtIn(t, names[which%len(names)]), nil, [][2]int{{0, 1}}, make([]float32, 40))
	}
	for i := range names {
		f.Add(uint8(i), pair(f, i).Share(0, sharingtest.Training(0))[1])
	}
	f.Fuzz(func(t *testing.T, which uint8, payload []byte) {
		n := pair(t, int(which))
		payloads := n.Share(0, sharingtest.Training(0))
		payloads[1] = payload
		before := slices.Clone(n.Models[0])
		err := n.Strategies[0].Merge(0, n.Models[0], n.Inbox(0, 0, payloads))
		if err != nil && !slices.Equal(before, n.Models[0]) {
			t.Fatal("a refused payload changed the model")
		}
	})
}
