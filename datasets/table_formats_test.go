package datasets

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/starling-learn/starling/datasets/internal/parquetfile"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/workbook"
)

// tablePath names a file that testdata/make_tables.py wrote.
func tablePath(name string) string { return filepath.Join("testdata", "tables", name) }

func tableBytes(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(tablePath(name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

const fruitARFF = `% A comment, with 'a quote left open
@RELATION 'the fruit'

@attribute width REAL % in cm
@Attribute 'mass (g)'	integer
@attribute ripe numeric
@attribute farm{'50% hill', "the \"old\" one", 'Åsa\'s, north'}
@attribute kind { fig, plum, pêche }
@data
1.125,1200,1,'Åsa\'s, north',pêche
2.5, ?, 0, 'the "old" one', plum % a remark
%
3.14159	2500000	1	"50% hill"	'pêche'
-4 7 1 '50\% hill' plum

1.5E-5,8,0,"Åsa's, north",fig
6.25,9,0,'50% hill',fig
%
`

const fruitAligned = `Harvest of the year 2024, on all of the farms

  width  "mass (g)"  ripe  farm               kind
  1.125        1200     1  "Åsa's, north"     pêche
  2.5            NA     0  "the ""old"" one"  plum
  3.14159   2500000     1	"50% hill"	pêche
 -4               7     1  "50% hill"         plum
  1.5e-5          8     0  "Åsa's, north"     fig
  6.25            9     0  "50% hill"         fig
`

func fruitOptions(path string) Options {
	return Options{Path: path, TestPath: path, Missing: "mean"}
}

func TestATableGivesTheSameSamplesInEveryFormat(t *testing.T) {
	csv := load(t, fruitOptions(tablePath("fruit.csv")))
	equal(t, csv.Schema.Labels, "fig", "plum", "pêche")
	equal(t, csv.Schema.Columns[3].Categories, "50% hill", `the "old" one`, "Åsa's, north")

	paths, _ := filepath.Glob(tablePath("fruit*"))
	if len(paths) < 14 {
		t.Fatalf("only %q were found", paths)
	}
	paths = append(paths,
		fileOf(t, "fruit.arff", fruitARFF),
		fileOf(t, "fruit.arff.gz", string(gzipped([]byte("\ufeff"+strings.ReplaceAll(fruitARFF, "\n", "\r\n"))))),
		fileOf(t, "aligned.data", strings.ReplaceAll(fruitAligned, "\n", "  \r\n")),
		fileOf(t, "workbook", string(tableBytes(t, "fruit.xlsx"))),
		fileOf(t, "parquet.gzip", string(tableBytes(t, "fruit-gzip.parquet"))),
	)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			if d := load(t, fruitOptions(path)); d.Fingerprint() != csv.Fingerprint() {
				t.Errorf("got %v and %v, want %v and %v", d.Schema, d.Train.floats, csv.Schema, csv.Train.floats)
			}
			mixed := fruitOptions(tablePath("fruit.csv"))
			mixed.TestPath = path
			equal(t, load(t, mixed).Test.floats, csv.Test.floats...)

			forModel := Options{Path: path, TestPath: path, Missing: "mean", Schema: &csv.Schema, Rules: 1}
			equal(t, load(t, forModel).Test.labels, csv.Test.labels...)
			inputs, _, err := LoadInputs(forModel)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, inputs.floats, csv.Test.floats...)
		})
	}
}

func TestASheetIsChosenByNameOrByItsData(t *testing.T) {
	report := tablePath("fruit-report.xlsx")
	d := load(t, fruitOptions(report))
	noted(t, d, `the sheet "Harvest" is read; there is also data in ["Other year"]`)
	noted(t, d, "above line 4 is taken for a title")
	equal(t, load(t, Options{Path: report, TestPath: report, Sheet: "other YEAR"}).Schema.Labels, "a", "b")
	refused(t, Options{Path: report, Sheet: "Harvets"}, `not among the sheets ["Sheet" "Lists" "Harvest" "Other year"]`)
	refused(t, Options{Path: report, Sheet: "Sheet"}, "the sheet is empty")
	refused(t, Options{Path: report}, "fruit-report.xlsx:6: ")
	refused(t, Options{Path: report, Label: "y"}, `there is also data in ["Other year"], and data.sheet chooses one`)

	o := fruitOptions(tablePath("fruit.parquet"))
	o.Sheet = "Harvest"
	noted(t, load(t, o), "data.sheet is not used")
}

