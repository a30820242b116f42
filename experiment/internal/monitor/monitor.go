// Package monitor serves a running machine's state over HTTP: as Prometheus metrics, and on a health route.
package monitor

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"
)

// The states of a machine.
const (
	Starting = "starting" // it loads its data, or waits for the others
	Running  = "running"
	Paused   = "paused" // it is in a minority
	Stopping = "stopping"
)

// Snapshot is a machine's state at one moment.
type Snapshot struct {
	State string
	// Round is how many of the Rounds every node of the run has done.
	Round, Rounds int
	// BytesSent is by this machine's nodes, under the names of their folders.
	BytesSent map[string]int64
	// Scores are the means of all nodes' latest metrics, by name.
	Scores map[string]float64
	Others []Other
	// Circuits and RelayedBytes are what this site passes on for others.
	Circuits, RelayedBytes int64
}

// Other is another machine, as this one sees it.
type Other struct {
	Name        string
	Up, Relayed bool
}

// Server answers until it is closed. A nil one does nothing.
type Server struct {
	web    *http.Server
	source atomic.Pointer[func() Snapshot]
}

// These are far above what a scraper and a probe need.
const (
	maxConnections = 64
	requestTimeout = 30 * time.Second
)

// Listen starts to serve on "host:port". It returns nil if the address is empty.
func Listen(address string) (*Server, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics %s: %w; give a free host:port, such as 127.0.0.1:9100", address, err)
	}
	s := new(Server)
	s.Follow(func() Snapshot { return Snapshot{State: Starting} })
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", s.health)
	routes.HandleFunc("GET /health", s.health)
	s.web = &http.Server{
		Handler: routes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: 16 << 10,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = s.web.Serve(netutil.LimitListener(listener, maxConnections)) }() // it ends with Close
	return s, nil
}

// Follow says where the state comes from. Several goroutines may call source at once.
func (s *Server) Follow(source func() Snapshot) {
	if s != nil {
		s.source.Store(&source)
	}
}

// Close frees the port.
func (s *Server) Close() {
	if s != nil {
		_ = s.web.Close() // nothing is owed to a scraper
	}
}

func (s *Server) snapshot() Snapshot { return (*s.source.Load())() }

// health is 200 in every state. A machine that waits for others would gain nothing from being restarted.
func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	now := s.snapshot()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, "{\"state\":%s,\"round\":%d,\"rounds\":%d}\n", strconv.Quote(now.State), now.Round, now.Rounds)
}

// collector makes the metrics from one snapshot at each scrape.
type collector struct{ server *Server }

// Describe lists nothing, which tells the registry that the set of metrics may change.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	now := c.server.snapshot()
	send := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		// A learner's metric may have a name that is no valid label. It is left out, and the rest are served.
		if m, err := prometheus.NewConstMetric(prometheus.NewDesc("starling_"+name, help, nil, labels), kind, value); err == nil {
			out <- m
		}
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	for _, state := range []string{Starting, Running, Paused, Stopping} {
		send(gauge, "state", "1 for the state that this machine is in.", oneIf(state == now.State),
			prometheus.Labels{"state": state})
	}
	send(gauge, "round", "The rounds that every node has done.", float64(now.Round), nil)
	send(gauge, "rounds", "The rounds that the run has.", float64(now.Rounds), nil)
	for node, bytes := range now.BytesSent {
		send(counter, "sent_bytes_total", "The bytes that a node of this machine has sent.", float64(bytes),
			prometheus.Labels{"node": node})
	}
	for name, value := range now.Scores {
		send(gauge, "score", "The mean of all nodes' latest values of a metric.", value, prometheus.Labels{"name": name})
	}
	for _, other := range now.Others {
		site := prometheus.Labels{"site": other.Name}
		send(gauge, "site_up", "1 if another site answers.", oneIf(other.Up), site)
		send(gauge, "site_relayed", "1 if another site is reached through a relay.", oneIf(other.Relayed), site)
	}
	send(gauge, "relay_circuits", "The circuits that pass through this site.", float64(now.Circuits), nil)
	send(counter, "relay_bytes_total", "The bytes that this site has passed on for others.", float64(now.RelayedBytes), nil)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
