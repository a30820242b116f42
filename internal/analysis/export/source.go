package export

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

const noResults = "left out, as it has no results yet"

// source is what is exported: one run, or the runs of a sweep.
type source struct {
	isSweep bool
	keys    []string // that the sweep varies
	runs    []*run   // one that equal cells share is listed for each
}

// run is a run folder that is being exported.
type run struct {
	*exporter
	dir   string
	ids   []int
	sites runlog.Members // empty without a roster

	// These are set in a sweep.
	name string // its folder within the sweep's
	cell plan.Cell
	seed int64
}

// open finds the runs of the folder that the user has named.
func (e *exporter) open() (source, error) {
	r, notARun := e.openRun(e.Run)
	if !errors.Is(notARun, fs.ErrNotExist) {
		return source{runs: []*run{r}}, notARun
	}
	// The folder of a setting lies some levels below the plan.
	dir, err := filepath.Abs(e.Run)
	if err != nil {
		return source{}, err
	}
	for root, below := dir, ""; ; root = filepath.Dir(root) {
		p, err := plan.Read(root)
		switch {
		case err == nil:
			return e.openSweep(p, below)
		case !errors.Is(err, fs.ErrNotExist):
			return source{}, err
		case root == filepath.Dir(root):
			return source{}, fmt.Errorf("%w; nor is it a sweep's, which has a %s", notARun, plan.File)
		}
		below = filepath.Base(root) + "/" + below
	}
}

func (e *exporter) openRun(dir string) (*run, error) {
	ids, err := runlog.NodeIDs(dir)
	if err != nil {
		return nil, err
	}
	sites, err := (&runlog.Folder{Dir: dir}).Roster()
	return &run{exporter: e, dir: dir, ids: ids, sites: sites}, err
}

// openSweep lists the runs that have started, of those whose folders' names start with prefix.
func (e *exporter) openSweep(p *plan.Plan, prefix string) (source, error) {
	s := source{isSweep: true, keys: p.Keys}
	for _, cell := range p.Cells {
		for _, name := range cell.Runs {
			rest, isBelow := strings.CutPrefix(name, prefix)
			if !isBelow {
				continue
			}
			r, err := e.openRun(filepath.Join(e.Run, filepath.FromSlash(rest)))
			var c *configs.Config
			if err == nil {
				c, err = r.config()
			}
			if errors.Is(err, fs.ErrNotExist) {
				e.note(name, noResults)
				continue
			}
			if err != nil {
				return source{}, err
			}
			r.name = name
			r.cell = cell
			r.seed = c.Seed
			s.runs = append(s.runs, r)
		}
	}
	if len(s.runs) == 0 {
		return source{}, fmt.Errorf("%s holds none of the sweep's runs, or none has started yet", e.Run)
	}
	return s, nil
}

// own returns the top-level files of the first site that has any here, since each site has a folder of its own.
func (r *run) own() *runlog.Folder {
	top := &runlog.Folder{Dir: r.dir}
	for machine := range r.sites {
		if top.Of(machine).Has(runlog.ConfigFile) {
			return top.Of(machine)
		}
	}
	return top
}

func (r *run) config() (*configs.Config, error) {
	return configs.Load(r.own().Path(runlog.ConfigFile))
}

// folders names the run's node folders, the numbered ones first.
func (r *run) folders() []string {
	var names []string
	for _, id := range r.ids {
		names = append(names, strconv.Itoa(id))
	}
	return append(names, runlog.Coordinator, runlog.Client)
}

// eachRecord calls visit with each line of a node's log, unless the export has been stopped.
func eachRecord[T any](r *run, node any, log string, visit func(T)) error {
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	return runlog.EachLine(filepath.Join(runlog.NodeDir(r.dir, node), log), visit)
}
