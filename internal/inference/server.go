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

	"golang.org/x/net/netutil"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/node/codedserve"
)

const (
	maxBody = 16 << 20
	maxRows = 1024
	// maxRequests is how many inferences may be under way, and so bounds the bodies in memory.
	maxRequests    = 128
	maxConnections = 4096
	requestTimeout = 2 * time.Minute
	drainTimeout   = 25 * time.Second
)

// Model is what is served.
type Model struct {
	Name   string
	Schema datasets.Schema
	// Infer takes samples that are scaled and channels-last.
	Infer func(ctx context.Context, inputs [][]float32) ([]codedserve.Answer, error)
}

// Serve answers requests until drain ends, and then finishes those under way. If running ends, it stops at once.
func Serve(running, drain context.Context, listener net.Listener, m Model) error {
	s := &http.Server{
		Handler: Handler(m), BaseContext: func(net.Listener) context.Context { return running },
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: 2 * requestTimeout, IdleTimeout: 2 * time.Minute,
	}
	defer s.Close()
	stopped := make(chan error, 1)
	go func() { stopped <- s.Serve(netutil.LimitListener(listener, maxConnections)) }()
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

type object = map[string]any

// Handler returns the protocol's routes.
func Handler(m Model) http.Handler {
	mux, slots := http.NewServeMux(), make(chan struct{}, maxRequests)
	route := func(method, path string, answer func(*http.Request) (any, error)) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			switch name := r.PathValue("name"); {
			case name != "" && name != m.Name:
				respond(w, nil, problem{http.StatusNotFound, fmt.Errorf("there is no model %.80q; this server has %q", name, m.Name)})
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
	route(http.MethodPost, "/v2/models/{name}/infer", func(r *http.Request) (any, error) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			return m.infer(r)
		default:
			return nil, problem{http.StatusServiceUnavailable, fmt.Errorf("%d requests are under way, which is the limit; try again", maxRequests)}
		}
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		respond(w, nil, problem{http.StatusNotFound, fmt.Errorf("there is no route %.80q; try /v2/models/%s", r.URL.Path, m.Name)})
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
		if body = (object{"error": err.Error()}); status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(status)
	}
	_ = json.NewEncoder(w).Encode(body) // the client has gone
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

func (m Model) infer(r *http.Request) (any, error) {
	id, inputs, err := readRequest(r.Body, m.Schema)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, problem{http.StatusRequestEntityTooLarge, fmt.Errorf("the body is over the limit of %d MiB", maxBody>>20)}
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	answers, err := m.Infer(ctx, inputs)
	if err != nil {
		return nil, problem{http.StatusServiceUnavailable, fmt.Errorf("%w; try again", err)}
	}
	var logits []float32
	var reconstructed []bool
	for row, a := range answers {
		if a.Logits == nil {
			return nil, problem{http.StatusUnprocessableEntity, fmt.Errorf("row %d gives no finite logits; are its values scaled as in training?", row)}
		}
		logits, reconstructed = append(logits, a.Logits...), append(reconstructed, a.Reconstructed)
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
