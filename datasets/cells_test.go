package datasets

import (
	"encoding/csv"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var wardSchema = Schema{
	Shape: [3]int{5, 1, 1}, Mean: []float32{0, 0, 0, 10, -3}, Std: []float32{1, 1, 1, 4, 0.3},
	Columns: []Column{{Name: "Ward", Categories: []string{"2", "NA", "é east"}}, {Name: "dose"}, {Name: "body mass"}},
}

func featuresOf(names []string, columns ...[]string) ([]float32, []string, error) {
	return wardSchema.Features(names, func(i int) ([]string, error) { return slices.Clone(columns[i]), nil })
}

func TestCellsInMemoryAreReadAsThoseOfAFile(t *testing.T) {
	names := []string{"Body  Mass", "id", "WARD", "dose"}
	wards := []string{"2", "2.0", "NA", "n/a", "", " É East ", "e\u0301 east."}
	r := rand.New(rand.NewPCG(3, 4))
	for trial := range 40 {
		mark := []string{".", ","}[trial%2]
		numbers := []string{"7", "-1" + mark + "25", "1" + mark + "500", "2e3", "12 000", "true", "", "?", "NaN", " 4 "}
		rows := [][]string{names, {"0" + mark + "5", "first", "2", "0" + mark + "5"}}
		for range 20 {
			number := func() string { return numbers[r.IntN(len(numbers))] }
			rows = append(rows, []string{number(), "other", wards[r.IntN(len(wards))], number()})
		}
		columns := make([][]string, len(names))
		for _, row := range rows[1:] {
			for i, cell := range row {
				columns[i] = append(columns[i], cell)
			}
		}
		var file strings.Builder
		_ = csv.NewWriter(&file).WriteAll(rows)
		set, _, err := LoadInputs(Options{Path: fileOf(t, "rows.csv", file.String()), Schema: &wardSchema, Missing: "mean"})
		if err != nil {
			t.Fatal(err)
		}
		if got, _, err := featuresOf(names, columns...); err != nil || !slices.Equal(got, set.floats) {
			t.Fatalf("%s\ngives %v and the error %v, but as a file %v", &file, got, err, set.floats)
		}
	}
}

func TestCellsThatCannotBeReadAreRefusedByColumn(t *testing.T) {
	names := []string{"ward", "dose", "body mass"}
	for want, doses := range map[string][]string{
		`column "dose", row 1: "much" is not a number`: {"1", "much"},
		"1500 with a decimal point":                    {"1", "1,500"},
		"does not fit the column's decimal comma":      {"1,5", "1.5"},
		"too large":         {"1", "1e39"},
		`"dose" has 1 rows`: {"1"},
	} {
		if _, _, err := featuresOf(names, []string{"2", "2"}, doses, []string{"", ""}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("%q: the error is %v", doses, err)
		}
	}
	if _, _, err := featuresOf([]string{"dose"}); err == nil || !strings.Contains(err.Error(), `["Ward" "body mass"]`) {
		t.Errorf("two missing columns give the error %v", err)
	}
}
