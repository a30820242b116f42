package cli

import (
	"strings"
	"testing"
)

func TestPredictionsStayTextInSpreadsheets(t *testing.T) {
	var out strings.Builder
	err := writePredictions(
		&out,
		[]string{"=A1", "-1"},
		[]prediction{{"@x", "=A1", []float64{1, 0}}, {"-1+2", "-1", []float64{0, 1}}},
	)
	want := "input,class,p(=A1),p(-1)\n'@x,'=A1,1.000000,0.000000\n'-1+2,-1,0.000000,1.000000\n"
	if err != nil || out.String() != want {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestPredictTakesAnEncoding(t *testing.T) {
	o, err := inputOptions(overrides{"data.encoding=Shift_JIS"})
	if err != nil || o.Encoding != "shift_jis" {
		t.Errorf("encoding %q, error %v", o.Encoding, err)
	}
}
