package codedserve

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/node/codedserve/internal/inference"
)

// stem returns the path of the served model without its extension.
func stem(c *configs.Config) string {
	return strings.TrimSuffix(c.Model.Init, filepath.Ext(c.Model.Init))
}

// httpServer returns the function with which a gateway answers HTTP requests.
func httpServer(c *configs.Config, s *mode.Server) func(context.Context, *gateway) error {
	return func(running context.Context, g *gateway) error {
		name := filepath.Base(stem(c))
		// Notify takes its turn with the nodes' own news.
		g.Notify("", fmt.Sprintf("serving at http://%s/v2/models/%s, with the scheme %s on %d workers",
			s.Listener.Addr(), name, g.scheme.Name, g.Workers()))
		model := inference.Model{Name: name, Schema: g.Model.Schema(), Infer: g.Infer}
		return inference.Serve(running, s.Until, s.Listener, model)
	}
}

// keepParity saves a parity model beside the served one, unless a file is there, and says what it did.
func (o *options) keepParity(c *configs.Config) string {
	path := fmt.Sprintf("%s.parity-%d.safetensors", stem(c), o.K)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Sprintf("%s exists, and was left as it is; "+
			"to use it and skip the training, add --set serve.parity_model=%[1]s", path)
	}
	if err := o.Model.Save(path, o.Parity); err != nil {
		return fmt.Sprint("the parity model could not be saved: ", err)
	}
	return "saved the parity model; next time add --set serve.parity_model=" + path
}
