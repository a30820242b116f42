package experiment

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/node/codedserve"
)

// Options promises that Notice is called one at a time. Only the run's Notify holds the lock for that.
func TestTheServerSpeaksThroughTheRun(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	until, stop := context.WithCancel(t.Context())
	stop()
	s := &server{until: until, listener: listener, path: filepath.Join("models", "m.safetensors")}

	var said string
	n := &node.Node{Machine: &node.Machine{Notify: func(_, message string) { said = message }}}
	gateway := codedserve.NewGateway(n, &codedserve.Options{Task: &node.Task{}}, s.serve).(*codedserve.Gateway)
	if err := s.serve(t.Context(), gateway); err != nil || !strings.Contains(said, "/v2/models/m,") {
		t.Errorf("error %v, and the run was told %q", err, said)
	}
}
