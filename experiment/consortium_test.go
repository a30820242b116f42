package experiment_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment"
	"github.com/starling-learn/starling/internal/net/porttest"
	keys "github.com/starling-learn/starling/internal/net/roster"
	"github.com/starling-learn/starling/internal/runlog"
)

// consortium runs the sites of a roster on loopback. A site's key and folder go by its name.
type consortium struct {
	*testing.T
	dir    string
	port   int
	shared bool   // all sites have one folder
	common string // the assignments of every run
	sites  []configs.Site
}

// newConsortium has a table of which every site reads the same copy.
func newConsortium(t *testing.T, shared bool, assignments string) *consortium {
	c := &consortium{T: t, dir: t.TempDir(), port: porttest.Reserve(t, 4), shared: shared}
	table := filepath.Join(c.dir, "table.csv")
	write(t, table, tableText(120))
	c.common = "data.ignore=site,ward data.path=" + table + " " + strings.ReplaceAll(assignments, "DIR", c.dir) + " "
	return c
}

// list sets the roster from entries such as "north:2@1": a name, a number of nodes, and perhaps which port it has.
func (c *consortium) list(entries string) *consortium {
	c.sites = nil
	for entry := range strings.FieldsSeq(entries) {
		entry, port, listens := strings.Cut(entry, "@")
		name, nodes, _ := strings.Cut(entry, ":")
		site := configs.Site{Name: name, ID: c.idOf(name), Nodes: new(c.number(nodes))}
		if listens {
			site.Address = fmt.Sprint("127.0.0.1:", c.port+c.number(port))
		}
		c.sites = append(c.sites, site)
	}
	return c
}

func (c *consortium) number(text string) int {
	n, err := strconv.Atoi(text)
	check(c.T, err)
	return n
}

func (c *consortium) keyFile(site string) string { return filepath.Join(c.dir, site+".key") }

func (c *consortium) idOf(site string) string {
	_ = keys.CreateKey(c.keyFile(site)) // unless it has one
	key, err := keys.ReadKey(c.keyFile(site))
	check(c.T, err)
	return key.ID.String()
}

func (c *consortium) folder(site string) string {
	if c.shared {
		return filepath.Join(c.dir, "run")
	}
	return filepath.Join(c.dir, "run-"+site)
}

// siteRun is one site's call of Run. Its fields may be read once wait has returned.
type siteRun struct {
	interrupt context.CancelFunc
	wait      func()
	summary   *experiment.Summary
	err       error
	notices   []string
}

func (r *siteRun) said(part string) bool {
	return strings.Contains(strings.Join(r.notices, "\n"), part)
}

// start runs a site under the roster as it is now. It always resumes, as a launcher does.
func (c *consortium) start(site, assignments string, o experiment.Options) *siteRun {
	config := configOf(c.T, c.common+assignments+" network.transport=libp2p")
	config.Nodes = nil
	config.Cluster.Sites = slices.Clone(c.sites)
	config.Cluster.KeyFile = c.keyFile(site)
	ctx, interrupt := context.WithCancel(c.Context())
	var running sync.WaitGroup
	r := &siteRun{interrupt: interrupt, wait: running.Wait}
	o.Out = c.folder(site)
	o.Resume = true
	o.Notice = func(message string) { r.notices = append(r.notices, message) }
	running.Go(func() { r.summary, r.err = experiment.Run(ctx, config, o) })
	c.Cleanup(r.wait)
	return r
}

// run runs all sites to their end.
func (c *consortium) run(assignments string) map[string]*siteRun {
	runs := map[string]*siteRun{}
	for _, site := range c.sites {
		runs[site.Name] = c.start(site.Name, assignments, experiment.Options{})
	}
	for _, r := range runs {
		r.wait()
	}
	return runs
}

// complete is run, and returns the first site's part in it too. No site may fail.
func (c *consortium) complete(assignments string) (first *siteRun, all map[string]*siteRun) {
	c.Helper()
	all = c.run(assignments + " cluster.start_timeout=1m")
	var err error
	for _, r := range all {
		err = errors.Join(err, r.err)
	}
	check(c.T, err)
	return all[c.sites[0].Name], all
}

// expectUnbroken fails unless a summary has the models of a run in one process.
func (c *consortium) expectUnbroken(s *experiment.Summary, assignments string) {
	c.Helper()
	want := summaryIn(c.T, complete(c.T, configOf(c.T, c.common+assignments)))
	same := func(a, b runlog.NodeSummary) bool { return a.ModelSHA256 == b.ModelSHA256 }
	if s.Status != runlog.Complete || !slices.EqualFunc(s.Nodes, want.Nodes, same) {
		c.Errorf("the run is %s, with other models than an unbroken one", s.Status)
	}
}
