package sweep

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/experiment/internal/configdiff"
	"github.com/starling-learn/starling/internal/mode/lrschedule"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/plan"
)

// stock is the runs that a sweep's folder has from earlier commands. It gives each job its folder.
//
// The parts of a job array come at any time, and must all choose alike. They do, because a run that one of
// them has begun is found by its config, and the choice for any other rests on files that no part changes.
type stock struct {
	dir     string
	runs    []string            // their folders, with forward slashes
	asked   map[string]string   // the config that each was given
	byAsked map[string][]string // the reverse
	planned map[string]string   // the folder that the earlier plan had for a cell and seed, by plannedKey
	taken   map[string]bool     // by a job
}

// readStock takes what it cannot read for absent. The job that needs it meets the error again.
func readStock(dir string) *stock {
	f := &stock{
		dir: dir, asked: map[string]string{}, byAsked: map[string][]string{},
		planned: map[string]string{}, taken: map[string]bool{},
	}
	if dir == "" {
		return f
	}
	// A run lies below its setting's folder and its cell's, either of which it may lack.
	for _, pattern := range []string{"seed-*", "*=*/seed-*", "setting=*/*=*/seed-*"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the pattern is sound
		for _, name := range names {
			f.add(name)
		}
	}
	earlier, err := plan.Read(dir)
	if err != nil {
		return f
	}
	for _, c := range earlier.Cells {
		var assignments []string
		for i, value := range c.Values {
			if value != "" {
				assignments = append(assignments, earlier.Keys[i]+"="+value)
			}
		}
		for _, run := range c.Runs {
			f.planned[plannedKey(c.Setting, assignments, path.Base(run))] = run
		}
	}
	return f
}

func (f *stock) add(name string) {
	run, isAsked := strings.CutSuffix(name, askedSuffix)
	if !isAsked {
		f.runs = append(f.runs, run)
		return
	}
	// Written anew, it has the keys that have been added since, and so equals the text of the same run today.
	if config, err := loadResolved(f.path(name)); err == nil {
		text := config.TOML()
		f.asked[run] = text
		f.byAsked[text] = append(f.byAsked[text], run)
	}
}

func plannedKey(setting string, assignments []string, seed string) string {
	return path.Join(settingFolder(setting), folderName(assignments), seed)
}

func (f *stock) path(run string) string { return filepath.Join(f.dir, filepath.FromSlash(run)) }

func (f *stock) has(run string) bool { return f.dir != "" && exists(f.path(run)) }

// storedRules returns the data.rules of the runs that the folder has. The cells that leave the key open get those,
// so that all of a sweep's runs are scored on test sets that were drawn alike.
func (f *stock) storedRules() int {
	for _, run := range f.runs {
		if rules, found := configdiff.StoredRules(&runlog.Folder{Dir: f.path(run)}); found {
			return rules
		}
	}
	return configdiff.LatestRules
}

// place gives each job a folder of its own. The surer ways of finding one go first, for all jobs.
func (f *stock) place(jobs []*job) {
	for _, find := range []func(*variant) string{f.sameAtHome, f.same, f.shorter, f.home} {
		for _, j := range jobs {
			for _, run := range j.equals {
				if j.folder == "" {
					f.offer(j, run, find(run))
				}
			}
		}
	}
	for _, j := range jobs {
		if j.folder != "" {
			continue
		}
		first := j.equals[0]
		folder := first.folder()
		if f.has(folder) && !f.taken[folder] { // its run cannot be lengthened
			folder = first.folder(first.length()...)
		}
		if f.taken[folder] {
			hash := sha256.Sum256([]byte(first.identity))
			folder = first.folder(fmt.Sprintf("config=%x", hash[:5]))
		}
		f.offer(j, first, folder)
	}
}

func (f *stock) offer(j *job, run *variant, folder string) {
	if folder == "" || f.taken[folder] {
		return
	}
	f.taken[folder] = true
	j.folder = folder
	j.variant = run
}

// sameAtHome finds the run under the name that it would get.
func (f *stock) sameAtHome(run *variant) string {
	if folder := run.folder(); f.asked[folder] == run.text && f.has(folder) {
		return folder
	}
	return ""
}

// same finds the run under any name.
func (f *stock) same(run *variant) string {
	folders := f.byAsked[run.text]
	if i := slices.IndexFunc(folders, f.has); i >= 0 {
		return folders[i]
	}
	if len(folders) > 0 { // another part is just beginning it, or the user has removed it
		return folders[0]
	}
	return ""
}

var lengthLines = regexp.MustCompile(`(?m)^(rounds = \d+|duration = ".*")\n`)

// shorter finds the run that the cell had before, if that is shorter and can go on.
func (f *stock) shorter(run *variant) string {
	folder := f.planned[plannedKey(run.cell.Setting, run.cell.assignments(), run.seedName())]
	alike := lengthLines.ReplaceAllString(f.asked[folder], "") == lengthLines.ReplaceAllString(run.text, "")
	namesLength := strings.Contains(folder, "rounds=") || strings.Contains(folder, "duration=")
	if !alike || namesLength { // such a name would no longer be true
		return ""
	}
	if isShorter, canGoOn := f.lengthening(folder, run.config); !isShorter || !canGoOn {
		return ""
	}
	return folder
}

// home finds whatever has the run's name, to be compared with it later. A run that cannot be lengthened is left alone.
func (f *stock) home(run *variant) string {
	folder := run.folder()
	if !f.has(folder) {
		return ""
	}
	if isShorter, canGoOn := f.lengthening(folder, run.config); isShorter && !canGoOn {
		return ""
	}
	return folder
}

// lengthening reports whether a stored run was begun for fewer rounds or less time than a config has,
// and whether going on with it would give what that config gives from the start.
func (f *stock) lengthening(run string, config *configs.Config) (isShorter, canGoOn bool) {
	folder := &runlog.Folder{Dir: f.path(run)}
	summary := folder.Summary()
	hasState := summary == nil || summary.Status == runlog.Failed || hasCheckpoint(folder.Dir)
	settings, err := folder.Settings() // last, so that it shows a lengthening by another part in the meantime
	if err != nil || settings == nil {
		return false, false
	}
	moreRounds := settings.Rounds < config.Rounds
	moreTime := outlasts(config.Duration, storedDuration(folder.Dir))
	ended := summary != nil && (summary.Status == runlog.Complete || summary.Status == runlog.Degraded)
	// A run needs no state if the limit that ended it stays.
	stays := ended && (summary.TimeUp && !moreTime || !summary.TimeUp && !moreRounds)
	startsOver := moreRounds && dependsOnRounds(config)
	return moreRounds || moreTime, (hasState || stays) && !startsOver
}

// dependsOnRounds reports whether the early rounds of a run depend on how many it has in all.
func dependsOnRounds(c *configs.Config) bool {
	// The built-in models begin to distil after a quarter of the run.
	distils := c.Mode == "scalefl" && c.Federated.Distill > 0 && c.Python.Learner == ""
	// Without the barrier, the slow nodes have gone on alone after the fast ones had done their rounds.
	return distils || lrschedule.Fixed(c) || unaligned(c)
}
