package inference

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/starling-learn/starling/datasets"
)

// echoing returns a model whose logits are its inputs, as they reach it.
func echoing(s datasets.Schema) Model {
	s.Classes = strings.Split("abcdefgh"[:min(8, product(s.Shape[:]))], "")
	return Model{Name: "echo", Schema: s, Infer: echo.Infer}
}

// floats takes four values as they are, and ward has a column of numbers and one of three categories.
var (
	floats = echoing(datasets.Schema{Shape: [3]int{4, 1, 1}})
	ward   = echoing(datasets.Schema{
		Shape: [3]int{4, 1, 1}, Mean: []float32{10, 0, 0, 0}, Std: []float32{2, 1, 1, 1},
		Columns: []datasets.Column{{Name: "x"}, {Name: "Ward", Categories: []string{"0.1", "9007199254740993", "NaN é"}}},
	})
)

// post sends a body with some headers, each a name and then its value.
func post(m Model, body string, headers ...string) *httptest.ResponseRecorder {
	ctx := newClients().admit(context.Background(), nil)
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, infer, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	w := httptest.NewRecorder()
	handler(m).ServeHTTP(w, r)
	return w
}

func postBinary(m Model, head, tail string) *httptest.ResponseRecorder {
	return post(m, head+tail, lengthHeader, strconv.Itoa(len(head)))
}

func expect(t *testing.T, w *httptest.ResponseRecorder, status int, texts ...string) {
	t.Helper()
	body := strings.ReplaceAll(w.Body.String(), `\"`, `'`)
	for _, text := range texts {
		if w.Code != status || !strings.Contains(body, text) {
			t.Errorf("got %d %.600q, want %d with %s", w.Code, body, status, text)
		}
	}
}

func packed(values ...any) string {
	var all bytes.Buffer
	for _, v := range values {
		if text, isText := v.(string); isText {
			_ = binary.Write(&all, binary.LittleEndian, uint32(len(text)))
			v = []byte(text)
		}
		_ = binary.Write(&all, binary.LittleEndian, v)
	}
	return all.String()
}

func named(name, shape, datatype, data string) string {
	return fmt.Sprintf(`{"name":%q,"shape":%s,"datatype":%q,"data":%s}`, name, shape, datatype, data)
}

func sized(name, shape, datatype string, size int) string {
	return fmt.Sprintf(`{"name":%q,"shape":%s,"datatype":%q,"parameters":{"binary_data_size":%d}}`, name, shape, datatype, size)
}

func inputs(tensors ...string) string { return `{"inputs":[` + strings.Join(tensors, ",") + `]}` }

// with adds members to a JSON object.
func with(body, members string) string { return strings.TrimSuffix(body, "}") + "," + members + "}" }

func TestEveryDatatypeInBothForms(t *testing.T) {
	for _, c := range []struct {
		datatype, text string
		values         any
	}{
		{"BOOL", "[0,1,1,0]", []bool{false, true, true, false}},
		{"UINT8", "[0,1,2,255]", []uint8{0, 1, 2, 255}},
		{"UINT16", "[0,1,2,65535]", []uint16{0, 1, 2, 65535}},
		{"UINT32", "[0,1,2,3000000000]", []uint32{0, 1, 2, 3e9}},
		{"UINT64", "[0,1,2,10000000000000000000]", []uint64{0, 1, 2, 1e19}},
		{"INT8", "[-128,-1,0,127]", []int8{-128, -1, 0, 127}},
		{"INT16", "[-32768,-1,0,300]", []int16{-32768, -1, 0, 300}},
		{"INT32", "[-70000,-1,0,70000]", []int32{-70000, -1, 0, 70000}},
		{"INT64", "[-5000000000,-1,0,5000000000]", []int64{-5e9, -1, 0, 5e9}},
		{"FP16", "[1,-2,0.5,65504]", []uint16{0x3c00, 0xc000, 0x3800, 0x7bff}},
		{"BF16", "[1,-2,0.5,65536]", []uint16{0x3f80, 0xc000, 0x3f00, 0x4780}},
		{"FP32", "[0.1,-2,0,1e+30]", []float32{0.1, -2, 0, 1e30}},
		{"FP64", "[0.1,-2,0,1e+30]", []float64{0.1, -2, 0, 1e30}},
	} {
		data := packed(c.values)
		expect(t, post(floats, input("[1,4]", c.datatype, c.text)), 200, `"data":`+c.text)
		expect(t, postBinary(floats, inputs(sized("x", "[1,4]", c.datatype, len(data))), data), 200, `"data":`+c.text)
	}
	expect(t, post(floats, input("[4]", "BOOL", "[true,false,true,true]")), 200, `"data":[1,0,1,1]`)
	expect(t, post(floats, input("[4]", "INT8", "[1,2,3,128]")), 400, "from -128 to 127")
	expect(t, post(floats, input("[4]", "INT64", "[1,2,3,0.5]")), 400, "value 3", "whole number")
	expect(t, post(floats, input("[4]", "FP64", "[1,2,3,1e300]")), 400, "value 3", "too large")
	expect(t, post(floats, input("[4]", "FP64", "[1,NaN,3,4]")), 400, "value 1 of the data is null or NaN")
	expect(t, post(floats, input("[4]", "FP32", `[1,"2",3,4]`)), 400, "value 1", "not a number")
	expect(t, post(floats, input("[4]", "BYTES", `["1","2","3","4"]`)), 400, "only for a table's columns")
}

