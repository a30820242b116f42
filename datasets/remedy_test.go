package datasets

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// offeredLines returns what follows the line [data] in the refusal of some data.
func offeredLines(t *testing.T, o Options) string {
	t.Helper()
	_, err := Load(o)
	_, lines, found := strings.Cut(fmt.Sprint(err), "\n[data]\n")
	if !found {
		t.Fatalf("no lines are offered: %v", err)
	}
	return lines
}

// pasted returns the options with the keys that some lines set, as a TOML library reads them.
func pasted(t *testing.T, o Options, lines string) Options {
	t.Helper()
	var keys struct {
		Task, Label, Missing, Decimal *string
		Classes, Ignore, Categorical  *[]string
		Relabel                       *map[string]string
	}
	if err := toml.NewDecoder(strings.NewReader(lines)).DisallowUnknownFields().Decode(&keys); err != nil {
		t.Fatalf("%v in:\n%s", err, lines)
	}
	if keys.Task != nil {
		o.Regression = *keys.Task == "regression"
	}
	replace(&o.Label, keys.Label)
	replace(&o.Missing, keys.Missing)
	replace(&o.Decimal, keys.Decimal)
	replace(&o.Classes, keys.Classes)
	replace(&o.Ignore, keys.Ignore)
	replace(&o.Categorical, keys.Categorical)
	replace(&o.Relabel, keys.Relabel)
	return o
}

