package datasets

import (
	"bytes"
	"fmt"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

const cleanTable = `width,mass,kind
1.125,1200,pêche
2.5,-3,plum
3.75,2500.5,pêche
4,7,plum
5.5,8,fig
6.25,9,fig
`

func fileOf(t testing.TB, name, content string) string {
	t.Helper()
	return filepath.Join(folderOf(t, map[string][]byte{name: []byte(content)}), name)
}

// whole loads a table as both its training and its test set, without scaling.
func whole(t *testing.T, content string, o Options) *Dataset {
	t.Helper()
	o.Path = fileOf(t, "t.csv", content)
	o.TestPath = o.Path
	o.Mean = []float64{0}
	o.Std = []float64{1}
	return load(t, o)
}

func equal[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func noted(t *testing.T, d *Dataset, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(d.Notes, "\n"), want) {
		t.Errorf("the notes %q lack %q", d.Notes, want)
	}
}

func TestTablesAsPeopleSaveThemGiveTheCleanResult(t *testing.T) {
	equal(t, whole(t, cleanTable, Options{}).Train.floats, 1.125, 1200, 2.5, -3, 3.75, 2500.5, 4, 7, 5.5, 8, 6.25, 9)
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanTable) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swap(",", "\t", "\n", "\r\n"))
	windows, _ := charmap.Windows1252.NewEncoder().String(cleanTable)
	want := load(t, Options{Path: fileOf(t, "t.csv", cleanTable)}).Fingerprint()
	for name, content := range map[string]string{
		"a German spreadsheet": "\ufeffHarvest, 2024;;\r\n;;\r\n" + swap(",", ";", ".", ",", "\n", "\r\n;;\r\n"),
		"UTF-16 and tabs":      utf16,
		"Windows-1252":         windows,
		"gzip":                 string(gzipped([]byte(cleanTable))),
		"bars":                 swap(",", " | "),
		"a sep line":           "sep=;\n" + swap(",", ";"),
		"titles":               "The \"best\" fruit\nExported,today,\n\n" + cleanTable,
		"upper-case names":     swap("width", "WIDTH", "kind", " Kind "),
		"trailing separators":  swap("\n", ",\n"),
		"quoted commas": swap("1.125", `"1,125"`, "2.5", `"2,5"`, "3.75", `"3,75"`,
			"2500.5", `"2.500,5"`, "5.5", `"5,5"`, "6.25", `"6,25"`),
		"thousands":       swap("1200", `"1,200"`, "2500.5", "2 500.5", "-3", "−3"),
		"an accent apart": swap("2500.5,pêche", "2500.5,pe\u0302che"),
		"wide digits":     swap("6.25", "６．２５"),
		"joined files":    swap("4,7", "width,mass,kind\n4,7"),
	} {
		if d, err := Load(Options{Path: fileOf(t, "t.csv", content)}); err != nil || d.Fingerprint() != want {
			t.Errorf("%s: another result, or the error %v", name, err)
		}
	}
}

func TestHeadersAreToldFromRows(t *testing.T) {
	d := whole(t, "a,1,2\nb,3,4\n", Options{Label: "1"})
	equal(t, d.Train.floats, 1, 2, 3, 4)
	noted(t, d, "no header")
	equal(t, whole(t, "0,1,2,3\n5,6,7,0\n8,9,4,1\n", Options{}).Train.floats, 5, 6, 7, 8, 9, 4)
	equal(t, whole(t, "PK,y\n5,a\n6,b\n", Options{}).Train.floats, 5, 6)
	spectra := "400,410,kind\n" + strings.Repeat("1,2,a\n3,4,b\n", 6)
	refused(t, Options{Path: fileOf(t, "t.csv", spectra)}, `t.csv:1: this may be a header or a row`)
	equal(t, whole(t, spectra, Options{Label: "kind"}).Schema.Labels, "a", "b")
}