func TestWholeNumbersArePixelsAndFloatsAreNot(t *testing.T) {
	const scaled = `"data":[0,-2,1,0]`
	for _, datatype := range []string{"UINT8", "INT16", "INT32", "INT64", "UINT64"} {
		expect(t, post(echo, input("[4]", datatype, "[0,255,0,255]")), 200, scaled)
	}
	expect(t, post(echo, input("[4]", "UINT16", "[0,65535,0,65535]")), 200, scaled)
	expect(t, post(echo, input("[4]", "INT64", "[0,256,0,0]")), 400, "pixels of 0 to 255")
	expect(t, post(echo, input("[4]", "INT64", "[0,-1,0,0]")), 400, "pixels of 0 to 255")
	expect(t, post(echo, input("[4]", "BOOL", "[0,1,0,0]")), 400, "send UINT8")

	for _, c := range []struct{ datatype, data, logits, note string }{
		{"FP32", "[0,1,-2,0]", scaled, ""},
		{"FP64", "[0,1,-2,0]", scaled, ""},
		{"FP32", "[0,1,0,0.5]", `"data":[0,0,1,0.5]`, "do not look scaled"},
		{"FP64", "[0,255,0,9]", `"data":[0,0,255,9]`, "do not look scaled"},
		{"UINT16", "[0,0,0,0]", `"data":[0,-2,0,-2]`, "none of these is above 255"},
	} {
		m := echo
		warned := ""
		m.Warn = func(note string) { warned = note }
		w := post(m, input("[4]", c.datatype, c.data))
		expect(t, w, 200, c.logits, c.note)
		if (warned == "") != (c.note == "") {
			t.Errorf("%s %s: the warning is %q", c.datatype, c.data, warned)
		}
	}
}

func TestMetadataSaysHowToFeedTheModel(t *testing.T) {
	regression := floats
	regression.Schema.Classes = nil
	regression.Schema.Target = &datasets.Target{Mean: 5, Std: 2}
	for _, c := range []struct {
		model Model
		want  string
	}{
		{echo, `"inputs":[{"datatype":"UINT8","name":"input","shape":[-1,2,1,2]}]`},
		{echo, `"scaling":{"divisor":255,"mean":[0,1],"std":[1,0.5]}`},
		{floats, `"inputs":[{"datatype":"FP32","name":"input","shape":[-1,4]}]`},
		{ward, `"inputs":[{"datatype":"FP32","name":"input","shape":[-1,4]}]`},
		{ward, `"columns":[{"datatype":"FP64","name":"x","shape":[-1]},{"categories":["0.1",`},
		{regression, `{"datatype":"FP64","name":"value","shape":[-1]}],"parameters":{"target":{"mean":5,"std":2}}`},
	} {
		if _, body := call(handler(c.model), "GET", "/v2/models/echo", ""); !strings.Contains(body, c.want) {
			t.Errorf("%s lacks %s", body, c.want)
		}
	}
}

func TestVersionOneIsTheOnlyVersion(t *testing.T) {
	for route, method := range map[string]string{"": "GET", "/ready": "GET", "/infer": "POST"} {
		body := input("[4]", "FP32", "[1,2,3,4]")
		_, want := call(handler(echo), method, "/v2/models/echo"+route, body)
		if status, got := call(handler(echo), method, "/v2/models/echo/versions/1"+route, body); status != 200 || got != want {
			t.Errorf("%s: %d %s", route, status, got)
		}
		if status, got := call(handler(echo), method, "/v2/models/echo/versions/2"+route, body); status != 404 {
			t.Errorf("%s of version 2: %d %s", route, status, got)
		}
	}
}

