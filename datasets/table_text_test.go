package datasets

import (
	"fmt"
	"strings"
	"testing"
)

// tableOf writes a header, and a row for each number below rows.
func tableOf(header string, rows int, row func(i int) string) string {
	lines := []string{header}
	for i := range rows {
		lines = append(lines, row(i))
	}
	return strings.Join(lines, "\n") + "\n"
}

// withColumn returns a table of 60 rows whose column "c" has the given cells, between a measurement and a label.
func withColumn(cell func(i int) string) string {
	return tableOf("x,c,y", 60, func(i int) string { return fmt.Sprintf("%d.5,\"%s\",%d", i%7, cell(i), i%2) })
}

func cycling(cells ...string) func(int) string {
	return func(i int) string { return cells[i%len(cells)] }
}

func TestColumnsOfTextBecomeCategories(t *testing.T) {
	d := whole(t, "ward,dose,pain,y\nwest,1,None,a\neast,2,some,b\nwest,3,-,a\n", Options{})
	equal(t, d.Train.floats,
		0, 1, 1, 0, 1, 0,
		1, 0, 2, 0, 0, 1,
		0, 1, 3, 1, 0, 0)
	equal(t, d.Schema.Columns[2].Categories, "-", "None", "some")
	equal(t, d.TextColumns, "ward", "pain")
	noted(t, d, `the columns ["ward" "pain"] hold text`)
	noted(t, d, `the label is the last column, "y"`)

	for _, cells := range [][]string{
		{"1st", "2nd", "3rd", "Crew"}, {"10-19", "20-29", "30+"}, {"A11", "A12"}, {"none", "none", "none", "mild"}, {"same"},
	} {
		for _, missing := range []string{"refuse", "drop"} {
			content := withColumn(cycling(cells...))
			found := whole(t, content, Options{Missing: missing})
			named := whole(t, content, Options{Missing: missing, Categorical: []string{"c"}})
			if found.Fingerprint() != named.Fingerprint() || found.Train.Len() != 60 || named.TextColumns != nil {
				t.Errorf("%q with missing = %s: the columns are %v, and if named %v", cells, missing, found.Schema, named.Schema)
			}
		}
	}
}

func TestMeasurementsAndIdsDoNotBecomeCategoriesUnasked(t *testing.T) {
	const ignore, categorical = `ignore = ["c"]`, `categorical = ["c"]`
	numbered := func(format string) func(int) string {
		return func(i int) string { return fmt.Sprintf(format, 10+i%25) }
	}
	unless := func(every int, word string) func(int) string {
		return func(i int) string {
			if i%every == 3 {
				return word
			}
			return numbered("%d")(i)
		}
	}
	for _, c := range []struct {
		cell         func(int) string
		says, offers string
	}{
		{unless(50, "1O"), `t.csv:5: column "c": "1O" is not a number (the first of 2 such cells)`, ignore},
		{unless(60, "inf"), `"inf" is not a number; correct the cell`, ignore},
		{func(i int) string { return cycling("unknown", "unknown", fmt.Sprint(i))(i) }, `"unknown" is not a number`, ignore},
		{numbered("%d%%"), `"10%" is not a number`, ignore},
		{numbered("$1,0%d.50"), "is not a number", ignore},
		{numbered("%d kg"), "is not a number", ignore},
		{cycling("5%", "10%"), `"5%" is not a number`, categorical},
		{cycling("2", "3", "4", "5more"), `"5more" is not a number`, categorical},
		{cycling("2024-01-05", "2024-02-05"), "is a date or a time", ignore},
		{func(i int) string { return fmt.Sprint("Ms Smith ", i%50) }, "50 different values in 60 cells", ignore},
		{cycling("yes", "No", "Yes", "Yes"), `"yes" and "Yes" differ only in case`, `categorical = ["c=No|Yes"]`},
		{cycling("a|b", "A|B"), "differ only in case", ignore},
		{unless(60, "#DIV/0!"), `the value is missing ("#DIV/0!")`, `missing = "mean"`},
		{cycling(""), `the column "c" has no value`, ignore},
	} {
		o := Options{Path: fileOf(t, "t.csv", withColumn(c.cell))}
		refused(t, o, c.says)
		if lines := offeredLines(t, o); lines != c.offers {
			t.Errorf("for %q the lines are %q, want %q", c.cell(3), lines, c.offers)
		}
	}
}

