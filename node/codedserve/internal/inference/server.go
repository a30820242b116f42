// Package inference speaks the Open Inference Protocol (KServe v2) over HTTP, for one model,
// with Triton's extension for binary tensors.
package inference

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/starling-learn/starling/datasets"
)

const (
	maxHeader = 16 << 10
	maxBody   = 16 << 20
	maxRows   = 1024
	// maxValues bounds a request's samples once they are decoded. A column of categories takes a value for each.
	maxValues = 1 << 24
	// MaxQueries is how many rows Model.Infer is given at once, by all requests together. The others wait their turn.
	MaxQueries = 4096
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
	// Warn, if set, is told of each request whose data may not be what the model expects.
	Warn func(note string)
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
	room := newCapacity()
	route := func(method, path string, answer func(*http.Request) (any, error)) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			defer clientOf(r).release()
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			switch name, version := r.PathValue("name"), r.PathValue("version"); {
			case name != "" && name != m.Name:
				err := fmt.Errorf("there is no model %.80q; this server has %q", name, m.Name)
				respond(w, nil, problem{http.StatusNotFound, err})
			case version != "" && version != modelVersion:
				err := fmt.Errorf("there is no version %.20q; this server has version %s", version, modelVersion)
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
	constant("/v2", object{"name": "starling", "version": version(), "extensions": []string{"binary_tensor_data"}})
	constant("/v2/health/live", object{"live": true})
	constant("/v2/health/ready", object{"ready": true})
	for _, model := range []string{"/v2/models/{name}", "/v2/models/{name}/versions/{version}"} {
		constant(model, m.metadata())
		constant(model+"/ready", object{"name": m.Name, "ready": true})
		route(http.MethodPost, model+"/infer", func(r *http.Request) (any, error) { return m.infer(r, room) })
	}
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
	reply, ready := body.(encoded)
	if !ready {
		_ = json.NewEncoder(w).Encode(body)
		return
	}
	if reply.jsonLength > 0 {
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set(lengthHeader, strconv.Itoa(reply.jsonLength))
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(reply.body)))
	_, _ = w.Write(reply.body)
}
