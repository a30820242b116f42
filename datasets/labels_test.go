package datasets

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

// rowsOf returns a table with a row for each label.
func rowsOf(t *testing.T, labels []string) string {
	t.Helper()
	var text strings.Builder
	text.WriteString("x,label\n")
	for row, label := range labels {
		fmt.Fprintf(&text, "%d.5,%s\n", row%7, label)
	}
	return fileOf(t, "t.csv", text.String())
}

func TestARareClassIsHeldOutWithEverySeed(t *testing.T) {
	path := rowsOf(t, slices.Concat(slices.Repeat([]string{"0"}, 94), slices.Repeat([]string{"1"}, 5), []string{"2"}))
	for seed := range int64(20) {
		d := load(t, Options{Path: path, Seed: seed})
		counts := make([]int, 3)
		for _, label := range d.Test.labels {
			counts[label]++
		}
		equal(t, counts, 19, 1, 0)
		noted(t, d, `has no test sample of these classes, so its scores say nothing of them: ["2"]`)
	}
}

func TestTargetsAreScaledByTheTrainingRowsAndHeldOutFromEveryTenth(t *testing.T) {
	var labels []string
	for row := range 100 {
		labels = append(labels, fmt.Sprint(1e6+float64(row*37%100)/4))
	}
	d := load(t, Options{Path: rowsOf(t, labels), Regression: true})
	var sum, squares float64
	for _, y := range d.Train.targets {
		sum += float64(y)
		squares += float64(y * y)
	}
	if math.Abs(sum) > 1e-4 || math.Abs(squares/80-1) > 1e-5 {
		t.Errorf("the scaled targets add up to %v, and their squares to %v", sum, squares)
	}
	counts := make([]int, 10)
	for i := range d.Test.Len() {
		quarters := 4 * (d.Schema.Target.Unscale(d.Test.Target(i)) - 1e6)
		if math.Abs(quarters-math.Round(quarters)) > 1e-3 {
			t.Errorf("a target comes back as 1e6 + %v quarters", quarters)
		}
		counts[int(math.Round(quarters))/10]++
	}
	equal(t, counts, slices.Repeat([]int{2}, 10)...)
}

func TestATestSetWithOtherLabelsIsRefusedUntilTheyAreMapped(t *testing.T) {
	o := Options{Path: rowsOf(t, []string{"no", "yes", "no"}), TestPath: rowsOf(t, []string{"0", "1"})}
	refused(t, o, `the test set has no label of the training set: its labels are ["0" "1"]`)
	o.Relabel = map[string]string{"0": "no", "1": "yes"}
	equal(t, load(t, o).Test.labels, 0, 1)
}

func TestANamedSetIsRelabelledAndItsModelRemembers(t *testing.T) {
	plain := load(t, Options{})
	mapping := map[string]string{"99": "shoe"}
	for label := range 10 {
		mapping[fmt.Sprint(label)] = "other"
	}
	mapping["5"], mapping["7"], mapping["9"] = "shoe", "shoe", "shoe"
	d := load(t, Options{Relabel: mapping})
	equal(t, d.Schema.Classes, "other", "shoe")
	noted(t, d, `data.relabel names labels that do not occur: ["99"]`)
	for i, label := range plain.Test.labels {
		if isShoe := label >= 5 && label%2 == 1; isShoe != (d.Test.Label(i) == 1) {
			t.Fatalf("class %d has become %d", label, d.Test.Label(i))
		}
	}
	equal(t, load(t, Options{Schema: &d.Schema}).Test.labels, d.Test.labels...)
}
