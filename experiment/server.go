package experiment

import (
	"context"
	"errors"
	"net"
	"os"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
)

// Serve answers Open Inference Protocol requests on a listener, with the model in config's
// model.init. When ctx ends, it finishes the requests under way and returns nil. It closes the
// listener. Of the options, only Notice is used.
//
// The answers are the model's own, unless the config asks for a coded scheme by serve.scheme, k, stragglers or
// errors: in its file, through Set, or by a field that differs from its default. So "berrut" with
// nothing else changed needs config.Set("serve.scheme=berrut").
func Serve(ctx context.Context, config *configs.Config, listener net.Listener, o Options) error {
	defer listener.Close()
	config = config.Clone()
	config.Mode = serving.Name
	config.Cluster.Machines = nil
	config.Cluster.Sites = nil
	config.Python.Learner = ""
	if config.Model.Init == "" {
		return refused(errors.New("there is no model to serve: set model.init"))
	}
	p, err := awaitPlan(ctx, config, Options{Notice: o.Notice}, &mode.Server{Listener: listener, Until: ctx})
	if errors.Is(err, ErrInterrupted) {
		return nil
	} else if err != nil {
		return err
	}
	if p.Out, err = os.MkdirTemp("", "starling-serve-"); err != nil {
		return err
	}
	defer os.RemoveAll(p.Out)
	if _, err := p.run(ctx); !errors.Is(err, ErrInterrupted) {
		return err
	}
	return nil
}
