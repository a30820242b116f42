package python

import (
	"bufio"
	"bytes"
	"errors"
	"math"
	"strings"
	"testing"
)

func TestAMessageComesBackAndStrayTextIsNone(t *testing.T) {
	var pipe bytes.Buffer
	if err := send(bufio.NewWriter(&pipe), reply{Ask: "data"}, 3, content([]byte("abc"))); err != nil {
		t.Fatal(err)
	}
	if r, err := receive(&pipe); err != nil || r.Ask != "data" || string(r.body) != "abc" {
		t.Errorf("it gives %+v, %v", r, err)
	}
	if _, err := receive(strings.NewReader("a line that went to the wrong descriptor")); !errors.Is(err, errGarbled) {
		t.Errorf("text gives %v", err)
	}
}

func TestOptionsKeepFloatsApartFromWholeNumbers(t *testing.T) {
	got := optionsText(map[string]any{"b": []any{int64(1), 1.0, math.Inf(1), math.Inf(-1), math.NaN()}, "a": "x"})
	if want := `{"a":"x","b":[1,1e+00,Infinity,-Infinity,NaN]}`; got != want {
		t.Errorf("it gives %s", got)
	}
}

func TestTheFirstDifferenceIsNamed(t *testing.T) {
	a, b := tensor{Name: "a", Shape: []int{2}}, tensor{Name: "b"}
	for want, theirs := range map[string][]tensor{
		"":                                    {a, b},
		"X has b, and Y does not":             {a},
		"Y has c, and X does not":             {a, b, {Name: "c"}},
		"X has a where Y has b":               {b, a},
		"the shape of a is 2 on X and 3 on Y": {{Name: "a", Shape: []int{3}}, b},
		"b has other values on Y than on X":   {a, {Name: "b", Digest: "1"}},
	} {
		if got := firstDifference([]tensor{a, b}, theirs, "X", "Y"); got != want {
			t.Errorf("it gives %q, not %q", got, want)
		}
	}
}
