//go:build unix

package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// The client here is written from the specifications of the protocol and of its binary extension.

const (
	jsonLengthHeader = "Inference-Header-Content-Length"
	servedModel      = "out/nodes/0/model.safetensors"
)

// startServer runs serve until the test ends, and returns the address of its inference route.
func startServer(t *testing.T, dir string, args ...string) (p *process, url string) {
	t.Helper()
	p = starling(t, dir, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	p.awaitText("workers\n")
	t.Cleanup(func() {
		p.signal(syscall.SIGTERM)
		p.expect(0)
	})
	return p, regexp.MustCompile(`http://[^,]+`).FindString(p.stderr.String()) + "/infer"
}

func trainToServe(t *testing.T, dir string, assignments ...string) {
	t.Helper()
	small := []string{"network.transport=memory", "nodes=2", "model.hidden=16"}
	starling(t, dir, append([]string{"run", "--out", "out"}, set(append(small, assignments...)...)...)...).expect(0)
}

// wireTensor is an input. Its values are a slice of numbers of one size, or of strings.
type wireTensor struct {
	name, datatype string
	shape          []int
	values         any
}

// wireRequest returns a body, and the length of its JSON if it has binary tensors, or else 0.
func wireRequest(binaryForm bool, inputs ...wireTensor) (body []byte, jsonLength int) {
	var tensors []any
	var tail []byte
	for _, in := range inputs {
		tensor := map[string]any{"name": in.name, "datatype": in.datatype, "shape": in.shape}
		tensors = append(tensors, tensor)
		texts, isText := in.values.([]string)
		start := len(tail)
		switch {
		case !binaryForm && isText:
			tensor["data"] = texts
			continue
		case !binaryForm: // as Python's json does it, NaN and all
			tensor["data"] = "<" + strings.ReplaceAll(fmt.Sprint(in.values), " ", ",") + ">"
			continue
		case !isText:
			tail, _ = binary.Append(tail, binary.LittleEndian, in.values)
		}
		for _, text := range texts {
			tail = append(binary.LittleEndian.AppendUint32(tail, uint32(len(text))), text...)
		}
		tensor["parameters"] = map[string]int{"binary_data_size": len(tail) - start}
	}
	head, _ := json.Marshal(map[string]any{"inputs": tensors, "parameters": map[string]bool{"binary_data_output": binaryForm}})
	if !binaryForm {
		return []byte(strings.NewReplacer(`"\u003c`, "", `\u003e"`, "").Replace(string(head))), 0
	}
	return append(head, tail...), len(head)
}

// wireReply is the outputs of a request.
type wireReply struct {
	logits               []float32
	reconstructed        []bool
	class                []string
	probabilities, value []float64
}

// ask may be called from any goroutine, so it returns an empty reply after a failure.
func ask(t *testing.T, url string, body []byte, jsonLength int) (r wireReply) {
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, bytes.NewReader(body))
	request.Close = true
	if jsonLength > 0 {
		request.Header.Set(jsonLengthHeader, strconv.Itoa(jsonLength))
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return r
	}
	defer response.Body.Close()
	head, _ := io.ReadAll(response.Body)
	var tail []byte
	if length, err := strconv.Atoi(response.Header.Get(jsonLengthHeader)); err == nil {
		head, tail = head[:length], head[length:]
	}
	var reply struct {
		Outputs []struct {
			Name       string
			Data       json.RawMessage
			Parameters struct {
				Size int `json:"binary_data_size"`
			}
		}
	}
	if json.Unmarshal(head, &reply) != nil || response.StatusCode != http.StatusOK || reply.Outputs[0].Name != "logits" {
		t.Errorf("%s: %s", response.Status, head)
		return r
	}
	for _, o := range reply.Outputs {
		part := tail[:o.Parameters.Size]
		tail = tail[len(part):]
		switch o.Name {
		case "logits":
			r.logits = wireValues[float32](o.Data, part)
		case "reconstructed":
			r.reconstructed = wireValues[bool](o.Data, part)
		case "probabilities":
			r.probabilities = wireValues[float64](o.Data, part)
		case "value":
			r.value = wireValues[float64](o.Data, part)
		case "class":
			_ = json.Unmarshal(o.Data, &r.class)
			for len(part) > 0 {
				end := 4 + binary.LittleEndian.Uint32(part)
				r.class = append(r.class, string(part[4:end]))
				part = part[end:]
			}
		}
	}
	return r
}

func wireValues[T float32 | float64 | bool](data json.RawMessage, part []byte) []T {
	values := make([]T, len(part)/binary.Size(*new(T)))
	_, _ = binary.Decode(part, binary.LittleEndian, values)
	_ = json.Unmarshal(data, &values) // there is none in a binary output
	return values
}

