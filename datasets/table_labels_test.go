package datasets

import "testing"

func TestTargetsAreReadAsOtherNumbersAre(t *testing.T) {
	d := whole(t, "x;y\n1;1,500\n2;\n3;2.000,5\n4;-3\n", Options{Regression: true, Missing: "drop"})
	for row, want := range []float64{1.5, 2000.5, -3} {
		if got := d.Schema.Target.Unscale(d.Train.Target(row)); got < want-0.001 || got > want+0.001 {
			t.Errorf("target %d is %v, want %v", row, got, want)
		}
	}
	refused(t, Options{Path: fileOf(t, "t.csv", "x,y\n1,2\n2,high\n"), Regression: true}, `"high"`)
}

func TestRelabelMapsGradesToListedClasses(t *testing.T) {
	const grades = "x,grade\n5,0\n3,1\n8,2.0\n4,3\n"
	classes := []string{"0", "1"}
	refused(t, Options{Path: fileOf(t, "t.csv", grades), Classes: classes}, "relabel")
	relabel := map[string]string{"2": "1", "3": "1", "4": "1"}
	d := whole(t, grades, Options{Classes: classes, Relabel: relabel})
	equal(t, d.Train.labels, 0, 1, 1, 1)
	noted(t, d, `no row has the labels ["4"]`)

	d.Schema.Relabel = relabel
	equal(t, whole(t, grades, Options{Schema: &d.Schema}).Test.labels, 0, 1, 1, 1)
}
