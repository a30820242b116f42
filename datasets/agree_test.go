package datasets_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/starling-learn/starling/datasets"
)

// siteFiles writes a table for each site, and returns options that take all of its rows for training.
func siteFiles(t *testing.T, o datasets.Options, tables ...string) (sites []datasets.Options) {
	t.Helper()
	dir := t.TempDir()
	for i, text := range tables {
		o.Path = filepath.Join(dir, fmt.Sprintf("site-%d.csv", i))
		o.TestPath = o.Path
		if err := os.WriteFile(o.Path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		sites = append(sites, o)
	}
	return sites
}

func readSites(t *testing.T, options []datasets.Options) (sites []*datasets.Site, totals [][]byte) {
	t.Helper()
	for _, o := range options {
		site, err := datasets.ReadSite(o)
		if err != nil {
			t.Fatal(err)
		}
		sites = append(sites, site)
		totals = append(totals, site.Totals())
	}
	return sites, totals
}

// agreeAndPrepare takes the agreement through JSON, as it goes to the other machines.
func agreeAndPrepare(t *testing.T, options []datasets.Options) (a *datasets.Agreement, sets []*datasets.Dataset) {
	t.Helper()
	sites, totals := readSites(t, options)
	made, err := datasets.Agree(options[0], totals, false)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(made)
	if err := json.Unmarshal(text, &a); err != nil {
		t.Fatal(err)
	}
	for i, site := range sites {
		set, err := site.Prepare(a, i)
		if err != nil {
			t.Fatal(err)
		}
		sets = append(sets, set)
	}
	return a, sets
}

func nearlyEqual(a, b float32) bool {
	return math.Abs(float64(a-b)) <= 1e-5*max(1, math.Abs(float64(b)))
}

// The sites differ in their means and categories, the first has one class, and one column lies at a large offset.
func TestSitesAgreeOnWhatOnePooledFileGives(t *testing.T) {
	const header = "dose,year,constant,colour,outcome\n"
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		o := datasets.Options{Missing: "mean", Categorical: []string{"colour"}, Regression: seed%2 == 1}
		var tables []string
		pooled := header
		for site := range 2 + random.IntN(4) {
			rows := ""
			for row := range 3 + random.IntN(40) {
				dose := fmt.Sprintf("%.2f", float64(site)+random.NormFloat64())
				if row > 0 && random.IntN(10) == 0 {
					dose = ""
				}
				colour := []string{"red", "green", "blue", "10", "9"}[(site+random.IntN(2))%5]
				rows += fmt.Sprintf("%s,%d,7,%s,%d\n", dose, 1_000_000+random.IntN(9), colour, row%(site+1))
			}
			tables = append(tables, header+rows)
			pooled += rows
		}
		want, err := datasets.Load(siteFiles(t, o, pooled)[0])
		if err != nil {
			t.Fatal(err)
		}
		a, sets := agreeAndPrepare(t, siteFiles(t, o, tables...))
		if got := a.Schema; fmt.Sprint(got.Shape, got.Labels, got.Columns) != fmt.Sprint(want.Schema.Shape, want.Schema.Labels, want.Schema.Columns) ||
			!slices.EqualFunc(got.Mean, want.Schema.Mean, nearlyEqual) || !slices.EqualFunc(got.Std, want.Schema.Std, nearlyEqual) {
			t.Fatalf("seed %d: the schema is %+v, want %+v", seed, got, want.Schema)
		}
		counts := make([]int, len(want.Schema.Labels))
		ours, theirs := make([]float32, a.Schema.Shape[0]), make([]float32, a.Schema.Shape[0])
		at := 0
		for _, set := range sets {
			for row := range set.Train.Len() {
				set.Train.Fill(ours, row)
				want.Train.Fill(theirs, at)
				same := slices.EqualFunc(ours, theirs, nearlyEqual)
				if o.Regression {
					same = same && nearlyEqual(set.Train.Target(row), want.Train.Target(at))
				} else {
					same = same && set.Train.Label(row) == want.Train.Label(at)
					counts[want.Train.Label(at)]++
				}
				if !same {
					t.Fatalf("seed %d: row %d is %v, want %v, or its label differs", seed, at, ours, theirs)
				}
				at++
			}
		}
		if !slices.Equal(a.ClassCounts, counts) {
			t.Fatalf("seed %d: the class counts are %v, want %v", seed, a.ClassCounts, counts)
		}
	}
}

func TestGivenKeysWinAndKeepTheirTotalsAtHome(t *testing.T) {
	o := datasets.Options{
		Mean: []float64{4}, Std: []float64{2}, Classes: []string{"z", "b", "a"}, Categorical: []string{"c=q|p|r"},
	}
	options := siteFiles(t, o, "x,c,y\n3.25,p,a\n3.25,p,a\n", "x,c,y\n5,q,b\n6,q,b\n")
	a, _ := agreeAndPrepare(t, options)
	if got := fmt.Sprint(a.Schema.Mean, a.Schema.Std, a.Schema.Labels, a.Schema.Columns, a.ClassCounts); got !=
		"[4 0 0 0] [2 1 1 1] [z b a] [{x []} {c [q p r]}] [0 2 2]" {
		t.Error(got)
	}
	if _, totals := readSites(t, options); bytes.Contains(totals[0], []byte("3.25")) {
		t.Errorf("the totals hold a mean that nobody needs: %s", totals[0])
	}
}