func TestOnlyTheOutputsAskedForAreGiven(t *testing.T) {
	body := input("[1,4]", "FP32", "[0,0,-200,-200]")
	for outputs, want := range map[string][]string{
		`[]`: {"logits", "reconstructed", "class", "probabilities"},
		`[{"name":"probabilities"},{"name":"logits"}]`: {"probabilities", "logits"},
	} {
		var reply struct{ Outputs []struct{ Name string } }
		err := json.Unmarshal(post(floats, with(body, `"outputs":`+outputs)).Body.Bytes(), &reply)
		var got []string
		for _, o := range reply.Outputs {
			got = append(got, o.Name)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %v, error %v", outputs, got, err)
		}
	}
	expect(t, post(floats, body), 200, `"data":["a"]`, `"data":[0.5,0.5,`)
	for outputs, want := range map[string]string{
		`[{"name":"softmax"}]`:                                          "no output 'softmax'; the model has 'logits'",
		`[{"name":"class"},{"name":"class"}]`:                           "twice",
		`{"name":"class"}`:                                              "must be arrays",
		`[{"name":"logits","parameters":{"classification":2}}]`:         "classification extension",
		`[{"name":"logits","parameters":{"shared_memory_region":"r"}}]`: "shared-memory extension",
	} {
		expect(t, post(floats, with(body, `"outputs":`+outputs)), 400, want)
	}
}

func TestBinaryOutputsFollowTheJSONInOrder(t *testing.T) {
	body := input("[2,4]", "FP32", "[9,0,0,0,0,0,0,9]")
	logits := packed([]float32{9, 0, 0, 0, 0, 0, 0, 9})
	const mixed = `"outputs":[{"name":"class"},{"name":"probabilities","parameters":{"binary_data":false}},` +
		`{"name":"reconstructed"},{"name":"logits"}],"parameters":{"binary_data_output":true}`
	for members, want := range map[string]string{
		mixed: packed("a", "d", false, true) + logits,
		`"outputs":[{"name":"class"},{"name":"logits","parameters":{"binary_data":true}}]`: logits,
	} {
		w := post(floats, with(body, members))
		length, _ := strconv.Atoi(w.Header().Get(lengthHeader))
		if all := w.Body.Bytes(); !json.Valid(all[:length]) || string(all[length:]) != want {
			t.Errorf("%s: %q, with JSON of %d bytes", members, all, length)
		}
		expect(t, w, 200, `"name":"logits","parameters":{"binary_data_size":32}`, `{"data":[`)
	}
	if w := post(floats, body); w.Header().Get(lengthHeader) != "" {
		t.Errorf("a reply of JSON alone has the headers %v", w.Header())
	}
	expect(t, postBinary(echo, "", "\x00\xff\x00\xff"), 200, packed([]float32{0, -2, 1, 0}))
}

func TestBinaryInputsMustAddUp(t *testing.T) {
	data := packed([]float32{1, 2, 3, 4})
	head := inputs(sized("x", "[1,4]", "FP32", len(data)))
	expect(t, post(floats, head+data), 400, "the header "+lengthHeader)
	expect(t, post(floats, head+data, lengthHeader, "999"), 400, lengthHeader+" is '999'")
	expect(t, post(floats, head+data, lengthHeader, "-1"), 400, lengthHeader+" is '-1'")
	expect(t, postBinary(floats, head, data[1:]), 400, "15 bytes are left")
	expect(t, postBinary(floats, head, data+"??"), 400, "2 bytes at the end")
	expect(t, postBinary(floats, inputs(sized("x", "[1,4]", "FP32", -1)), data), 400, "binary_data_size is -1")
	expect(t, postBinary(floats, inputs(sized("x", "[1,4]", "FP64", 16)), data), 400, "which take 32 bytes")
	expect(t, postBinary(floats, inputs(with(sized("x", "[4]", "FP32", 16), `"data":[1]`)), data), 400, "give one")
	cut := packed("east")[:6]
	head = inputs(named("x", "[1]", "FP32", "[1]"), sized("ward", "[1]", "BYTES", len(cut)))
	expect(t, postBinary(ward, head, cut), 400, "input 'ward'", "ends within an element")
}