func servingFile(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", "serving", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestServeGivesTheModelsOwnDiagnoses(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	trainToServe(t, dir, "data.path="+servingFile(t, "xor.csv"), "data.classes=ill,well")
	rows := []float32{1, 1, -2, 2, 0.3, 0.4, 2, -1.5}
	askRows := func(url string, rows []float32) wireReply {
		body, _ := wireRequest(false, wireTensor{"x", "FP32", []int{len(rows) / 2, 2}, rows})
		return ask(t, url, body, 0)
	}
	// A lone row that waited for this window would never be answered.
	p, url := startServer(t, dir, append(set("nodes=5", "serve.window=10h"), servedModel)...)
	expectTexts(t, p.stderr.String(), "every answer is the model's own")
	whole := askRows(url, rows)
	if !slices.Equal(whole.class, []string{"ill", "well", "ill", "well"}) || slices.Contains(whole.reconstructed, true) {
		t.Fatalf("%+v", whole)
	}
	var callers sync.WaitGroup
	for row := range 4 {
		callers.Go(func() {
			if own := askRows(url, rows[2*row:][:2]); !slices.Equal(own.logits, whole.logits[2*row:][:2]) {
				t.Errorf("row %d by itself: %+v", row, own)
			}
		})
	}
	callers.Wait()
	askRows(url, rows[:2])

	p, url = startServer(t, dir, append(set("serve.k=4", "serve.window=10h"), servedModel)...)
	expectTexts(t, p.stderr.String(), "answers are estimates")
	if coded := askRows(url, rows); !slices.Contains(coded.reconstructed, true) || slices.Equal(coded.logits, whole.logits) {
		t.Errorf("with a coded scheme: %+v", coded)
	}
}

func TestServeTakesTritonsRequestAndPyTorchsFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	body, err := os.ReadFile(servingFile(t, "request.bin"))
	own, ownErr := os.ReadFile(servingFile(t, "model.safetensors"))
	if err != nil || ownErr != nil {
		t.Fatal(err, ownErr)
	}
	// The same tensors as DataParallel saves them, without metadata.
	const header = `{"module.fc1.weight":{"dtype":"F32","shape":[2,4],"data_offsets":[0,32]},` +
		`"module.fc1.bias":{"dtype":"F32","shape":[2],"data_offsets":[32,40]}}`
	length := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	writeFile(t, dir, "wrapped.safetensors", string(length)+header+string(own[len(own)-40:]))
	writeFile(t, dir, "t.csv", "a,b,c,d,label\n"+strings.Repeat("1,2,3,4,0\n5,6,7,8,1\n", 5))
	foreign := append(set("model.name=linear", "data.mean=0", "data.std=1"), "wrapped.safetensors")
	for _, args := range [][]string{{servingFile(t, "model.safetensors")}, foreign, append(foreign, "--data", "t.csv")} {
		p, url := startServer(t, dir, args...)
		if got := fmt.Sprintf("%.4f", ask(t, url, body, 148).logits); got != "[-1.3663 2.1798]" {
			t.Errorf("%v: the logits are %s", args, got)
		}
		if said := p.stderr.String(); strings.Contains(said, "no use for") || strings.Contains(said, "no effect") {
			t.Errorf("%v: %s", args, said)
		}
	}
	starling(t, dir, slices.Concat([]string{"serve"}, foreign, set("serve.scheme=parity"))...).expect(2, "serve.parity_model")
}

// The comparisons with predict have so many callers, each with its own rows.
const (
	servedCallers = 64
	rowsPerCaller = 3
	servedRows    = servedCallers * rowsPerCaller
)

// expectAnswersOfPredict has all callers ask at once, half of them in binary. inputsOf returns the rows from first to end.
func expectAnswersOfPredict(t *testing.T, dir, input string, inputsOf func(first, end int) []wireTensor) {
	t.Helper()
	var want struct {
		Predictions []struct {
			Class         string
			Probabilities []float64
			Value         *float64
		}
	}
	printed := starling(t, dir, "predict", servedModel, input, "--json", "--set", "data.missing=mean").expect(0)
	if err := json.Unmarshal([]byte(printed), &want); err != nil || len(want.Predictions) != servedRows {
		t.Fatal(err, printed)
	}
	_, url := startServer(t, dir, servedModel)
	var callers sync.WaitGroup
	for caller := range servedCallers {
		first := caller * rowsPerCaller
		body, jsonLength := wireRequest(caller%2 == 0, inputsOf(first, first+rowsPerCaller)...)
		var expected wireReply
		for _, p := range want.Predictions[first:][:rowsPerCaller] {
			if p.Value != nil {
				expected.value = append(expected.value, *p.Value)
				continue
			}
			expected.class = append(expected.class, p.Class)
			expected.probabilities = append(expected.probabilities, p.Probabilities...)
		}
		callers.Go(func() {
			got := ask(t, url, body, jsonLength)
			if !slices.Equal(got.class, expected.class) || !slices.Equal(got.probabilities, expected.probabilities) ||
				!slices.Equal(got.value, expected.value) {
				t.Errorf("caller %d got %+v, and predict gives %+v", caller, got, expected)
			}
		})
	}
	callers.Wait()
}