func TestAWorkbooksCellsAreSpeltPlainly(t *testing.T) {
	for _, name := range []string{"types.xlsx", "types-1904.xlsx"} {
		content := tableBytes(t, name)
		sheet, err := workbook.Read(bytes.NewReader(content), int64(len(content)), "")
		if err != nil {
			t.Fatal(err)
		}
		cells := sheet.Rows[1].AppendCells(nil)
		equal(t, cells, "2024-02-29", "2024-02-29", "1999-12-31 23:59:58", "07:30:00", "1.25", "00123", "", "TRUE")
	}
}

// The XML is as Excel writes it, which openpyxl cannot: with results beside the formulas.
func TestFormulasGiveTheirSavedResults(t *testing.T) {
	const rows = `<row><c t="str"><f>"x"</f><v>x</v></c><c t="inlineStr"><is><t>y</t></is></c></row>
		<row><c><f>0.1+0.2</f><v>0.30000000000000004</v></c><c><f>0.3/0.1</f><v>2.9999999999999996</v></c></row>
		<row><c t="e"><f>1/0</f><v>#DIV/0!</v></c><c><v>3</v></c></row>
		<row><c t="str"><f>""</f><v></v></c><c><v>3</v></c></row>
		<row><c t="b"><f>1=1</f><v>1</v></c><c><v>4</v></c></row>`
	d := whole(t, withSheet(t, rows), Options{Missing: "drop"})
	equal(t, d.Train.floats, 0.3, 1)
	equal(t, d.Schema.Labels, "3", "4")
	if notes := strings.Join(d.Notes, "\n"); strings.Contains(notes, "formulas") {
		t.Errorf("all formulas have results, but the notes are %s", notes)
	}
	unsaved := withSheet(t, rows+`<row><c><f>1+2</f><v/></c><c><v>4</v></c></row>`)
	noted(t, whole(t, unsaved, Options{Missing: "drop"}), "1 of the workbook's formulas were saved without a result")
}

func TestAStoredNumberIsNeverReadWithADecimalComma(t *testing.T) {
	const number = `<row><c><v>1.234</v></c><c><v>0</v></c></row>`
	const text = `<row><c t="str"><v>2,5</v></c><c><v>1</v></c></row>`
	refused(t, Options{Path: fileOf(t, "t.xlsx", withSheet(t, number+text))}, "does not fit the decimal")
	equal(t, whole(t, withSheet(t, strings.Replace(number, "1.234", "7", 1)+text), Options{}).Train.floats, 7, 2.5)
}

func TestParquetsTypesAreSpeltPlainly(t *testing.T) {
	for _, name := range []string{"types.parquet", "types-spark.parquet"} {
		content := tableBytes(t, name)
		file, err := parquetfile.Open(bytes.NewReader(content), int64(len(content)), func(string) bool { return false })
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		cells, err := file.Read()
		if err != nil {
			t.Fatal(err)
		}
		equal(t, cells, "-128", "4294967295", "18446744073709551615", "0.375", "0.1", "2000000", "-1.5",
			"-12345678901234567890.125", "2024-02-29", "07:30:00", "1969-12-31 23:59:58.25",
			"000000000000000000000000000000ff", "")
		nulls, _ := file.Read()
		equal(t, nulls, make([]string, len(file.Names))...)
	}
}

func parquetOf[Row any](t testing.TB, rows []Row, options ...parquet.WriterOption) string {
	t.Helper()
	var content bytes.Buffer
	if err := parquet.Write(&content, rows, options...); err != nil {
		t.Fatal(err)
	}
	return content.String()
}

func TestParquetsFloatsKeepEveryBit(t *testing.T) {
	type row struct {
		X float32
		Y int32
	}
	// The first is changed by its shortest spelling and a second rounding. The next ones could be grouped thousands.
	want := []float32{math.Float32frombits(0x15ae43fd), 1.234, 123.456, math.MaxFloat32, math.SmallestNonzeroFloat32}
	random := rand.New(rand.NewPCG(1, 2))
	for len(want) < 3000 {
		if v := math.Float32frombits(random.Uint32()); !raw.NotFinite(v) {
			want = append(want, v)
		}
	}
	var rows []row
	for i, v := range want {
		rows = append(rows, row{v, int32(i % 2)})
	}
	content := parquetOf(t, rows, parquet.PageBufferSize(1000), parquet.MaxRowsPerRowGroup(700))
	if got := whole(t, content, Options{}).Train.floats; !slices.Equal(got, want) {
		t.Errorf("got %v…, want %v…", got[:5], want[:5])
	}
}