func TestColumnsMayComeInAnyOrderOrBeEmptyAtASite(t *testing.T) {
	o := datasets.Options{Missing: "mean", Label: "y", Categorical: []string{"c"}}
	a, sets := agreeAndPrepare(t, siteFiles(t, o, "x,w,c,y\n1,10,p,a\n3,30,q,b\n", "y,C,w,x\na,,,3\nb,,,1\n"))
	row := make([]float32, 4)
	sets[1].Train.Fill(row, 0)
	notes := strings.Join(a.Notes, "\n")
	if !slices.Equal(row, []float32{1, 0, 0, 0}) || strings.Count(notes, "has no value in the training rows of site 1") != 2 ||
		!strings.Contains(notes, `"w"`) || !strings.Contains(notes, `"c"`) {
		t.Errorf("the row is %v, and the notes are %q", row, notes)
	}
}

func TestSitesThatCannotAgreeAreToldAllThatIsWrong(t *testing.T) {
	plain := datasets.Options{Missing: "mean", Categorical: []string{"c"}}
	options := siteFiles(t, plain,
		"x,gone,void,c,y\n1,1,,Yes,ill\n2,2,,no,well\n",
		"x,extra,void,c,y\nlow,1,,yes,Ill\nhigh,2,,no,well\n")
	options[1].Categorical = []string{"c", "x"}
	_, totals := readSites(t, options)
	_, err := datasets.Agree(plain, totals, false)
	for _, want := range []string{
		`"ill" at site 0 and "Ill" at site 1`, `site 1 has the column "extra"`, `"gone" of site 0 is missing at site 1`,
		`"x" holds numbers at site 0, and text at site 1`, `"void" has no value in any site's`,
		`in the column "c", "Yes" at site 0 and "yes" at site 1`,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %s: %v", want, err)
		}
	}
	_, totals = readSites(t, siteFiles(t, datasets.Options{}, "x,y\n1,a\n2,a\n", "x,y\n3,a\n4,a\n"))
	if _, err := datasets.Agree(datasets.Options{}, totals, false); err == nil || !strings.Contains(err.Error(), `have ["a"]`) {
		t.Errorf("one class in all: %v", err)
	}
	if a, err := datasets.Agree(datasets.Options{}, [][]byte{totals[0], nil}, true); err != nil || len(a.Schema.Labels) != 2 {
		t.Errorf("one class so far: %v", err)
	}
}

func TestSitesWithImagesAgreeOnTheirClasses(t *testing.T) {
	site := func(class string, side int) datasets.Options {
		dir := t.TempDir()
		var file bytes.Buffer
		err := errors.Join(png.Encode(&file, image.NewGray(image.Rect(0, 0, side, side))), os.Mkdir(filepath.Join(dir, class), 0o700))
		for i := range 5 {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, class, fmt.Sprint(i, ".png")), file.Bytes(), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
		return datasets.Options{Path: dir}
	}
	a, sets := agreeAndPrepare(t, []datasets.Options{site("dog", 4), site("cat", 4)})
	if got := fmt.Sprint(a.Schema.Shape, a.Schema.Classes, a.Schema.Mean, sets[0].Train.Label(0)); got != "[1 4 4] [cat dog] [0.5] 1" {
		t.Error(got)
	}
	_, totals := readSites(t, []datasets.Options{site("dog", 4), site("cat", 5)})
	if _, err := datasets.Agree(datasets.Options{}, totals, false); err == nil || !strings.Contains(err.Error(), "site 1 has 1×5×5 pixels") {
		t.Error(err)
	}
}

func TestDamagedTotalsAndAgreementsAreRefused(t *testing.T) {
	options := siteFiles(t, datasets.Options{}, "x,y\n1,a\n3,b\n")
	_, totals := readSites(t, options)
	a, _ := agreeAndPrepare(t, options)
	agreed, _ := json.Marshal(a)
	damage := func(text []byte, edit string) []byte {
		before, after, _ := strings.Cut(edit, " → ")
		if !bytes.Contains(text, []byte(before)) {
			t.Fatalf("%s lacks %s", text, before)
		}
		return bytes.Replace(text, []byte(before), []byte(after), 1)
	}
	for _, edit := range []string{
		`"samples":2 → "samples":0`, `"samples":2 → "samples":1000000000000`, `"a":1 → "a":-1`, `"a":1 → "a":2`,
		`"count":2 → "count":3`, `"variance":1 → "variance":-1`, `"variance":1 → "variance":1e300`, `"mean":2 → "mean":1e300`,
		`"columns":[ → "columns":[{"name":"X"},`, `{ → [`,
	} {
		if _, err := datasets.Agree(options[0], [][]byte{damage(totals[0], edit)}, false); err == nil {
			t.Errorf("totals with %s were taken", edit)
		}
	}
	for _, edit := range []string{
		`"shape":[1, → "shape":[2,`, `"shape":[1, → "shape":[-1,`, `"std":[1] → "std":[0]`, `"std":[1] → "std":[]`,
		`"labels":["a", → "labels":["b",`, `"classes":["a", → "classes":[`, `"class_counts":[1, → "class_counts":[-1,`,
		`"class_counts":[1, → "class_counts":[`, `"samples":2 → "samples":-2`,
	} {
		if json.Unmarshal(damage(agreed, edit), new(datasets.Agreement)) == nil {
			t.Errorf("an agreement with %s was taken", edit)
		}
	}
}

