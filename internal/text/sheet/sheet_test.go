package sheet

import "testing"

func TestFormulasStayText(t *testing.T) {
	for text, quoted := range map[string]bool{
		"=1+1": true, " \n@SUM(A1)": true, "+x": true, "-1+cmd": true, "\t=1": true, "-Inf": true,
		"": false, "a=b": false, "-1.5": false, "-2e-07": false,
	} {
		want := text
		if quoted {
			want = "'" + text
		}
		if got := Cell(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}
