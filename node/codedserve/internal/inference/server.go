// Package inference speaks the Open Inference Protocol (KServe v2) over HTTP, for one model.
package inference

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/starling-learn/starling/datasets"
)

const (
	maxHeader = 16 << 10
	maxBody   = 16 << 20
	maxRows   = 1024
	// maxHeld bounds all the bodies and answers in memory. Decoding a body takes a few times its size.
	maxHeld = 128 << 20
	// maxRequests is how many requests may be worked on. One that is still arriving, or being answered, does not count.
	maxRequests    = 128
	maxConnections = 1024

	readTimeout    = time.Minute
	requestTimeout = 2 * time.Minute
	drainTimeout   = 25 * time.Second
)

// Answer is the reply to a query. Its logits are nil if no worker could answer.
type Answer struct {
	Logits        []float32
	Reconstructed bool
}

// ErrOverloaded reports that the queue has no room for a request.
var ErrOverloaded = errors.New("the queue is full")

// Model is what is served.
type Model struct {
	Name   string
	Schema datasets.Schema
	// Infer takes samples that are scaled and channels-last.
	Infer func(ctx context.Context, inputs [][]float32) ([]Answer, error)
}

// Serve answers requests until drain ends, and then finishes those under way. If running ends, it stops at once.
func Serve(running, drain context.Context, listener net.Listener, m Model) error {
	pool := newClients()
	s := &http.Server{
		Handler:           handler(m),
		BaseContext:       func(net.Listener) context.Context { return running },
		ConnContext:       pool.admit,
		ConnState:         pool.observe,
		MaxHeaderBytes:    maxHeader,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTimeout,
		WriteTimeout:      2 * requestTimeout,
		IdleTimeout:       2 * time.Minute,
	}
	defer s.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- s.Serve(listener) }()
	select {
	case err := <-stopped:
		return err
	case <-running.Done():
		return context.Cause(running)
	case <-drain.Done():
		limited, cancel := context.WithTimeout(running, drainTimeout)
		defer cancel()
		if s.Shutdown(limited) != nil {
			return fmt.Errorf("some requests were still under way after %v, and were cut off", drainTimeout)
		}
		return nil
	}
}

// problem is an error with its HTTP status.
type problem struct {
	status int
	error
}

// object is a JSON object.
type object = map[string]any

// handler returns the protocol's routes. A request's context must come from clients.admit.
func handler(m Model) http.Handler {
	mux := http.NewServeMux()
	slots := make(chan struct{}, maxRequests)
	route := func(method, path string, answer func(*http.Request) (any, error)) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			defer clientOf(r).release()
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			switch name := r.PathValue("name"); {
			case name != "" && name != m.Name:
				err := fmt.Errorf("there is no model %.80q; this server has %q", name, m.Name)
				respond(w, nil, problem{http.StatusNotFound, err})
			case r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet):
				w.Header().Set("Allow", method)
				respond(w, nil, problem{http.StatusMethodNotAllowed, fmt.Errorf("this route takes %s", method)})
			default:
				body, err := answer(r)
				respond(w, body, err)
			}
		})
	}
	constant := func(path string, body any) {
		route(http.MethodGet, path, func(*http.Request) (any, error) { return body, nil })
	}
	constant("/v2", object{"name": "starling", "version": version(), "extensions": []string{}})
	constant("/v2/health/live", object{"live": true})
	constant("/v2/health/ready", object{"ready": true})
	constant("/v2/models/{name}", m.metadata())
	constant("/v2/models/{name}/ready", object{"name": m.Name, "ready": true})
	route(http.MethodPost, "/v2/models/{name}/infer", func(r *http.Request) (any, error) { return m.infer(r, slots) })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		err := fmt.Errorf("there is no route %.80q; try /v2/models/%s", r.URL.Path, m.Name)
		respond(w, nil, problem{http.StatusNotFound, err})
	})
	return mux
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return ""
}

// encoded is a body that is JSON already.
type encoded []byte

// respond writes a body or an error. An error without a status is the request's fault.
func respond(w http.ResponseWriter, body any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		status := http.StatusBadRequest
		if p, ok := errors.AsType[problem](err); ok {
			status = p.status
		}
		if status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(status)
		body = object{"error": fmt.Sprintf("%.1000s", err)}
	}
	// An error in writing means that the client has gone.
	if text, ok := body.(encoded); ok {
		_, _ = w.Write(text)
	} else {
		_ = json.NewEncoder(w).Encode(body)
	}
}

func (m Model) metadata() object {
	shape := append([]int{-1}, m.Schema.Shape[:]...)
	if shape[2]*shape[3] == 1 {
		shape = shape[:2]
	}
	return object{
		"name": m.Name, "platform": "starling", "parameters": object{"classes": m.Schema.Classes},
		"inputs": []object{{"name": "input", "datatype": "FP32", "shape": shape}},
		"outputs": []object{
			{"name": "logits", "datatype": "FP32", "shape": []int{-1, len(m.Schema.Classes)}},
			{"name": "reconstructed", "datatype": "BOOL", "shape": []int{-1}},
		},
	}
}

// infer takes one of the slots only while the server works: after the body has come, and until the answer is ready.
func (m Model) infer(r *http.Request, slots chan struct{}) (encoded, error) {
	c := clientOf(r)
	body, err := readBody(r)
	if err != nil {
		c.release() // now, because the rest of the body may be waited for before the error is sent
		return nil, err
	}
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	default:
		return nil, problem{
			http.StatusServiceUnavailable,
			fmt.Errorf("%d requests are under way, which is the limit; try again", maxRequests),
		}
	}
	if !c.setWorking(true) {
		return nil, net.ErrClosed
	}
	defer c.setWorking(false)
	reply, err := m.answer(r.Context(), body)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(reply)
	if err != nil {
		return nil, problem{http.StatusInternalServerError, err}
	}
	// The answer takes the body's place until the client has read it. One that is larger than any body, as
	// from a model with thousands of classes, must still be able to fit.
	size := min(len(text), maxBody)
	return append(text, '\n'), c.hold(size, size)
}

func (m Model) answer(ctx context.Context, body []byte) (object, error) {
	id, inputs, err := parseRequest(body, m.Schema)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers, err := m.Infer(ctx, inputs)
	if err != nil {
		return nil, problem{http.StatusServiceUnavailable, fmt.Errorf("%w; try again", err)}
	}
	var logits []float32
	var reconstructed []bool
	for row, a := range answers {
		if a.Logits == nil {
			err := fmt.Errorf("row %d gives no finite logits; are its values scaled as in training?", row)
			return nil, problem{http.StatusUnprocessableEntity, err}
		}
		logits = append(logits, a.Logits...)
		reconstructed = append(reconstructed, a.Reconstructed)
	}
	reply := object{"model_name": m.Name, "outputs": []object{
		{"name": "logits", "datatype": "FP32", "shape": []int{len(answers), len(m.Schema.Classes)}, "data": logits},
		{"name": "reconstructed", "datatype": "BOOL", "shape": []int{len(answers)}, "data": reconstructed},
	}}
	if id != "" {
		reply["id"] = id
	}
	return reply, nil
}