func TestTheLimitOfCategories(t *testing.T) {
	towns := func(n int) Options {
		content := tableOf("town,y", 3*n, func(i int) string { return fmt.Sprintf("town %d,%d", i%n, i%2) })
		return Options{Path: fileOf(t, "t.csv", content)}
	}
	equal(t, load(t, towns(1000)).Schema.Shape[:], 1000, 1, 1)
	refusedWithAll(t, towns(1001), "the limit of 1000 categories", `ignore = ["town"]`)
}

func TestRowNamesAreLeftOut(t *testing.T) {
	for _, content := range []string{
		",x,y\n0,5,a\n1,7,b\n",
		"\"\",\"x\",\"y\"\n\"Mazda\",5,\"a\"\n\"Fiat\",7,\"b\"\n",
		"Unnamed: 0,x,y\n14,5,a\n3,7,b\n",
	} {
		d := whole(t, content, Options{})
		equal(t, d.Train.floats, 5, 7)
		noted(t, d, "taken for the names of the rows")
	}
	kept := whole(t, ",x,y\nu,5,a\nv,7,b\n", Options{Categorical: []string{"unnamed 1"}})
	equal(t, kept.Train.floats, 1, 0, 5, 0, 1, 7)
}

func TestACategoryThatTrainingLacksCountsAsMissing(t *testing.T) {
	o := Options{
		Path:     fileOf(t, "a.csv", "colour,y\nred,a\nblue,b\n"),
		TestPath: fileOf(t, "b.csv", "colour,y\ngreen,a\nred,b\n"),
	}
	for _, categorical := range [][]string{nil, {"colour"}, {"colour=blue|red"}} {
		o.Categorical = categorical
		d := load(t, o)
		equal(t, d.Test.floats, 0, 0, 0, 1)
		noted(t, d, `b.csv: the model has not seen ["green"] in the column "colour"`)
	}
	o.Categorical = []string{"colour"}
	o.AtSite = true // another site may have green rows to train on
	equal(t, load(t, o).Test.floats, 0, 1, 0, 0, 0, 1)
}

func TestInputsMayHaveGapsAndNewCategories(t *testing.T) {
	var notes []string
	o := Options{
		Path:   fileOf(t, "new.csv", "ward,dose,body mass\nnorth,14,-3\n2,,-3\n"),
		Schema: &wardSchema, Note: func(note string) { notes = append(notes, note) },
	}
	set, _, err := LoadInputs(o)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, set.floats, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0)
	served, servedNotes, _ := featuresOf([]string{"ward", "dose", "body mass"},
		[]string{"north", "2"}, []string{"14", ""}, []string{"-3", "-3"})
	equal(t, served, set.floats...)
	equal(t, notes, o.Path+": "+servedNotes[1], o.Path+": "+servedNotes[0])

	o.Missing = "refuse"
	if _, _, err := LoadInputs(o); err == nil || !strings.HasSuffix(err.Error(), `set data.missing to "mean"`) {
		t.Errorf("a gap that is refused gives %v", err)
	}
	o.Path = fileOf(t, "new.csv", "ward,dose\n2,much\n")
	_, _, err = LoadInputs(o)
	if text := fmt.Sprint(err); !strings.Contains(text, `"body mass"`) || !strings.Contains(text, `"much"`) ||
		strings.Contains(text, "data.ignore") {
		t.Errorf("inputs that lack a column and have a word for a number give %v", err)
	}
}
