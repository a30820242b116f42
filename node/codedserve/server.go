package codedserve

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/node/codedserve/internal/inference"
)

// asksForScheme reports whether a server's config chooses a scheme. A program may have assigned a field, which
// leaves no record, so a value other than the default counts too.
func asksForScheme(c *configs.Config) bool {
	given := c.Serve
	usual := configs.Default().Serve
	return slices.ContainsFunc([]string{"serve.scheme", "serve.k", "serve.stragglers", "serve.errors"}, c.IsSet) ||
		given.Scheme != usual.Scheme || given.K != usual.K ||
		given.Stragglers != usual.Stragglers || given.Errors != usual.Errors
}

// uncoded returns the scheme of a server that was asked for none. It has as many
// workers as the default scheme, so the keys that count them mean the same under both.
func uncoded(c *configs.Config) scheme {
	s := scheme{Name: none, K: schemeOf(c).Workers()}
	if c.Nodes != nil {
		s.K = *c.Nodes
	}
	return s
}

// idleKeyNotes names the keys that are set in vain for a server, though a measurement would use them.
func idleKeyNotes(c *configs.Config, s scheme) []string {
	var idle []string
	for _, setting := range c.Settings() {
		if c.IsSet(setting.Key) && !serverUses(c, s, setting.Key) {
			idle = append(idle, setting.Key)
		}
	}
	if idle == nil {
		return nil
	}
	return []string{fmt.Sprintf("this server, with the scheme %s, has no use for %s", s.Name, strings.Join(idle, ", "))}
}

func serverUses(c *configs.Config, s scheme, key string) bool {
	switch table, _, _ := strings.Cut(key, "."); {
	case table == "model": // the file says what it holds
		return key == "model.init"
	case table == "data" || key == "serve.train_steps":
		return trainsParity(c, s)
	case key == "serve.window" || key == "serve.grace":
		return s.estimates()
	}
	return key != "serve.queries" && key != "serve.rate"
}

func trainsParity(c *configs.Config, s scheme) bool {
	return s.Name == parity && c.Serve.ParityModel == ""
}

// describeAnswers says whether a server gives the model's own answers or estimates.
func (o *options) describeAnswers() string {
	switch {
	case len(o.Corrupt) > 0:
		return fmt.Sprintf("answers may be wrong: faults.corrupt makes %d of the workers add noise", len(o.Corrupt))
	case o.Name == berrut:
		return fmt.Sprintf(`answers are estimates wherever %d rows come together, even from different callers; `+
			`"reconstructed" marks them`, o.K)
	case o.Name == parity:
		return `answers are the model's own, or estimates where a worker is late; "reconstructed" marks those`
	}
	return "every answer is the model's own"
}

// stem returns the path of the served model without its extension.
func stem(c *configs.Config) string {
	return strings.TrimSuffix(c.Model.Init, filepath.Ext(c.Model.Init))
}

// httpServer returns the function with which a gateway answers HTTP requests.
func httpServer(c *configs.Config, s *mode.Server) func(context.Context, *gateway) error {
	return func(running context.Context, g *gateway) error {
		name := filepath.Base(stem(c))
		// Notify takes its turn with the nodes' own news.
		g.Notify("", g.describeAnswers())
		g.Notify("", fmt.Sprintf("serving at http://%s/v2/models/%s, with the scheme %s on %d workers",
			s.Listener.Addr(), name, g.scheme.Name, g.Workers()))
		var first sync.Once // or a busy client would flood the terminal
		warn := func(note string) {
			first.Do(func() { g.Notify("", "warning: in a request, "+note+" (later ones are told only in their replies)") })
		}
		model := inference.Model{Name: name, Schema: g.Model.Schema(), Infer: g.Infer, Warn: warn}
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
