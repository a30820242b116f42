package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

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

const askedSuffix = ".toml"

// askedFile holds the config that a run was given. Unlike the run's own config.toml, it shows
// which keys were left to be chosen, so that a key that is no longer set counts as a change.
func (s *Sweep) askedFile(j *job) string { return s.dir(j) + askedSuffix }

// outcome is what a run's folder says of it.
type outcome int

const (
	pending  outcome = iota // it has not begun, or has not ended
	failed                  // for another cause than divergence, so it is worth trying again
	finished                // complete or degraded
	diverged
	short // it finished with fewer rounds or less time than is now asked for
)

// settled reports whether there is nothing more to do for the run.
func (o outcome) settled() bool { return o == finished || o == diverged }

// readOutcome reads a job's summary, and takes it to be of the job's config.
func (s *Sweep) readOutcome(j *job) (err error) {
	j.summary, err = runlog.ReadSummary(s.dir(j))
	j.outcome = pending
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case j.summary.Status == runlog.Complete || j.summary.Status == runlog.Degraded:
		j.outcome = finished
	case j.summary.Diverged():
		j.outcome = diverged
	case j.summary.Status == runlog.Failed:
		j.outcome = failed
	}
	return nil
}

// inspect is readOutcome for a run that may have had another config.
func (s *Sweep) inspect(j *job) error {
	if err := s.readOutcome(j); err != nil || !j.outcome.settled() {
		return err
	}
	lengthened, err := s.compare(j)
	if lengthened && j.outcome == finished { // one that diverged would do so in the same round again
		j.outcome = short
	}
	return err
}

// compare refuses a run that ended with another config, unless that only had fewer rounds or a shorter duration.
// It was lengthened if the limit that ended it has been raised.
func (s *Sweep) compare(j *job) (lengthened bool, err error) {
	now, earlier, err := s.bothConfigs(j, configdiff.Sweep)
	if err != nil {
		return false, err
	}
	if rounds, err := strconv.Atoi(earlier["rounds"]); err == nil && rounds < j.config.Rounds {
		lengthened = !j.summary.TimeUp
		earlier["rounds"] = now["rounds"]
	}
	if outlasts(j.config.Duration, storedDuration(s.dir(j))) {
		lengthened = lengthened || endedTooSoon(j.summary, j.resolved)
		delete(now, "duration")
		delete(earlier, "duration")
	}
	return lengthened, s.refuseChange(j, "a finished run", configdiff.Describe(now, earlier, "there"))
}

// compareUnfinished refuses a run that has begun with a config from which the job's cannot be resumed.
// The resume would find that out too, but perhaps hours later.
func (s *Sweep) compareUnfinished(j *job) error {
	begun, _ := (&runlog.Folder{Dir: s.dir(j)}).Settings() // the resume names a file that is damaged
	now, earlier, err := s.bothConfigs(j, configdiff.Resume)
	if begun == nil || err != nil {
		return nil
	}
	if begun.Rounds > j.config.Rounds {
		now["rounds"] = strconv.Itoa(j.config.Rounds)
		earlier["rounds"] = strconv.Itoa(begun.Rounds)
	}
	if stored := storedDuration(s.dir(j)); outlasts(stored, j.config.Duration) {
		now["duration"] = strconv.Quote(j.config.Duration.String())
		earlier["duration"] = strconv.Quote(stored.String())
	}
	return s.refuseChange(j, "an unfinished run", configdiff.Describe(now, earlier, "there"))
}

// refuseChange returns the error for the differences of a stored run, or nil if there are none.
func (s *Sweep) refuseChange(j *job, what, differences string) error {
	if differences == "" {
		return nil
	}
	advice := "choose another --out, or remove that run"
	if j.cell.Setting != "" {
		advice = "give the setting another name, " + advice
	}
	return fmt.Errorf("%s holds %s with another config: %s; %s", s.dir(j), what, differences, advice)
}

// bothConfigs returns the values that must agree on an occasion: the job's, and those of the run in its folder.
func (s *Sweep) bothConfigs(j *job, on configdiff.Occasion) (now, earlier map[string]string, err error) {
	stored, err := loadResolved(filepath.Join(s.dir(j), runlog.ConfigFile))
	if err != nil {
		return nil, nil, err
	}
	now = configdiff.Values(j.resolved, on)
	earlier = configdiff.Values(stored, on)

	// The run's own config also holds what was chosen for it, such as graph.degree or coded.lrs.
	// A key that is left open now, and was left open then, is no change.
	var asked map[string]string // without the record, an unset key fits any choice
	if config, err := loadResolved(s.askedFile(j)); err == nil {
		asked = configdiff.Values(config, on)
	}
	for key := range earlier {
		open := now[key] == "" || now[key] == "[]"
		if open && asked[key] == now[key] {
			delete(earlier, key)
			delete(now, key)
		}
	}
	return now, earlier, nil
}

// loadResolved reads a stored config, and fills in the keys that are newer than the file.
func loadResolved(path string) (*configs.Config, error) {
	config, err := configs.Load(path)
	if err != nil {
		return nil, err
	}
	return config.Resolved()
}

// reopenShort sets aside the summaries of the runs that are to be lengthened, as their resumes would. Done for all
// at the start, it keeps a table that is made before the end from mixing runs of two lengths.
func (s *Sweep) reopenShort() error {
	for _, j := range s.jobs {
		if j.outcome != short {
			continue
		}
		err := s.inspect(j) // another part may have lengthened it since
		if err == nil && j.outcome == short {
			err = (&runlog.Folder{Dir: s.dir(j)}).SetAside(runlog.SummaryFile)
		}
		if err != nil {
			return err
		}
	}
	return nil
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
		s.options.notice("a %s run cannot be resumed, so it starts over; the broken one is now %s", j.config.Mode, aside)
	}
	return atomicfile.WriteBytes(s.askedFile(j), []byte(j.text))
}
