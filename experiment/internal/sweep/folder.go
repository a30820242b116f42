package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/configdiff"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// checkFolder refuses a single run's folder, and a plan that this version cannot read.
func checkFolder(dir string) error {
	if exists(filepath.Join(dir, runlog.SettingsFile)) {
		return fmt.Errorf("%s is the folder of a run, not of a sweep; choose another --out", dir)
	}
	if _, err := plan.Read(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// settleRules gives the jobs that leave data.rules open those of the runs that the folder has, so that
// all of a sweep's runs are scored on test sets that were drawn alike.
func (s *Sweep) settleRules() {
	rules := s.storedRules()
	for _, j := range s.jobs {
		j.config.Data.Rules = cmp.Or(j.config.Data.Rules, &rules)
	}
}

func (s *Sweep) storedRules() int {
	cells := s.plan.Cells
	if earlier, err := plan.Read(s.options.Out); err == nil { // its grid may have been another
		cells = slices.Concat(cells, earlier.Cells)
	}
	for _, cell := range cells {
		for _, run := range cell.Runs {
			folder := runlog.Folder{Dir: filepath.Join(s.options.Out, filepath.FromSlash(run))}
			if rules, found := configdiff.StoredRules(&folder); found {
				return rules
			}
		}
	}
	return configdiff.LatestRules
}

// askedFile holds the config that a run was given. Unlike the run's own config.toml, it shows
// which keys were left to be chosen, so that a key that is no longer set counts as a change.
func (s *Sweep) askedFile(j *job) string { return s.dir(j) + ".toml" }

// inspect finds out whether a job is finished, and returns its config in full.
func (s *Sweep) inspect(j *job) (text string, err error) {
	resolved, err := j.config.Resolved()
	if err != nil {
		return "", err
	}
	if len(resolved.Cluster.Machines) > 1 {
		return "", errors.New("a sweep runs on one machine; leave cluster.machines empty")
	}
	if len(resolved.Cluster.Sites) > 0 {
		return "", errors.New("a sweep runs on one machine; leave cluster.sites empty")
	}
	summary, err := runlog.ReadSummary(s.dir(j))
	if errors.Is(err, fs.ErrNotExist) {
		return resolved.TOML(), nil
	}
	if err != nil {
		return "", err
	}
	j.finished = summary.Status == runlog.Complete || summary.Status == runlog.Degraded
	if j.finished {
		err = s.compare(j, resolved)
	}
	return resolved.TOML(), err
}

// compare refuses a finished run that had another config.
func (s *Sweep) compare(j *job, config *configs.Config) error {
	now := configdiff.Values(config, configdiff.Sweep)
	earlier, err := settingsIn(filepath.Join(s.dir(j), runlog.ConfigFile))
	if err != nil {
		return err
	}
	// The run's own config also holds what was chosen for it, such as graph.degree or coded.lrs.
	// A key that is left open now, and was left open then, is no change.
	asked, _ := settingsIn(s.askedFile(j)) // without the record, an unset key fits any choice
	for key := range earlier {
		open := now[key] == "" || now[key] == "[]"
		if open && asked[key] == now[key] {
			delete(earlier, key)
			delete(now, key)
		}
	}
	if changed := configdiff.Describe(now, earlier, "there"); changed != "" {
		return fmt.Errorf("%s holds a finished run with another config: %s; choose another --out, or remove that run",
			s.dir(j), changed)
	}
	return nil
}

// settingsIn returns the values in a config file that a sweep's runs are compared by.
func settingsIn(path string) (map[string]string, error) {
	config, err := configs.Load(path)
	if err != nil {
		return nil, err
	}
	resolved, err := config.Resolved() // the file may be older than a key
	if err != nil {
		return nil, err
	}
	return configdiff.Values(resolved, configdiff.Sweep), nil
}

// brokenName returns a free name for the folder of a run that is given up.
func brokenName(dir string) string {
	for n := 1; ; n++ {
		if name := fmt.Sprint(dir, ".broken-", n); !exists(name) {
			return name
		}
	}
}

// prepare records what a job asks for, and moves aside an earlier attempt that cannot be resumed.
func (s *Sweep) prepare(j *job) error {
	dir := s.dir(j)
	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return textfile.Blame(dir, err)
	}
	if !s.resumable[j.cell] && exists(dir) {
		aside := brokenName(dir)
		if err := atomicfile.Rename(dir, aside); err != nil {
			return textfile.Blame(dir, err)
		}
		s.notice("a %s run cannot be resumed, so it starts over; the broken one is now %s", j.config.Mode, aside)
	}
	resolved, err := j.config.Resolved()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(s.askedFile(j), []byte(resolved.TOML()))
}
