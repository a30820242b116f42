package datasets

import (
	"fmt"
	"strings"
	"testing"
)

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

func TestLabelsThatAreNoClassAreOfferedTheNearest(t *testing.T) {
	grades := Options{
		Path:    fileOf(t, "t.csv", "x,grade\n5,0\n3,1\n8,2.0\n4,3\n6,x\n"),
		Classes: []string{"0", "1"}, Relabel: map[string]string{"x": "0"},
	}
	refused(t, grades, `t.csv:4: column "grade": "2.0" is not among ["0" "1"]`)
	equal(t, strings.Split(offeredLines(t, grades), "\n"), `relabel = {"2.0" = "1", "3" = "1", "x" = "0"}`)

	words := Options{
		Path:    fileOf(t, "t.csv", "x,y\n5,benign\n3,malignant\n8,malignent\n4,cyst\n"),
		Classes: []string{"benign", "malignant"},
	}
	equal(t, strings.Split(offeredLines(t, words), "\n"),
		`classes = ["benign", "malignant", "cyst"]`, `relabel = {"malignent" = "malignant"}`)
}

func TestRelabelMatchesAsClassesDoAndIsAppliedOnce(t *testing.T) {
	relabel := map[string]string{"mild": "ill", "NA": "well", "ill": "grave"}
	d := whole(t, "x,y\n5,MILD\n3,NA\n8,ill\n4,well\n", Options{Relabel: relabel})
	equal(t, d.Schema.Labels, "grave", "ill", "well")
	equal(t, d.Train.labels, 1, 2, 0, 2)
}

func labelledBy(rows int, label func(i int) int) string {
	return tableOf("x,kind,last", rows, func(i int) string { return fmt.Sprintf("%d,%d,%d", i%7, i%2, label(i)) })
}

func TestAMeasurementIsRefusedAsALabel(t *testing.T) {
	costs := labelledBy(30, func(i int) int { return 100 * (i % 21) })
	ages := labelledBy(400, func(i int) int { return max(20+i%40, 90-i*i*i*i) }) // with three rare ones
	for _, content := range []string{costs, ages} {
		o := Options{Path: fileOf(t, "t.csv", content)}
		refusedWithAll(t, o, `the last column, "last", is taken for the label`, `"kind"]`)
		equal(t, strings.Split(offeredLines(t, o), "\n"), `task = "regression"`)
		o.Rules = 1 // a stored run goes on
		load(t, o)
	}
	o := Options{Path: fileOf(t, "t.csv", strings.Replace(costs, "kind", "Class", 1))}
	refused(t, o, `data.task = "regression"`)
	equal(t, strings.Split(offeredLines(t, o), "\n"), `label = "Class"`)
}

func TestManyClassesAreNoMeasurement(t *testing.T) {
	numbered := labelledBy(30, func(i int) int { return i % 26 })
	coded := labelledBy(90, func(i int) int { return 101 * (i % 30) })
	for _, content := range []string{numbered, coded} {
		noted(t, whole(t, content, Options{}), `numbers in the column "last" are taken for classes`)
	}
	numpy := Options{Path: fileOf(t, "t.csv", "x,y\n1,0.000000e+00\n2,1.000000e+00\n3,0.000000e+00\n")}
	equal(t, strings.Split(offeredLines(t, numpy), "\n"), `classes = ["0.000000e+00", "1.000000e+00"]`)
}

func TestTargetsAreScaledByTheTrainingRows(t *testing.T) {
	o := Options{
		Path:     fileOf(t, "a.csv", "cost,x\n10,1\n30,2\nNA,3\n"),
		TestPath: fileOf(t, "b.csv", "x,cost\n1,50\n2,15\n"),
		Label:    "cost", Regression: true, Missing: "mean",
	}
	d := load(t, o)
	equal(t, []Target{*d.Schema.Target}, Target{Mean: 20, Std: 10})
	equal(t, d.Train.targets, -1, 1)
	equal(t, d.Test.targets, 3, -0.5)
	noted(t, d, "1 of 3 rows are dropped")

	words := Options{Path: fileOf(t, "t.csv", "x,y\n1,ill\n2,well\n3,ill\n"), Regression: true}
	equal(t, strings.Split(offeredLines(t, words), "\n"), `label = "x"`)
	words.Label = "y"
	equal(t, strings.Split(offeredLines(t, words), "\n"), `task = "classification"`)
}
