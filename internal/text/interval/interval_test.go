package interval

import "testing"

func TestBoundsAndWords(t *testing.T) {
	for _, c := range []struct {
		text, words     string
		inside, outside float64
	}{
		{"(0,1]", "above 0s and at most 1s", 1, 0},
		{"[0, 1e6)", "at least 0s and below 1e6s", 0, 1e6},
		{"[1,∞)", "at least 1s", 1e300, 0.5},
		{"(-∞,2]", "at most 2s", -1e300, 3},
	} {
		i, err := Parse(c.text)
		if err != nil || !i.Contains(c.inside) || i.Contains(c.outside) || i.Words("s") != c.words {
			t.Errorf("%s was read as %q, %v", c.text, i.Words("s"), err)
		}
	}
	for _, text := range []string{"", "0,1", "(0,1", "(0;1]", "(a,1]"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
