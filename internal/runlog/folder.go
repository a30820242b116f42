package runlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// The names of a run's files.
const (
	ConfigFile   = "config.toml"
	SummaryFile  = "summary.json"
	SettingsFile = "settings.json"
	GraphFile    = "graph.edges"
	ReportFile   = "report.html"
	AverageFile  = "average.safetensors"

	MetricsFile = "metrics.jsonl"
	EventsFile  = "events.jsonl"
	QueriesFile = "queries.jsonl"
	SharedFile  = "shared.bin"
	ModelFile   = "model.safetensors"

	// Coordinator and Client are the folders of the nodes that have no number.
	Coordinator = "coordinator"
	Client      = "client"
)

// NodeDir returns the folder of a node, by its id or name.
func NodeDir(run string, node any) string { return filepath.Join(run, "nodes", fmt.Sprint(node)) }

// ClockDir returns the folder of the virtual clock's checkpoints.
func ClockDir(run string) string { return filepath.Join(run, "clock") }

// RunPath returns the path of a top-level file of the node's run.
func (n *Node) RunPath(name string) string { return filepath.Join(n.Dir, "..", "..", name) }

// Folder is one machine's hold on a run folder.
type Folder struct {
	Dir     string
	machine int
	lock    *flock.Flock
}

// Claim creates the folder if need be, and keeps other processes from using it as the same machine.
func Claim(dir string, machine int) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, textfile.Blame(dir, err)
	}
	path := lockPath(dir, machine)
	f := &Folder{dir, machine, flock.New(path, flock.SetPermissions(0o666))}
	// Some cluster file systems have no locks. That is an error here, and no reason to refuse the run.
	if held, err := f.lock.TryLock(); err == nil && !held {
		holder, _ := os.ReadFile(path + ".holder")
		return nil, fmt.Errorf("%s is in use as machine %d by %s; stop that run, or choose another --out or --machine",
			dir, machine, strings.TrimSpace(string(holder)))
	}
	host, _ := os.Hostname()
	if err := os.WriteFile(path+".holder", fmt.Appendf(nil, "process %d on %s\n", os.Getpid(), host), 0o666); err != nil {
		return nil, errors.Join(textfile.Blame(dir, err), f.lock.Close())
	}
	return f, nil
}

func lockPath(dir string, machine int) string {
	return filepath.Join(dir, fmt.Sprint(".lock-", machine))
}

// Release lets others use the folder. The lock file stays: removing it would let two processes lock different ones.
func (f *Folder) Release() {
	_ = os.Remove(f.lock.Path() + ".holder")
	_ = f.lock.Close()
}

// Path returns where this machine keeps a top-level file: machine 2's config.toml is config.2.toml.
func (f *Folder) Path(name string) string {
	if f.machine > 0 {
		extension := filepath.Ext(name)
		name = fmt.Sprint(strings.TrimSuffix(name, extension), ".", f.machine, extension)
	}
	return filepath.Join(f.Dir, name)
}

// Has reports whether this machine's copy of a top-level file exists.
func (f *Folder) Has(name string) bool { return exists(f.Path(name)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Settings is settings.json: what must not change when a run is resumed.
type Settings struct {
	Format int               `json:"format"`
	Rounds int               `json:"rounds"`
	Kernel string            `json:"kernel"`
	Values map[string]string `json:"values"`
	// Checkpointed tells checkpoints that were never written from those that were lost. It is false while
	// a resume may start from the beginning, and nil in a folder from before it was recorded.
	Checkpointed *bool `json:"checkpointed,omitempty"`
	// Sites is the roster that the run had. It may change.
	Sites Members `json:"sites,omitempty"`
}

// Settings returns those of the earlier run in this folder, or nil if there is none.
func (f *Folder) Settings() (*Settings, error) {
	var s Settings
	// A machine that is new to the run goes by machine 0's, or if that is new too, by any other's.
	paths := []string{f.Path(SettingsFile), filepath.Join(f.Dir, SettingsFile)}
	others, _ := fs.Glob(os.DirFS(f.Dir), "settings.[1-9]*.json") // the pattern is sound
	for _, name := range others {
		paths = append(paths, filepath.Join(f.Dir, name))
	}
	for _, path := range paths {
		if err := readJSON(path, &s, &s.Format); !errors.Is(err, fs.ErrNotExist) {
			return &s, err
		}
	}
	return nil, nil
}

// earlier is the folder that holds the last summary and report while a resumed run has yet to write its own.
const earlier = "earlier"

// SetAside moves this machine's copy of a top-level file, if there is one, to where it is not taken for this run's.
func (f *Folder) SetAside(name string) error {
	if !f.Has(name) {
		return nil
	}
	err := os.MkdirAll(filepath.Join(f.Dir, earlier), 0o777)
	if err == nil {
		err = atomicfile.Rename(f.Path(name), f.asidePath(name))
	}
	if errors.Is(err, fs.ErrNotExist) && !f.Has(name) { // a machine that shares the folder was quicker
		return nil
	}
	return err
}

// DropAside removes the copy of a file that was set aside, once it has been replaced.
func (f *Folder) DropAside(name string) {
	_ = atomicfile.Remove(f.asidePath(name))
	_ = os.Remove(filepath.Join(f.Dir, earlier)) // only if it is empty
}

func (f *Folder) asidePath(name string) string {
	return filepath.Join(f.Dir, earlier, filepath.Base(f.Path(name)))
}

// Of returns another machine's view of the same folder. It holds no lock.
func (f *Folder) Of(machine int) *Folder { return &Folder{Dir: f.Dir, machine: machine} }

// Summary returns this machine's summary, or nil if there is none that can be read.
func (f *Folder) Summary() *Summary {
	s := new(Summary)
	if readJSON(f.Path(SummaryFile), s, &s.Format) != nil {
		return nil
	}
	return s
}

// WriteJSON replaces this machine's copy of a top-level file.
func (f *Folder) WriteJSON(name string, v any) error {
	text, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path(name), err)
	}
	return f.Write(name, append(text, '\n'))
}

// Write replaces this machine's copy of a top-level file.
func (f *Folder) Write(name string, content []byte) error {
	return atomicfile.WriteDurable(f.Path(name), atomicfile.Bytes(content))
}