func TestCompressedBodies(t *testing.T) {
	data := packed([]float32{1, 2, 3, 4})
	head := inputs(sized("x", "[1,4]", "FP32", len(data)))
	for encoding, newWriter := range map[string]func(io.Writer) (io.WriteCloser, error){
		"GZIP":    func(w io.Writer) (io.WriteCloser, error) { return gzip.NewWriterLevel(w, gzip.BestSpeed) },
		"deflate": func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriterLevel(w, zlib.BestSpeed) },
	} {
		compress := func(text string) string {
			var small strings.Builder
			w, _ := newWriter(&small)
			_, _ = io.WriteString(w, text)
			_ = w.Close()
			return small.String()
		}
		headers := []string{"Content-Encoding", encoding, lengthHeader, strconv.Itoa(len(head))}
		body := compress(head + data)
		expect(t, post(floats, body, headers...), 200, `"data":[1,2,3,4]`)
		expect(t, post(floats, body[:len(body)-1], headers...), 400, "cut short")
		expect(t, post(floats, head+data, headers...), 400, "not compressed as")
		expect(t, post(floats, compress(strings.Repeat(" ", maxBody+1)), headers...), 413, "16 MiB")
	}
	expect(t, post(floats, head, "Content-Encoding", "br"), 415, "use gzip, deflate or none")
}

func TestNestingMustNotContradictTheShape(t *testing.T) {
	for _, c := range []struct {
		shape, data string
		status      int
	}{
		{"[2,4]", "[[1,2],[3,4],[5,6],[7,8]]", 400},
		{"[1,4]", "[[1,2],[3,4]]", 400},
		{"[2,4]", "[[1,2,3],[4,5,6,7,8]]", 400},
		{"[2,4]", "[[1,2,3,4],5,6,7,8]", 400},
		{"[2,4]", "[[1,2,3,4],[5,6,7,8],[]]", 400},
		{"[2,4]", "[[1,2,3,4],[[5],[6],[7],[8]]]", 400},
		{"[2,4]", "[[1,2,3,4],[5,6,7,8]]", 200},
		{"[2,4]", "[[[1],[2],[3],[4]],[[5],[6],[7],[8]]]", 200},
	} {
		want := map[int]string{200: `"data":[1,2,3,4,5,6,7,8]`, 400: "nesting contradicts the shape"}[c.status]
		expect(t, post(floats, input(c.shape, "FP32", c.data)), c.status, want)
	}
	image := echoing(datasets.Schema{Shape: [3]int{2, 1, 3}})
	expect(t, post(image, input("[1,6]", "FP32", "[[1,2,3],[4,5,6]]")), 200, `"data":[1,4,2,5,3,6]`)
	expect(t, post(image, input("[1,6]", "FP32", "[[1,4],[2,5],[3,6]]")), 400, "nesting")
	expect(t, post(image, input("[1,1,3,2]", "FP32", "[[1,4],[2,5],[3,6]]")), 200, `"data":[1,4,2,5,3,6]`)
}

func TestColumnsByName(t *testing.T) {
	x := named("X", "[2]", "INT64", "[12,8]")
	const both = `"data":[1,1,0,0,-1,0,1,0]`
	expect(t, post(ward, inputs(named("ward", "[2,1]", "BYTES", `[["0.1"],[9007199254740993]]`), x)), 200, both)
	expect(t, post(ward, inputs(x, named("id", "[2]", "BYTES", `["a","b"]`), named("ward", "[2]", "BYTES", `[" nan \u00e9","NaN é"]`))),
		200, `"data":[1,0,0,1,-1,0,0,1]`)
	for datatype, c := range map[string]struct{ data, want string }{
		"FP32":  {packed([]float32{0.1, float32(math.NaN())}), `"data":[1,1,0,0,-1,0,0,0]`},
		"INT64": {packed([]int64{9007199254740992, 9007199254740993}), `"data":[1,0,0,0,-1,0,1,0]`},
		"BYTES": {packed("0.1", "9007199254740993"), both},
	} {
		expect(t, postBinary(ward, inputs(sized("ward", "[2]", datatype, len(c.data)), x), c.data), 200, c.want)
	}
	gaps := inputs(named("x", "[2]", "FP64", "[NaN,null]"), named("ward", "[2]", "BYTES", `["","north"]`))
	expect(t, post(ward, gaps), 200, `"data":[0,0,0,0,0,0,0,0]`, "3 missing values", "north")

	// One tensor of all the features is still taken, even under a column's name.
	expect(t, post(ward, input("[2,4]", "FP64", "[12,1,0,0,8,0,1,0]")), 200, both)
	expect(t, post(ward, input("[1,4]", "FP32", "[null,1,0,0]")), 200, `"data":[0,1,0,0]`, "1 missing")

	expect(t, post(ward, input("[4]", "FP32", "[1,2,3,4]")), 400, "the columns ['Ward']")
	expect(t, post(ward, input("[2,2]", "FP32", "[1,2,3,4]")), 400, "an input for each of its columns")
	expect(t, post(ward, inputs(x, x, named("ward", "[2]", "INT8", "[1,2]"))), 400, "'x' is given twice")
	expect(t, post(ward, inputs(x, named("ward", "[1]", "INT8", "[1]"))), 400, "input 'ward': it has 1 rows")
	expect(t, post(ward, inputs(x, named("ward", "[1,2]", "INT8", "[1,2]"))), 400, "[N] or [N,1]")
	expect(t, post(ward, inputs(x, named("ward", "[2]", "INT8", "[1]"))), 400, "input 'ward': the data has 1 values")
	expect(t, post(ward, inputs(slices.Repeat([]string{x}, 3+maxSpareInputs)...)), 400, "limit of 1002")
}

