package inference

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/starling-learn/starling/datasets"
)

// echo is a model of 2×1×2 inputs whose logits are its inputs, channels-last.
var echo = Model{
	Name:   "echo",
	Schema: datasets.Schema{Shape: [3]int{2, 1, 2}, Classes: []string{"a", "b", "c", "d"}, Mean: []float32{0, 1}, Std: []float32{1, 0.5}},
	Infer: func(_ context.Context, inputs [][]float32) (answers []Answer, _ error) {
		for i, input := range inputs {
			answers = append(answers, Answer{Logits: input, Reconstructed: i == 1})
		}
		return answers, nil
	},
}

func call(h http.Handler, method, path, body string) (int, string) {
	w := httptest.NewRecorder()
	ctx := newClients().admit(context.Background(), nil)
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body)))
	return w.Code, w.Body.String()
}

func input(shape, datatype, data string) string {
	return `{"id":"q","inputs":[{"name":"x","shape":` + shape + `,"datatype":"` + datatype + `","data":` + data + `}]}`
}

const infer = "/v2/models/echo/infer"

func TestRoutes(t *testing.T) {
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"GET", "/v2", "", 200, `"name":"starling"`},
		{"GET", "/v2/health/live", "", 200, `"live":true`},
		{"GET", "/v2/health/ready", "", 200, `"ready":true`},
		{"GET", "/v2/models/echo", "", 200, `"shape":[-1,2,1,2]`},
		{"GET", "/v2/models/echo/ready", "", 200, `"ready":true`},
		{"GET", "/v2/models/other", "", 404, `{"error":"there is no model`},
		{"GET", "/v1", "", 404, `{"error":`},
		{"GET", infer, "", 405, `{"error":`},
		{"POST", infer, input("[1,2,1,2]", "FP32", "[1, 2, 3, 4e0]"), 200, `"data":[1,3,2,4]`},
		{"POST", infer, input("[2,4]", "FP32", "[[1,2,3,4],\n[5,6,7,8]]"), 200, `"data":[false,true]`},
		{"POST", infer, input("[4]", "UINT8", "[0,255,0,255]"), 200, `"data":[0,-2,1,0]`},
		{"POST", infer, input("[4]", "UINT8", "[0,256,0,255]"), 400, "from 0 to 255"},
		{"POST", infer, input("[1,5]", "FP32", "[1,2,3,4,5]"), 400, "the shape [1 5] does not fit"},
		{"POST", infer, input("[1,4]", "FP32", "[1,2,3]"), 400, "has 3 values"},
		{"POST", infer, input("[1,4]", "FP32", "[1,2,3,4,5]"), 400, "more than the 4"},
		{"POST", infer, input("[1,4]", "FP32", `[1,2,null,4]`), 400, "value 2 of the data is null"},
		{"POST", infer, input("[1,4]", "FP32", "[1,2,3,1e99]"), 400, "value 3"},
		{"POST", infer, input("[1,4]", "FP128", "[1,2,3,4]"), 400, "is not one of BF16, BOOL"},
		{"POST", infer, input("[1099511627776,4]", "FP32", "[]"), 400, "1 to 1024"},
		{"POST", infer, `{"inputs":[]}`, 400, "one input"},
		{"POST", infer, `{"inputs":[{},{},{}]}`, 400, "one input"},
		{"POST", infer, input("["+strings.Repeat("1,", maxField)+"4]", "FP32", "[1,2,3,4]"), 400, "limit of 4 KiB"},
		{"POST", infer, input("[4]", "FP32", "[1,2,3,"+strings.Repeat(" ", 3*largestPiece)+"4]"), 200, `"id":"q"`},
		{"POST", infer, `{`, 400, `{"error":`},
		{"POST", infer, strings.Repeat(" ", maxBody+1), 413, "16 MiB"},
	} {
		if status, body := call(handler(echo), c.method, c.path, c.body); status != c.status || !strings.Contains(body, c.want) {
			t.Errorf("%s %s %.90s: %d %s", c.method, c.path, c.body, status, body)
		}
	}
}

func TestOverloadGets503(t *testing.T) {
	var entered, done sync.WaitGroup
	m, release, body := echo, make(chan struct{}), input("[4]", "FP32", "[1,2,3,4]")
	m.Infer = func(context.Context, [][]float32) ([]Answer, error) {
		entered.Done()
		<-release
		return nil, ErrOverloaded
	}
	h := handler(m)
	expect := func(want string) {
		if status, reply := call(h, "POST", infer, body); status != 503 || !strings.Contains(reply, want) {
			t.Errorf("%d %s", status, reply)
		}
	}
	entered.Add(maxRequests)
	for range maxRequests {
		done.Go(func() { expect("the queue is full") })
	}
	entered.Wait()
	expect("requests are under way")
	close(release)
	done.Wait()
}
