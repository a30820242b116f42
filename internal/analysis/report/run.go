package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/runlog/modelfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// run is what a run folder says about itself, short of its logs.
type run struct {
	dir, name string
	settings  map[string]string // of config.toml, by dotted key
	summary   *runlog.Summary   // nil while the run is under way
	partial   bool              // the summary is not machine 0's
	ids       []int             // the nodes that have a folder here
	sites     runlog.Members    // empty without a roster
	notes     []string
	read      *curves // once they have been
}

var errNoRun = errors.New("is not the folder of a run or a sweep")

// openRun reads a run's config and summary. The folder may lack either, or hold only some machines' files.
func openRun(dir string) (*run, error) {
	r := &run{dir: dir, name: filepath.Base(absolute(dir)), settings: map[string]string{}}
	if strings.HasPrefix(r.name, "seed-") { // in a sweep, the folder above names the setting
		r.name = filepath.Base(filepath.Dir(absolute(dir))) + "/" + r.name
	}
	configs := r.copiesOf(runlog.ConfigFile)
	ids, err := runlog.NodeIDs(dir)
	if err != nil && len(configs) == 0 {
		return nil, fmt.Errorf("%s %w: it has no %s and no nodes", dir, errNoRun, runlog.ConfigFile)
	}
	r.ids = ids
	if r.sites, err = (&runlog.Folder{Dir: dir}).Roster(); err != nil {
		return nil, err
	}
	if len(configs) > 0 {
		if err := r.readSettings(configs[0]); err != nil {
			return nil, textfile.Blame(configs[0], err)
		}
	}
	r.summary, err = runlog.ReadSummary(dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = r.joinSummaries()
	}
	return r, err
}

// readSettings reads a config as plain TOML, so that a key which this version does not know is no obstacle.
func (r *run) readSettings(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var tables map[string]any
	if err := toml.Unmarshal(text, &tables); err != nil {
		return err
	}
	flatten(r.settings, "", tables)
	return nil
}

// copiesOf lists the machines' copies of a top-level file, with machine 0's first.
func (r *run) copiesOf(name string) (paths []string) {
	entries, _ := os.ReadDir(r.dir)
	stem, extension, _ := strings.Cut(name, ".")
	for _, entry := range entries {
		if entry.Name() == name {
			paths = slices.Insert(paths, 0, filepath.Join(r.dir, name))
		} else if match, _ := filepath.Match(stem+".[0-9]*."+extension, entry.Name()); match {
			paths = append(paths, filepath.Join(r.dir, entry.Name()))
		}
	}
	return paths
}

// flatten adds the values of nested tables to dst, by dotted key.
func flatten(dst map[string]string, prefix string, tables map[string]any) {
	for key, value := range tables {
		if inner, ok := value.(map[string]any); ok {
			flatten(dst, prefix+key+".", inner)
		} else if text, ok := value.(string); ok {
			dst[prefix+key] = text
		} else if text, err := json.Marshal(value); err == nil {
			dst[prefix+key] = string(text)
		}
	}
}

// joinSummaries makes do with the summaries of the machines other than 0.
func (r *run) joinSummaries() error {
	for _, path := range r.copiesOf(runlog.SummaryFile) {
		s := new(runlog.Summary)
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, s)
		}
		if s.Format > runlog.Format {
			err = fmt.Errorf("the file has format %d, and this Starling reads up to %d; use a newer one",
				s.Format, runlog.Format)
		}
		if err != nil {
			return textfile.Blame(path, err)
		}
		if r.summary != nil {
			absorb(s, r.summary)
		}
		// The logs give the accuracy, over all these machines.
		s.AccuracyMean = nil
		s.AccuracyMin = nil
		r.summary = s
		r.partial = true
	}
	return nil
}

// absorb adds the summary of other machines to s. The run is complete only if it is on all of them.
func absorb(s, others *runlog.Summary) {
	s.Nodes = append(others.Nodes, s.Nodes...)
	s.BytesSent += others.BytesSent
	s.Rounds = min(s.Rounds, others.Rounds)
	s.Seconds = max(s.Seconds, others.Seconds)
	s.TimeUp = s.TimeUp || others.TimeUp
	s.CutOff = append(s.CutOff, others.CutOff...)
	slices.Sort(s.CutOff)
	s.CutOff = slices.Compact(s.CutOff)
	if others.Status != runlog.Complete {
		s.Status = others.Status
		s.Error = others.Error
	}
}

func (r *run) status() string {
	if r.summary == nil {
		return "unfinished"
	}
	return r.summary.Status
}

// finished reports whether the run reached its end, and the summary is of all of it.
func (r *run) finished() bool {
	return !r.partial && (r.status() == runlog.Complete || r.status() == runlog.Degraded)
}

// gossips reports whether the nodes have models of their own. A mode that is not known here is taken to be like that.
func (r *run) gossips() bool {
	return !slices.Contains([]string{"fedavg", "scalefl", "coded-train", "coded-serve"}, r.settings["mode"])
}

// nodeBytes returns all that the run sent, a coordinator's bytes too, over the number of its nodes.
func (r *run) nodeBytes() float64 {
	return float64(r.whole().BytesSent) / float64(max(1, len(r.whole().Nodes)))
}

func (r *run) serves() bool { return r.settings["mode"] == "coded-serve" }

func (r *run) path(node any, file string) string {
	return filepath.Join(runlog.NodeDir(r.dir, node), file)
}

// everyNode lists the folders that the run may have, with those that have no number first.
func (r *run) everyNode() []any {
	nodes := []any{runlog.Coordinator, runlog.Client}
	for _, id := range r.ids {
		nodes = append(nodes, id)
	}
	return nodes
}

// note adds a remark for the top of the page, unless it is there already or there are too many.
func (r *run) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(r.notes, text) && len(r.notes) < maxNotes {
		r.notes = append(r.notes, text)
	}
}

const maxNotes = 20

// savedModel returns the class names in a saved model, or nil if there is none yet.
// The model counts as built in unless its file has the tensors alone, as that of a user's learner does.
func (r *run) savedModel() (classes []string, builtIn bool) {
	paths := []string{r.path(runlog.Coordinator, runlog.ModelFile), r.path(runlog.Coordinator, "model-0.safetensors")}
	if len(r.ids) > 0 {
		paths = append(paths, r.path(r.ids[0], runlog.ModelFile))
	}
	for _, path := range paths {
		about, err := modelfile.ReadAbout(path)
		if err == nil {
			return about.Schema.Classes, true
		}
		if errors.Is(err, modelfile.ErrForeign) {
			return nil, false
		}
	}
	return nil, true
}

// evenly returns at most limit of the items, evenly spaced.
func evenly[T any](items []T, limit int) []T {
	if len(items) <= limit {
		return items
	}
	chosen := make([]T, limit)
	for i := range chosen {
		chosen[i] = items[i*len(items)/limit]
	}
	return chosen
}

// fileSize returns 0 for a file that is not there.
func fileSize(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}
