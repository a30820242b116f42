package experiment

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode/node"
	"github.com/starling-learn/starling/node/codedserve"
	"github.com/starling-learn/starling/node/codedserve/inference"
)

// Serve answers Open Inference Protocol requests on a listener, with the model in config's
// model.init and the scheme in its [serve]. When ctx ends, it finishes the requests under way and
// returns nil. It closes the listener. Of the options, only Notice is used.
func Serve(ctx context.Context, config *configs.Config, listener net.Listener, o Options) error {
	defer listener.Close()
	config = config.Clone()
	config.Mode = "coded-serve"
	config.Cluster.Machines = nil
	if config.Model.Init == "" {
		return refused(errors.New("there is no model to serve: set model.init"))
	}
	scratch, err := os.MkdirTemp("", "starling-serve-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	s := &server{until: ctx, listener: listener, path: config.Model.Init}
	p, err := newPlan(config, Options{Out: scratch, Notice: o.Notice}, s)
	if err != nil {
		return refused(err)
	}
	if _, err := p.run(ctx); !errors.Is(err, ErrInterrupted) {
		return err
	}
	return nil
}

// server is the HTTP side of Serve.
type server struct {
	until    context.Context
	listener net.Listener
	path     string
}

func (s *server) stem() string { return strings.TrimSuffix(s.path, filepath.Ext(s.path)) }

func (s *server) serve(running context.Context, gateway *codedserve.Gateway) error {
	name := filepath.Base(s.stem())
	// Notify, unlike Notice itself, takes its turn with the nodes' own news.
	gateway.Notify("", fmt.Sprintf("serving at http://%s/v2/models/%s, with the scheme %s on %d workers",
		s.listener.Addr(), name, gateway.Scheme.Name, gateway.Workers()))
	model := inference.Model{Name: name, Schema: gateway.Task.Schema, Infer: gateway.Infer}
	return inference.Serve(running, s.until, s.listener, model)
}

// keepParity saves a parity model beside the served one, unless a file is there, and says what it did.
func (s *server) keepParity(task *node.Task, o *codedserve.Options) string {
	path := fmt.Sprintf("%s.parity-%d.safetensors", s.stem(), o.K)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Sprintf("%s exists, and was left as it is; to use it and skip the training, add --set serve.parity_model=%[1]s", path)
	}
	if err := task.SaveModel(path, task.Arch, o.Parity); err != nil {
		return fmt.Sprint("the parity model could not be saved: ", err)
	}
	return "saved the parity model; next time add --set serve.parity_model=" + path
}