func TestBadTablesAreRefusedWithPlaceAndRemedy(t *testing.T) {
	counter := "n,x,y\n"
	for i := range 12 {
		counter += fmt.Sprintf("%d,5,%d\n", i+1, i%2)
	}
	for _, c := range []struct {
		content string
		o       Options
		want    string
	}{
		{"x,y\n1,a\n\nNaN,b\n", Options{}, `t.csv:4: column "x": the value is missing ("NaN"); fill it in, or set data.missing`},
		{"x,y\n1,a\ninf,b\n", Options{}, `t.csv:3: column "x": "inf" is not a number`},
		{"x,y\n1,a\n1e39,b\n", Options{}, `t.csv:3: column "x": "1e39" is too large`},
		{"x,z,y\n1,1,a\n2,2,\n3,3,b\n", Options{}, `t.csv:3: column "y": the label is missing`},
		{"PatientID,x,y\n7,1,a\n", Options{}, `data.ignore = ["PatientID"]`},
		{counter, Options{}, `"n" only counts the rows`},
		{counter, Options{Label: "n"}, `has 12 different numbers in 12 rows`},
		{strings.ReplaceAll(counter, "\n1", "\nr1"), Options{Label: "n", Regression: true}, `"r1" is not a number`},
		{"x;y\n1,500;a\n2;b\n", Options{}, `t.csv:2: column "x": "1,500" is 1500 with a decimal point and 1.5 with a decimal comma`},
		{"x;y\n1.5;a\n2,5;b\n", Options{}, `t.csv:3: column "x": "2,5" does not fit the decimal point of "1.5" in line 2`},
		{"x,y\n1,0.5\n", Options{}, `set data.label`},
		{"x,y\n1,Yes\n2,yes\n", Options{}, `t.csv:3: column "y": "yes" and "Yes" differ only in case`},
		{"x,y\n1,yes\n2,yes.\n", Options{}, `"yes." and "yes" differ only`},
		{"x,y\n1,a\n2,c\n", Options{Classes: []string{"a", "b"}}, `t.csv:3: column "y": "c" is not among`},
		{"x,y\n1,a\n2,5,b\n3,b\n", Options{}, `t.csv:3: this row has 3 cells, and line 1 has 2`},
		{"x,y\n1,a\n2,\"b\n3,b\n", Options{}, `t.csv:3: a quotation mark`},
		{"x,X,y\n1,2,a\n", Options{}, `columns 1 and 2 are both named`},
		{cleanTable, Options{Label: "knid"}, `the nearest is "kind"`},
		{"x:y\n1:a\n", Options{}, `only one column`},
		{"x,y\n", Options{}, `no rows`},
		{"\n", Options{}, `empty`},
	} {
		c.o.Path = fileOf(t, "t.csv", c.content)
		refused(t, c.o, c.want)
	}
}

func TestTheDecimalKeySettlesAnAmbiguousCell(t *testing.T) {
	const content = "x;y\n1,500;a\n2;b\n"
	equal(t, whole(t, content, Options{Decimal: "comma"}).Train.floats, 1.5, 2)
	equal(t, whole(t, content, Options{Decimal: "point"}).Train.floats, 1500, 2)
}

func TestTheEncodingKeyNamesHowATableIsSaved(t *testing.T) {
	const (
		cyrillic = "x,y\n1,\xe4\xe0\n2,\xed\xe5\xf2\n"
		japanese = "x|y\r\n1|\x83\x7c\r\n2|\x94\x4c\r\n" // the second byte of a letter is that of the separator
	)
	equal(t, whole(t, cyrillic, Options{}).Schema.Labels, "äà", "íåò")
	equal(t, whole(t, cyrillic, Options{Encoding: "CP1251"}).Schema.Labels, "да", "нет")
	equal(t, whole(t, "\ufeffx,y\n1,да\n2,нет\n", Options{Encoding: "cp1251"}).Schema.Labels, "да", "нет")
	d := whole(t, japanese, Options{Encoding: "shift_jis"})
	equal(t, d.Schema.Labels, "ポ", "猫")

	inputs := Options{Path: fileOf(t, "new.csv", japanese), Encoding: "sjis", User: "y", Schema: &d.Schema}
	_, names, err := LoadInputs(inputs)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, names, "ポ", "猫")

	path := fileOf(t, "t.csv", cyrillic)
	refused(t, Options{Path: path, Encoding: "utf-8"}, "t.csv:2: \"\ufffd\ufffd\" has bytes that do not fit data.encoding")
	refused(t, Options{Path: path, Encoding: "russian"}, `unknown encoding "russian"`)
}

func TestLabelsWithGapsAndUnseenOnesAreReported(t *testing.T) {
	d := load(t, Options{Path: fileOf(t, "a.csv", "x,y\n1,10\n2,1\n3,3.0\n"), TestPath: fileOf(t, "b.csv", "Y;X\n7;2\n3;2\n")})
	equal(t, d.Schema.Labels, "1", "3", "7", "10")
	equal(t, d.Train.labels, 3, 0, 1)
	equal(t, d.Test.labels, 2, 1)
	noted(t, d, "become the classes 0 to 3")
	noted(t, d, `never occur in training: ["7"]`)
}