func replace[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

func TestOneRefusalListsAllThatIsWrong(t *testing.T) {
	content := tableOf("patient_id;note;mass;rate;smoker;age;state", 30, func(i int) string {
		return strings.Join([]string{
			fmt.Sprint("P", i), "x", cycling("1,500", "2,250")(i), fmt.Sprint(i, "%"), cycling("no", "yes", "yes", "YES")(i),
			cycling("40", "", "50")(i), cycling("ill", "well", "ill", "Ill", "well", "?")(i),
		}, ";")
	})
	o := Options{Path: fileOf(t, "t.csv", content), Ignore: []string{"NOTE"}}
	refusedWithAll(t, o, "7 problems",
		`t.csv:1: the column "patient_id" is named like an id`, `t.csv:2: column "mass": "1,500" is 1500`,
		`t.csv:2: column "rate": "0%"`, `t.csv:5: column "smoker": "YES" and "yes"`, `t.csv:5: column "state": "Ill" and "ill"`,
		`t.csv:3: column "age": the value is missing`, `t.csv:7: column "state": the label is missing`)
	lines := offeredLines(t, o)
	equal(t, strings.Split(lines, "\n"), `relabel = {"Ill" = "ill"}`, `ignore = ["NOTE", "patient_id", "rate"]`,
		`categorical = ["smoker=no|yes"]`, `missing = "mean"`, `decimal = "comma"`)
	equal(t, o.Ignore, "NOTE")

	d := load(t, pasted(t, o, lines))
	equal(t, d.Schema.Labels, "ill", "well")
	noted(t, d, "5 of 30 rows are dropped")
}

func TestARefusalCoversTheTestFile(t *testing.T) {
	o := Options{
		Path:     fileOf(t, "a.csv", "id,x,z,y\n1,5,1,low\n2,7,2,high\n"),
		TestPath: fileOf(t, "b.csv", "id,x,y\n3,?,low.\n4,6,high.\n"),
	}
	equal(t, strings.Split(offeredLines(t, o), "\n"),
		`relabel = {"high." = "high", "low." = "low"}`, `ignore = ["id", "z"]`, `missing = "mean"`)
}

func TestWhatNoKeySettlesIsListedFirst(t *testing.T) {
	o := Options{Path: fileOf(t, "t.csv", "id,x,y\n1,5,a\n2,7,b\n3,1,5,a\n4,,b\n5,2,a\nTotal\n")}
	refusedWithAll(t, o, "4 problems:\n  "+o.Path+":4: this row has 4 cells", "t.csv:7: this row has 1 cells",
		"the rest needs a correction", "\n[data]\nignore = [\"id\"]\nmissing = \"mean\"")
}

func TestARowOfUnitsIsBlamedAndNotItsColumns(t *testing.T) {
	content := tableOf("dose,mass,y\nmg,kg,a", 12, func(i int) string { return fmt.Sprintf("%d,7,%c", 5*i, 'a'+i%2) })
	path := fileOf(t, "t.csv", content)
	_, err := Load(Options{Path: path})
	equal(t, []string{fmt.Sprint(err)},
		path+`:2: this row has words such as "mg" in 2 columns of numbers; remove it if it holds units or notes`)
}

func TestAListOfCategoriesIsOfferedWhatItLacks(t *testing.T) {
	o := Options{
		Path:        fileOf(t, "t.csv", "ward,shift,y\nwest,day,a\nnorth,day,b\n"),
		Categorical: []string{"WARD=west|east", "shift"},
	}
	refused(t, o, `t.csv:3: column "ward": "north" is not among ["west" "east"]`)
	equal(t, strings.Split(offeredLines(t, o), "\n"), `categorical = ["shift", "ward=west|east|north"]`)
}

func TestARefusalIsBounded(t *testing.T) {
	for _, columns := range []int{300, 3000} {
		var names []string
		for i := range columns {
			names = append(names, fmt.Sprint("share ", i))
		}
		row := func(i int) string { return fmt.Sprint(strings.Repeat("<1,", columns), i%2) }
		_, err := Load(Options{Path: fileOf(t, "t.csv", tableOf(strings.Join(names, ",")+",y", 4, row))})
		text := fmt.Sprint(err)
		if len(text) > 25_000 || !strings.Contains(text, fmt.Sprintf("and %d more", columns-20)) ||
			strings.Contains(text, "\n[data]\n") != (columns == 300) {
			t.Errorf("%d bad columns give %d bytes: %.300s", columns, len(text), text)
		}
	}
}

func TestAFirstRowThatMayBeAHeaderIsNotTrainedOn(t *testing.T) {
	content := tableOf("region,2019,2020", 12, func(i int) string { return fmt.Sprintf("%s,7,%d", cycling("N", "S")(i), i%2) })
	o := Options{Path: fileOf(t, "t.csv", content)}
	refused(t, o, `t.csv:1: this may be a header or a row, as "region" occurs only here`)
	equal(t, load(t, pasted(t, o, offeredLines(t, o))).Schema.Labels, "0", "1")
	o.Label = "3"
	equal(t, load(t, o).Schema.Labels, "0", "1", "2020")
}

func TestASiteIsOfferedAgreementWithTheOtherRemedies(t *testing.T) {
	o := Options{Path: fileOf(t, "t.csv", "id,x,y\n1,5,a\n2,7,b\n3,1,a\n"), AtSite: true}
	equal(t, strings.Split(offeredLines(t, o), "\n"), `ignore = ["id"]`, "agree = true")
	o.Mean = []float64{4}
	o.Std = []float64{2}
	equal(t, strings.Split(offeredLines(t, o), "\n"), `ignore = ["id"]`)
}

// messyColumn is a kind of column that real tables have. A sound one must survive the remedies.
type messyColumn struct {
	sound bool
	cell  func(r *rand.Rand, row int) string
}

func oneOf(cells ...string) func(*rand.Rand, int) string {
	return func(r *rand.Rand, _ int) string { return cells[r.IntN(len(cells))] }
}

func drawn(format string, n int) func(*rand.Rand, int) string {
	return func(r *rand.Rand, _ int) string { return fmt.Sprintf(format, r.IntN(n)) }
}

func sometimes(odd string, usual func(*rand.Rand, int) string) func(*rand.Rand, int) string {
	return func(r *rand.Rand, row int) string {
		if r.IntN(8) == 0 {
			return odd
		}
		return usual(r, row)
	}
}

func rowNumber(_ *rand.Rand, row int) string { return fmt.Sprint(row + 1) }

var (
	messyFields = []messyColumn{
		{true, drawn("%d", 500)},
		{true, sometimes("NA", drawn("%d", 500))},
		{true, sometimes("-", drawn("%d", 9))},
		{true, drawn("1,%03d", 1000)},
		{true, oneOf("north", "south", "None")},
		{true, sometimes("?", oneOf("Yes", "yes", "No", "no."))},
		{true, oneOf(`a "b"`, `A "B"`, `c\d`, "é\x1b[2J", "e\u0301\x1b[2J")},
		{true, oneOf("TRUE", "false", "unknown")},
		{false, drawn("%d.25", 90)},
		{false, drawn("%d,5", 90)},
		{false, sometimes("see note", drawn("%d", 500))},
		{false, sometimes("1e99", drawn("%d", 500))},
		{false, drawn("%d%%", 100)},
		{false, drawn("name %d", 10_000)},
		{false, drawn("2020-03-1%d", 10)},
		{false, oneOf("a|b", "A|b", "c")},
		{false, oneOf("")},
		{false, rowNumber},
	}
	messyLabels = []func(*rand.Rand, int) string{
		oneOf("0", "1", "2", "3.0"),
		oneOf("ill", "Ill", "ILL", "well", "well."),
		sometimes("", oneOf("ill", "well")),
		sometimes("n/a", drawn("%d00", 400)),
		oneOf("0e+00", "1e+00"),
		drawn("remark %d", 10_000),
		oneOf("same"),
		oneOf(""),
		rowNumber,
	}
	messyNames = []string{"v%d", "v%d_id", `say "%d"`, `a\b %d`, "größe %d", "x=%d", "bell\a%d", "]%d, '"}
)

// messyTable returns the options for a random table, and the columns that must be used.
func messyTable(t *testing.T, r *rand.Rand) (o Options, sound []string) {
	names := []string{"dose", "group"}
	cells := []func(*rand.Rand, int) string{drawn("-%d", 90), oneOf("7", "8")}
	sound = slices.Clone(names)
	for i := range r.IntN(7) {
		name := fmt.Sprintf(messyNames[r.IntN(len(messyNames))], i)
		c := messyFields[r.IntN(len(messyFields))]
		names = append(names, name)
		cells = append(cells, c.cell)
		switch {
		case r.IntN(10) == 0:
			o.Ignore = append(o.Ignore, name)
		case c.sound && !strings.Contains(name, "_id") && !strings.Contains(name, "="):
			sound = append(sound, name)
		}
	}
	names = append(names, "last")
	label := r.IntN(len(messyLabels))
	cells = append(cells, messyLabels[label])
	if label == 0 && r.IntN(2) == 0 {
		o.Classes = []string{"0", "1"}
	}
	o.Missing = oneOf("", "", "refuse", "mean", "drop")(r, 0)
	separator := rune(",;\t"[r.IntN(3)])
	write := func(rows int) string {
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma = separator
		records := [][]string{names}
		for row := range rows {
			var record []string
			for _, cell := range cells {
				record = append(record, cell(r, row))
			}
			records = append(records, record)
		}
		_ = w.WriteAll(records)
		return fileOf(t, "t.csv", text.String())
	}
	o.Path = write(60 + r.IntN(40))
	if r.IntN(3) == 0 {
		o.TestPath = write(30)
	}
	return o, sound
}

func TestTheOfferedLinesMakeTheSecondAttemptLoad(t *testing.T) {
	const tables = 120
	refusals := 0
	for seed := range uint64(tables) {
		o, sound := messyTable(t, rand.New(rand.NewPCG(seed, 14)))
		d, refusal := Load(o)
		if refusal != nil {
			refusals++
			var err error
			if d, err = Load(pasted(t, o, offeredLines(t, o))); err != nil {
				t.Fatalf("seed %d: after\n%v\ncomes\n%v", seed, refusal, err)
			}
			if strings.ContainsAny(refusal.Error(), "\a\x1b") {
				t.Errorf("seed %d: control characters are printed: %q", seed, refusal)
			}
		}
		for _, name := range sound {
			isUsed := func(c Column) bool { return c.Name == name }
			if !slices.ContainsFunc(d.Schema.Columns, isUsed) && d.Schema.LabelColumn != name {
				t.Errorf("seed %d: the column %q is lost after\n%v", seed, name, refusal)
			}
		}
	}
	if refusals < tables/2 || refusals == tables {
		t.Errorf("%d of %d tables were refused at first", refusals, tables)
	}
}
