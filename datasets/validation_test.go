package datasets

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// numberedRows returns a table whose one feature is the row's number. It starts in the middle, since a column
// that only counts the rows is refused. Ten rows in turn are of one user.
func numberedRows(rows int, label func(row int) int) string {
	var text strings.Builder
	text.WriteString("user,row,label\n")
	for line := range rows {
		row := (line + rows/2) % rows
		fmt.Fprintf(&text, "u%d,%d,%d\n", row/10, row, label(row))
	}
	return text.String()
}

// rowNumbers returns which rows of such a table a set has, in rising order.
func rowNumbers(d *Dataset, s *Set) (rows []int) {
	for i := range s.Len() {
		rows = append(rows, int(math.Round(float64(sample(s, i)[0]*d.Schema.Std[0]+d.Schema.Mean[0]))))
	}
	slices.Sort(rows)
	return rows
}

func countByClass(s *Set) (counts [10]int) {
	for i := range s.Len() {
		counts[s.Label(i)]++
	}
	return counts
}

func meanOfRows(rows []int, value func(int) int) (mean float64) {
	for _, row := range rows {
		mean += float64(value(row)) / float64(len(rows))
	}
	return mean
}

func TestValidationComesOutOfTheTrainingRowsAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(16, 1))
	for trial := range 18 {
		labels := make([]int, 60+r.IntN(200))
		for row := range labels {
			labels[row] = min(r.IntN(4), r.IntN(4))
		}
		label := func(row int) int { return labels[row] }
		o := Options{
			Path: fileOf(t, "t.csv", numberedRows(len(labels), label)), Ignore: []string{"user"},
			Seed: int64(trial), Regression: trial%3 == 0, Rules: 1 + trial%2,
		}
		without := load(t, o)
		o.Validation = 0.1 + 0.4*r.Float64()
		d := load(t, o)
		trained := rowNumbers(d, d.Train)
		equal(t, rowNumbers(d, d.Test), rowNumbers(without, without.Test)...)
		equal(t, slices.Sorted(slices.Values(slices.Concat(trained, rowNumbers(d, d.Validation)))), rowNumbers(without, without.Train)...)
		if want := meanOfRows(trained, func(row int) int { return row }); math.Abs(float64(d.Schema.Mean[0])-want) > 1e-3 {
			t.Errorf("trial %d: the column is scaled by the mean %v, and the training rows have %v", trial, d.Schema.Mean[0], want)
		}
		if without.Validation != nil || d.Fingerprint() == without.Fingerprint() {
			t.Errorf("trial %d: the share makes no difference", trial)
		}
		if o.Regression {
			if want := meanOfRows(trained, label); math.Abs(d.Schema.Target.Mean-want) > 1e-9 {
				t.Errorf("trial %d: the targets are scaled by %v, and the training rows have %v", trial, d.Schema.Target.Mean, want)
			}
			continue
		}
		held := countByClass(d.Validation)
		for class, all := range countByClass(without.Train) {
			if math.Abs(float64(held[class])-o.Validation*float64(all)) > 1 {
				t.Errorf("trial %d: %d of the %d rows of class %d are held, for %.2f", trial, held[class], all, class, o.Validation)
			}
		}
	}
}

func TestValidationTakesWholeUsersIfTrainingCanSpareThem(t *testing.T) {
	path := fileOf(t, "t.csv", numberedRows(200, func(row int) int { return row % 2 }))
	d := load(t, Options{Path: path, User: "user", Validation: 0.25})
	noted(t, d, "data.validation takes 4 of the 16 training users, with 40 of the 160 samples")
	setOfUser := map[int]*Set{}
	for _, s := range []*Set{d.Train, d.Validation, d.Test} {
		for _, row := range rowNumbers(d, s) {
			if other, seen := setOfUser[row/10]; seen && other != s {
				t.Fatalf("user %d has rows in two sets", row/10)
			}
			setOfUser[row/10] = s
		}
	}
	noted(t, load(t, Options{Path: path, User: "user", Validation: 0.25, MinUsers: 14}), "takes 2 of the 16")
	noted(t, load(t, Options{Path: path, User: "user", Validation: 0.25, MinUsers: 16}), "no user can be spared whole")

	// Here each user has a class of its own.
	path = fileOf(t, "t.csv", numberedRows(30, func(row int) int { return row / 10 }))
	d = load(t, Options{Path: path, TestPath: path, User: "user", Validation: 0.2})
	if counts := countByClass(d.Train); counts != [10]int{8, 8, 8} {
		t.Errorf("training has the classes %v", counts)
	}
}

func TestASavedModelIsTestedOnTheUsersThatWereHeldOut(t *testing.T) {
	o := Options{Path: fileOf(t, "t.csv", numberedRows(200, func(row int) int { return row % 2 })), User: "user", Validation: 0.25}
	trained := load(t, o)
	o.Schema = &trained.Schema
	again := load(t, o)
	equal(t, rowNumbers(again, again.Test), rowNumbers(trained, trained.Test)...)
}

func TestAValidationShareThatCannotBeTakenIsRefused(t *testing.T) {
	path := fileOf(t, "t.csv", numberedRows(3, func(row int) int { return row }))
	o := Options{Path: path, TestPath: path, Ignore: []string{"user"}, Validation: 0.5}
	refused(t, o, "t.csv: data.validation has no sample to take")
	for _, o.Validation = range []float64{-0.1, 1, math.NaN()} {
		refused(t, o, "at least 0 and under 1")
	}
}