func TestARowOfNullsIsStillPredicted(t *testing.T) {
	d := whole(t, "X,y\n1,a\n3,b\n", Options{})
	path := fileOf(t, "new.parquet", parquetOf(t, []struct{ X *float64 }{{new(5.0)}, {nil}, {new(7.0)}}))
	_, names, err := LoadInputs(Options{Path: path, Schema: &d.Schema, Missing: "mean"})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, names, "1", "2", "3")
}

func TestParquetsOtherColumnsAreLeftOutOrNamed(t *testing.T) {
	want := load(t, fruitOptions(tablePath("fruit.csv")))
	o := fruitOptions(tablePath("nested.parquet"))
	refused(t, o, `"tags" holds nested values, and "place" holds nested values`)
	o.Ignore = []string{"Tags", "place"}
	equal(t, load(t, o).Train.floats, want.Train.floats...)
	if _, _, err := LoadInputs(Options{Path: o.Path, Schema: &want.Schema, Missing: "mean"}); err != nil {
		t.Errorf("the model takes no nested column, but: %v", err)
	}

	o = fruitOptions(tablePath("named-index.parquet"))
	o.User = "tree"
	equal(t, load(t, o).Schema.Labels, want.Schema.Labels...) // and not the index, which is stored last

	type row struct {
		Picture []byte
		X, Y    int32
	}
	pictures := parquetOf(t, []row{{[]byte("\x89PNG"), 5, 0}, {nil, 3, 1}})
	refused(t, Options{Path: fileOf(t, "t.parquet", pictures)}, `line 2, column "Picture": the cell is binary`)
	equal(t, whole(t, pictures, Options{Ignore: []string{"picture"}}).Train.floats, 5, 3)
}

func TestBlanksSeparateOnlyWhereNothingElseDoes(t *testing.T) {
	for content, want := range map[string][]float32{
		"0.5  0.25   up\n1 2 down\n":                    {0.5, 0.25, 1, 2},
		"# x z y\n1.500 2 0\n3 4 1\n":                   {1.5, 2, 3, 4},
		"0,5 0,25 up\n1,5 2,5 down\n":                   {0.5, 0.25, 1.5, 2.5},
		"18.0   8\t\"ford gt\"\n15.5  6\t\"vw bus\"\n":  {18, 8, 15.5, 6},
		"1 200\t3 400\ta\n5 600\t7 800\tb\n":            {1200, 3400, 5600, 7800},
		"x, z, y\n1, 2, class 1\n3, 4, class 2\n":       {1, 2, 3, 4},
		"x\ty\n1\t10 20\n2\t30 40\n":                    {1, 2},
		"PAR1,PAR2,y\n1,2,a\n3,4,b\n":                   {1, 2, 3, 4},
		"Exported,today\n0.5,2,a\n1.5,4,b\n2.5,3,a\n":   {0.5, 2, 1.5, 4, 2.5, 3}, // a title, as R has no such row names
		"Exported,today\nx,z,y\n1,2,a\n3,4,b\n5,6,a\n":  {1, 2, 3, 4, 5, 6},
		"@relations,z,y\n1,2,a\n3,4,b\n":                {1, 2, 3, 4},
		"150,2,kind\n1,2,a\n3,4,b\n5,6,a\n7,8,kind\n\n": {150, 2, 1, 2, 3, 4, 5, 6, 7, 8},
	} {
		t.Run(fmt.Sprintf("%.20q", content), func(t *testing.T) {
			equal(t, whole(t, content, Options{}).Train.floats, want...)
		})
	}
	equal(t, whole(t, "# x z y\n1 2 0\n3 4 1\n", Options{Label: "x"}).Train.floats, 2, 0, 4, 1)
	refused(t, Options{Path: fileOf(t, "t.txt", "x z y\n1 2 a\n3 b\n4 5 a\n")}, "t.txt:3: this row has 2 cells")

	// A model of one column takes a text of one column, whatever spaces it has.
	d := whole(t, "body mass,y\n1,a\n2,b\n", Options{})
	for _, content := range []string{"body mass\n1 200\n3 400\n", "1 200\n3 400\n"} {
		equal(t, inputsOf(t, fileOf(t, "new.csv", content), &d.Schema).floats, 1200, 3400)
	}
}

