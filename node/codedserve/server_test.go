package codedserve

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/node/internal/nodetest"
)

// A run's notices are given one at a time. Only the machine's Notify holds the lock for that.
func TestTheServerSpeaksThroughTheRun(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	until, stop := context.WithCancel(t.Context())
	stop()
	spec := nodetest.Spec{Name: "linear", Input: [3]int{2, 1, 1}, Classes: 2}
	c := spec.Config(1)
	o := &options{Model: spec.Model(t, c).(learning.Predictor)}
	c.Model.Init = filepath.Join("models", "m.safetensors")
	serve := httpServer(c, &mode.Server{Listener: listener, Until: until})

	var said string
	n := &role.Node{Machine: &role.Machine{Notify: func(_, message string) { said = message }}}
	if err := serve(t.Context(), newGateway(n, o, serve).(*gateway)); err != nil || !strings.Contains(said, "/v2/models/m,") {
		t.Errorf("error %v, and the run was told %q", err, said)
	}
}