// patients writes a table to train on and one with gaps to predict, and returns the columns of the second.
func patients(t *testing.T, dir string) (inputsOf func(first, end int) []wireTensor) {
	r := rand.New(rand.NewPCG(5, 6))
	var doses []float64
	var ages []int64
	var wards []string
	known := "dose,age,ward,state,cost\n"
	fresh := "ward,dose,age\n"
	for range servedRows {
		dose := r.NormFloat64()
		age := 20 + r.Int64N(60)
		ward := []string{"east", "west", "süd"}[r.IntN(3)]
		state := map[bool]string{true: "ill", false: "well"}[(dose > 0) != (ward == "east")]
		known += fmt.Sprintf("%v,%d,%s,%s,%v\n", dose, age, ward, state, 5000+300*dose+float64(age))
		switch r.IntN(8) {
		case 0:
			dose = math.NaN()
		case 1:
			ward = ""
		case 2:
			ward = strings.ToUpper(ward)
		}
		fresh += fmt.Sprintf("%s,%v,%d\n", ward, dose, age)
		doses = append(doses, dose)
		ages = append(ages, age)
		wards = append(wards, ward)
	}
	writeFile(t, dir, "known.csv", known)
	writeFile(t, dir, "fresh.csv", fresh)
	return func(first, end int) []wireTensor {
		shape := []int{end - first}
		return []wireTensor{
			{"Age", "INT64", shape, ages[first:end]},
			{"ward", "BYTES", shape, wards[first:end]},
			{"dose", "FP64", shape, doses[first:end]},
		}
	}
}

func TestServeAgreesWithPredictOnATable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	inputsOf := patients(t, dir)
	trainToServe(t, dir, "rounds=20", "data.path=known.csv", "data.categorical=ward", "data.label=state", "data.ignore=cost")
	expectAnswersOfPredict(t, dir, "fresh.csv", inputsOf)
}

func TestServeAgreesWithPredictOnARegression(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	inputsOf := patients(t, dir)
	trainToServe(t, dir, "rounds=20", "data.path=known.csv", "data.categorical=ward", "data.ignore=state",
		"data.task=regression", "model.name=linear")
	expectAnswersOfPredict(t, dir, "fresh.csv", inputsOf)

	// The costs lie around 5,000, with a deviation of 300.
	body, _ := wireRequest(false, inputsOf(0, 4)...)
	for _, scheme := range []string{"berrut", "parity"} {
		_, url := startServer(t, dir, append(set("serve.scheme="+scheme, "serve.train_steps=5"), servedModel)...)
		if got := ask(t, url, body, 0).value; len(got) != 4 || slices.Min(got) < 3500 || slices.Max(got) > 6500 {
			t.Errorf("%s gives %v", scheme, got)
		}
	}
}

func TestServeAgreesWithPredictOnImages(t *testing.T) {
	t.Parallel()
	const height, width = 4, 5
	dir := t.TempDir()
	r := rand.New(rand.NewPCG(7, 8))
	var pixels []uint8 // channels-last, in the order of the files' names
	for i := range servedRows {
		class := 2 * i / servedRows
		picture := image.NewRGBA(image.Rect(0, 0, width, height))
		for at := range height * width {
			c := color.RGBA{R: uint8(100*class + r.IntN(156)), G: uint8(r.IntN(256)), B: uint8(r.IntN(256)), A: 255}
			picture.SetRGBA(at%width, at/width, c)
			pixels = append(pixels, c.R, c.G, c.B)
		}
		folder := filepath.Join(dir, "pictures", []string{"pale", "red"}[class])
		var file strings.Builder
		if err := os.MkdirAll(folder, 0o700); err != nil || png.Encode(&file, picture) != nil {
			t.Fatal("the image could not be written: ", err)
		}
		writeFile(t, folder, fmt.Sprintf("%03d.png", i), file.String())
	}
	inputsOf := func(first, end int) []wireTensor {
		const size = height * width * 3
		return []wireTensor{{"input", "UINT8", []int{end - first, height, width, 3}, pixels[first*size : end*size]}}
	}
	settings := []string{"rounds=5", "data.path=" + filepath.Join(dir, "pictures"), "data.mean=0.4,0.5,0.6", "data.std=0.2,0.3,0.4"}
	for _, more := range [][]string{nil, {"data.resize=6,2"}} {
		run := t.TempDir()
		trainToServe(t, run, slices.Concat(settings, more)...)
		expectAnswersOfPredict(t, run, filepath.Join(dir, "pictures"), inputsOf)
	}
}