func TestTheFirstLineOfScikitLearnsTablesIsNoRow(t *testing.T) {
	for _, content := range []string{
		"3,3,red,white\n1,2,3,0\n4,5,6,1\n7,8,9,1\n", // as wide as the rows, like iris.csv
		"3,3,red,white,rosé\n1,2,3,0\n4,5,6,1\n7,8,9,1\n",
		"Wines of 2024\n3,3,red,white\n1,2,3,0\n4,5,6,1\n7,8,9,1\n",
		string(gzipped([]byte("3,3,red,white\n1,2,3,0\n4,5,6,1\n7,8,9,1\n"))),
	} {
		d := whole(t, content, Options{})
		equal(t, d.Train.floats, 1, 2, 3, 4, 5, 6, 7, 8, 9)
		equal(t, []string{d.Schema.Columns[0].Name, d.Schema.LabelColumn}, "1", "4")
		noted(t, d, `as ["red" "white"`)
	}
}

// The fingerprints are those that release cd16bd5 gave.
func TestStoredRunsReadTheirTablesAsBefore(t *testing.T) {
	const rows = "7,1,2,0\n3,4,5,1\n9,7,8,1\n"
	for _, c := range []struct{ content, fingerprint string }{
		{"6,3,red,white\n" + rows + rows, "fa2d672c1ab1145475f4a9f566f40bea48ee684d41e01dcb184685693c687c7c"},
		{"\"a\",\"b\",\"c\"\n" + rows, "aaa38d2e1f1bfe497e148fdbb0cf6869364244634d302d5a4138c27eacc28919"},
		{"@relation r\n@attribute a real\n@attribute b real\n@attribute c real\n@attribute d {0,1}\n@data\n" +
			strings.Repeat(rows, 3), "bf689679a48ba5e634f35be7c5d8ed8bad1356897a1278274ebf3b0388aa7eaa"},
	} {
		path := fileOf(t, "t.csv", c.content)
		old := load(t, Options{Path: path, TestPath: path, Rules: 1})
		if got := old.Fingerprint(); got != c.fingerprint {
			t.Errorf("%q has the fingerprint %s", c.content, got)
		}
		// predict does not know by which rules a model was trained.
		equal(t, inputsOf(t, path, &old.Schema).floats, old.Train.floats...)
	}
}

func TestNominalAttributesKeepTheirDeclaredValues(t *testing.T) {
	const content = "@relation r\n@attribute grade {3,1,2,NA}\n@attribute y {a,b}\n@data\n1,a\nNA,b\n?,b\n"
	d := whole(t, content, Options{Missing: "drop"})
	equal(t, d.Schema.Columns[0].Categories, "3", "1", "2", "NA")
	equal(t, d.Train.floats, 0, 1, 0, 0, 0, 0, 0, 1)
}

func TestBadARFFIsRefusedWithItsLine(t *testing.T) {
	const header = "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n1,a\n"
	for content, want := range map[string]string{
		header + "{0 2, 1 b}\n":                       ":6: sparse ARFF is not read",
		header + "2,b,{0.5}\n":                        ":6: this row has a weight",
		header + "2,c\n":                              `:6: column "y": "c" is not among the values`,
		header + "2,,\n":                              ":6: this row has 1 values, and there are 2 attributes",
		header + "2,'b\n":                             ":6: a quotation mark is left open",
		"@relation r\n@attribute bag relational\n":    `:2: the attribute "bag" is relational`,
		"@relation r\n@attribute body mass numeric\n": `:2: the attribute "body" has the unknown type "mass"`,
		"@relation r\n@attribute y {a,b\n@data\n":     `:2: the values of the attribute "y" lack their closing }`,
		"@relation r\n@attribute x real\n":            ":2: the file ends before its @data line",
		"@relation r\n@data\n1,a\n":                   ":2: there is no @attribute",
		"@relation r\n@attribute x\n":                 ":2: an @attribute needs a name and a type",
		"@relation r\n1,a\n":                          ":2: expected @attribute or @data",
	} {
		refused(t, Options{Path: fileOf(t, "t.arff", content)}, "t.arff"+want)
	}
}

func TestOtherSpreadsheetsAreRefusedWithTheRemedy(t *testing.T) {
	const compound = "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00"
	for name, content := range map[string]string{
		"old.xls":     compound,
		"locked.xlsx": compound,
		"export.xls":  "<html><table><tr><td>1</td></tr></table></html>",
		"open.ods":    zipOf(t, map[string]string{"content.xml": "<a/>"}),
	} {
		refused(t, Options{Path: fileOf(t, name, content)}, name+": of spreadsheets, only .xlsx files")
	}
	refused(t, Options{Path: fileOf(t, "t.parquet.gz", string(gzipped(tableBytes(t, "fruit.parquet"))))}, "unzip it first")
}
