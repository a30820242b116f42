package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/net/roster"
)

// attachedProtocol is the version of what this file and python/starling/_engine.py say to each other.
// It is private to the two, which are shipped together.
const attachedProtocol = 1

// attachment ties `starling run` to the Python process that started it. It is the value of the flag --attached.
//
// Stdout then carries only JSON lines, each of the type "progress", "notice" or, last, "end".
// Nothing is ever sent on stdin: the parent holds it open, so that its end says that the parent has died.
type attachment struct {
	stdout io.Writer

	// A stop need not wait for the command, which may therefore still be running when end is called.
	mu     sync.Mutex
	active bool
	ended  bool
	folder string
}

// Set takes the protocol's version. The parent gives this flag first, so errors in the others already reach it as JSON.
func (a *attachment) Set(version string) error {
	if version != strconv.Itoa(attachedProtocol) {
		return fmt.Errorf("the Python package and this binary do not match: they speak the protocols %s and %d; "+
			"install both from one version", version, attachedProtocol)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.active = true
	return nil
}

func (*attachment) String() string { return "" }
func (*attachment) Type() string   { return "version" }

func (a *attachment) isActive() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.active
}

// watchParent stops the run when the parent dies.
func (*attachment) watchParent(config *configs.Config, stop *stopper) {
	parentIsNode := config.Python.Learner == fromconfig.Peer
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		if parentIsNode {
			// The model died with the script, so nothing can be saved. An orderly stop would also stop the
			// other machines, which should go on as after any crash.
			os.Exit(exitFailed)
		}
		stop.cancel(fmt.Errorf("%w by the end of the Python process", experiment.ErrInterrupted))
	}()
}

// run runs for the parent, which shows the progress and reads the results from the folder.
func (a *attachment) run(ctx context.Context, config *configs.Config, o experiment.Options) error {
	if site := relayingSite(config); site != "" {
		return fmt.Errorf("%w: site %s has nodes = 0 and only relays, so it has no learner and no results for Python; "+
			"start it with the command `starling run CONFIG`, which needs no PyTorch", experiment.ErrRefused, site)
	}
	o.Progress = a.progress
	o.Notice = a.notice
	summary, err := experiment.Run(ctx, config, o)
	if summary != nil {
		a.setFolder(o.Out)
		for _, warning := range warningsOf(summary, config) {
			a.notice(warning)
		}
	}
	if canGoOn(summary) && config.Python.Learner == fromconfig.Peer {
		return fmt.Errorf("%w; to go on, run the script again with out=%q", err, o.Out)
	}
	if canGoOn(summary) {
		return fmt.Errorf("%w; to go on, run it again with resume=True and out=%q", err, o.Out)
	}
	return err
}

// relayingSite returns the name of this site if it only relays, and else "". A bad roster is left for the run to refuse.
func relayingSite(config *configs.Config) string {
	if len(config.Cluster.Sites) == 0 {
		return ""
	}
	key, err := roster.ReadKey(config.Cluster.KeyFile)
	if err != nil {
		return ""
	}
	shares := fromconfig.Shares(config)
	for machine, site := range config.Cluster.Sites {
		coordinates := machine == 0 && config.Mode != "gossip"
		if strings.TrimSpace(site.ID) == key.ID.String() && shares[machine] == 0 && !coordinates {
			return site.Name
		}
	}
	return ""
}

func (a *attachment) progress(p experiment.Progress) {
	metrics := map[string]float64{}
	for name, value := range p.Metrics() {
		if !math.IsNaN(value) && !math.IsInf(value, 0) { // JSON has no such numbers
			metrics[name] = value
		}
	}
	message := map[string]any{
		"type": "progress", "round": p.Round, "rounds": p.Rounds, "unit": p.Unit,
		"bytes_sent": p.BytesSent, "metrics": metrics,
	}
	// An older package refuses fields that it does not know, so only a run with the newer keys has these.
	if p.Duration > 0 || p.Simulated || p.MostRounds > p.Round {
		done, total := shareDone(p)
		message["position"] = positionText(p)
		message["share"] = float64(done) / float64(total)
	}
	a.send(message)
}

func (a *attachment) notice(message string) {
	a.send(map[string]any{"type": "notice", "message": message})
}

func (a *attachment) send(line map[string]any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.ended {
		_ = printJSON(a.stdout, line) // the stream keeps its error
	}
}

// setFolder records that the run has started, and where.
func (a *attachment) setFolder(folder string) {
	if absolute, err := filepath.Abs(folder); err == nil {
		folder = absolute
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.folder = folder
}

// end writes the last line. Its folder is empty if the run never started, and its error if there was none.
func (a *attachment) end(err error) {
	text := ""
	if err != nil {
		text = err.Error()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ended = true
	_ = printJSON(a.stdout, map[string]any{"type": "end", "folder": a.folder, "error": text})
}