func TestScalingComesFromTheTrainingRowsAlone(t *testing.T) {
	d := load(t, Options{
		Path:     fileOf(t, "a.csv", "id,x,same,colour,y\nA,1,5,red,a\nB,5,5,blue,b\nC,NA,5,,a\n"),
		TestPath: fileOf(t, "b.csv", "colour,same,x,y\ngreen,6,103,b\n"),
		Ignore:   []string{"ID"}, Categorical: []string{"colour"}, Missing: "mean", Rules: 1,
	})
	equal(t, d.Schema.Mean, 3, 5, 0, 0, 0)
	equal(t, d.Schema.Columns[2].Categories, "blue", "green", "red")
	equal(t, d.Train.floats, -1, 0, 0, 0, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0)
	equal(t, d.Test.floats, 50, 1, 0, 1, 0)

	set, names, err := LoadInputs(Options{Path: fileOf(t, "c.csv", "who,X,colour,same\nZ,7,RED,5\n"), Schema: &d.Schema, User: "who"})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, names, "Z")
	equal(t, sample(set, 0), 2, 0, 0, 0, 1)
}

func TestDroppedRowsLeaveNoTrace(t *testing.T) {
	d := whole(t, "x,c,y\n1,u,a\n?,w,c\n2,v,b\n3,u,\n", Options{Missing: "drop", Categorical: []string{"c"}})
	equal(t, d.Train.floats, 1, 1, 0, 2, 0, 1)
	equal(t, d.Schema.Labels, "a", "b")
	noted(t, d, "2 of 4 rows are dropped")
}

func TestTheNaturalPartitionKeepsUsersWhole(t *testing.T) {
	content := "who,x,y\n"
	for i := range 40 {
		content += fmt.Sprintf("u%d,%d,%d\n", i%5, i%5, i%2)
	}
	set := whole(t, content, Options{User: "who"}).Train
	parts, err := set.Partition(PartitionOptions{Kind: "natural", Nodes: 3})
	if err != nil {
		t.Fatal(err)
	}
	owners := map[float32]int{}
	for id, part := range parts {
		for _, i := range part {
			if owner, seen := owners[set.floats[i]]; seen && owner != id {
				t.Fatalf("user %v is on nodes %d and %d", set.floats[i], owner, id)
			}
			owners[set.floats[i]] = id
		}
	}
	equal(t, []int{len(parts[0]), len(parts[1]), len(parts[2])}, 16, 16, 8)
	for want, s := range map[string]*Set{"5 users, too few for 6 nodes": set, "set data.user": labelledSet(40, 2)} {
		if _, err := s.Partition(PartitionOptions{Kind: "natural", Nodes: 6}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestTextBombsAreRefused(t *testing.T) {
	bomb := bytes.Repeat(gzipped(bytes.Repeat([]byte("1"), 1<<20)), 1000)
	refused(t, Options{Path: fileOf(t, "t.csv.gz", string(gzipped([]byte(cleanTable)))+string(bomb))}, "a row is over the limit")
}

func FuzzTable(f *testing.F) {
	for _, seed := range []string{cleanTable, "sep=;\nT\n\nc;x;y\nu;1,5;a\nv;;b\n", "1\t2\n3\t4\n", "\"a\nb\",c\n1,2\n"} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, content string, categorical bool) {
		o := Options{Missing: "mean"}
		if categorical {
			o.Categorical = []string{"c"}
		}
		r, _ := newReader(o)
		folder := files.Folder{FS: fstest.MapFS{"t.csv": {Data: []byte(content)}}}
		rows, err := r.readTable(folder, "t.csv")
		d := new(Dataset)
		if err != nil || d.inferSchema(o, rows, rows) != nil {
			return
		}
		set, err := d.Schema.labelledSet(rows)
		if err == nil && (len(set.floats) != set.Len()*set.width || slices.ContainsFunc(set.floats, raw.NotFinite)) {
			t.Errorf("%d rows of %d gave %v", set.Len(), set.width, set.floats)
		}
	})
}

func BenchmarkTable(b *testing.B) {
	for _, rows := range []int{250_000, 1_000_000} {
		b.Run(strconv.Itoa(rows), func(b *testing.B) {
			var block []byte
			for i := range 1000 {
				for column := range 49 {
					block = fmt.Appendf(block, "%.4f,", 100*math.Sin(float64(i*49+column)))
				}
				block = fmt.Appendf(block, "%d\n", i%3)
			}
			path := fileOf(b, "t.csv", strings.Repeat(string(block), rows/1000))
			b.SetBytes(int64(len(block) * rows / 1000))
			b.ReportAllocs()
			runtime.GC()
			for b.Loop() {
				load(b, Options{Path: path})
			}
		})
	}
}