func TestASiteNoticesThatItsRowsAreNotTheAgreedOnes(t *testing.T) {
	const table = "x,c,y\n1,p,a\n3,q,b\n"
	o := datasets.Options{Categorical: []string{"c"}}
	a, _ := agreeAndPrepare(t, siteFiles(t, o, table))
	for _, c := range []struct{ train, test, blamed string }{
		{"x,c,y\n1,p,a\n4,q,b\n", table, "site-0.csv"},
		{"x,c,y\n1,q,a\n3,p,b\n", table, "site-0.csv"},
		{"x,c,y\n1,p,b\n3,q,a\n", table, "site-0.csv"},
		{table, table + "1,new,a\n", "site-1.csv"},
		{table, table + "1,p,new\n", "site-1.csv"},
	} {
		files := siteFiles(t, o, c.train, c.test)
		files[0].TestPath = files[1].Path
		sites, _ := readSites(t, files[:1])
		if _, err := sites[0].Prepare(a, 0); !errors.Is(err, datasets.ErrChanged) || !strings.Contains(err.Error(), c.blamed) {
			t.Errorf("%q and %q: %v", c.train, c.test, err)
		}
	}
}

// sugarTable has ages around 55, and blood sugar around 6 mmol/L times the factor.
func sugarTable(seed uint64, factor float64) string {
	random := rand.New(rand.NewPCG(seed, 2))
	text := "age,sugar,state\n"
	for row := range 200 {
		text += fmt.Sprintf("%.0f,%.1f,%d\n", 55+12*random.NormFloat64(), factor*(6+random.NormFloat64()), row%2)
	}
	return text
}

func warningsIn(notes []string) string {
	isOther := func(note string) bool { return !strings.HasPrefix(note, "warning: ") }
	return strings.Join(slices.DeleteFunc(slices.Clone(notes), isOther), "\n")
}

func TestAColumnInAnotherUnitGetsAWarning(t *testing.T) {
	const mgPerDL = 18
	for _, c := range []struct {
		factor, mean, std float64
		want              string
	}{
		{1, 6, 1, ""},
		{1, 5, 3, ""},
		{mgPerDL, 6, 1, `site-0.csv: the column "sugar" lies about 100 deviations off, so its unit may differ`},
		{1, 100, 30, `"sugar" lies about 3 deviations off`},
	} {
		o := datasets.Options{Mean: []float64{55, c.mean}, Std: []float64{12, c.std}}
		d, err := datasets.Load(siteFiles(t, o, sugarTable(1, c.factor))[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := warningsIn(d.Notes); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: %q", c, got)
		}
	}
	for _, c := range []struct {
		factors []float64
		want    string
	}{
		{[]float64{1, 1.1, 1}, ""},
		{[]float64{1, mgPerDL}, `at site 1, the column "sugar" lies about 100 deviations off that of site 0`},
		{[]float64{mgPerDL, mgPerDL, 1}, `at site 2, the column "sugar"`},
	} {
		var tables []string
		for site, factor := range c.factors {
			tables = append(tables, sugarTable(uint64(site), factor))
		}
		a, _ := agreeAndPrepare(t, siteFiles(t, datasets.Options{}, tables...))
		if got := warningsIn(a.Notes); !strings.Contains(got, c.want) || (got == "") != (c.want == "") || strings.Contains(got, "\n") {
			t.Errorf("%v: %q", c.factors, got)
		}
	}
}

func TestAGivenTargetScalingIsUsed(t *testing.T) {
	o := datasets.Options{Regression: true, Label: "sugar", Target: &datasets.Target{Mean: 6, Std: 2}}
	options := siteFiles(t, o, "age,sugar\n50,106\n60,108\n")
	d, err := datasets.Load(options[0])
	if err != nil {
		t.Fatal(err)
	}
	_, sets := agreeAndPrepare(t, options)
	for _, d := range append(sets, d) {
		if d.Train.Target(0) != 50 || !strings.Contains(warningsIn(d.Notes), "the target lies about 50 deviations off") {
			t.Errorf("the target is %v, and the notes are %q", d.Train.Target(0), d.Notes)
		}
	}
}