func TestAWideModelTakesFewerRows(t *testing.T) {
	m := echoing(datasets.Schema{Shape: [3]int{maxValues / 10, 1, 1}})
	expect(t, post(m, input(fmt.Sprintf("[11,%d]", maxValues/10), "FP32", "[]")), 400, "1 to 10 a request")
}

func TestRowsWaitTheirTurnInPlaceOfBeingRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers = 2 * MaxQueries / maxRows
		m := floats
		entered := make(chan struct{}, callers)
		release := make(chan struct{})
		m.Infer = func(ctx context.Context, inputs [][]float32) ([]Answer, error) {
			entered <- struct{}{}
			<-release
			return echo.Infer(ctx, inputs)
		}
		h := handler(m)
		body := input("[1024,4]", "FP32", "["+strings.Repeat("0,", 4*maxRows-1)+"0]")
		var all sync.WaitGroup
		for range callers {
			all.Go(func() {
				if status, reply := call(h, "POST", infer, body); status != 200 {
					t.Errorf("%d %s", status, reply)
				}
			})
		}
		synctest.Wait()
		if rows := len(entered) * maxRows; rows != MaxQueries {
			t.Errorf("the model has %d rows at once", rows)
		}
		close(release)
		all.Wait()
	})
}

func randomJSON(r *rand.Rand, depth int) any {
	switch kind := r.IntN(6); {
	case kind == 0 && depth > 0:
		return map[string]any{"}": randomJSON(r, depth-1), "NaN": randomJSON(r, depth-1)}
	case kind == 1 && depth > 0:
		return []any{randomJSON(r, depth-1), []any{}, randomJSON(r, depth-1)}
	case kind == 2:
		return r.NormFloat64()
	}
	return []any{nil, true, "", `\`, `"],`, "NaN", `\"NaN`}[r.IntN(7)]
}

func TestTheScannerAgreesWithTheDecoder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		list := []any{randomJSON(r, 3), randomJSON(r, 3), randomJSON(r, 3)}
		text, _ := json.MarshalIndent(list, "", " "[:r.IntN(2)])
		if mended := nullForNaN(bytes.ReplaceAll(text, []byte("null"), []byte("NaN"))); !bytes.Equal(mended, text) {
			t.Fatalf("%s became %s", text, mended)
		}
		var got []any
		for entry := range entries(text) {
			var value any
			_ = json.Unmarshal(entry, &value)
			got = append(got, value)
		}
		if !reflect.DeepEqual(got, list) {
			t.Fatalf("%s has the entries %v", text, got)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add(input("[1,4]", "FP32", "[[1,NaN,3,4]]"), "")
	f.Add(inputs(named("x", "[1]", "BYTES", `["1,5"]`), sized("ward", "[1]", "BYTES", 7)), packed("0.1"))
	f.Add(with(inputs(sized("x", "[4]", "UINT8", 4)), `"outputs":[{"name":"class","parameters":{"binary_data":true}}]`), "abcd")
	f.Fuzz(func(t *testing.T, head, tail string) {
		for _, m := range []Model{echo, ward} {
			if w := postBinary(m, head, tail); w.Code != 200 && w.Code != 400 {
				t.Errorf("%d %s", w.Code, w.Body)
			}
		}
	})
}
