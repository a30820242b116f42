package study

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/analysis/studies"
	"github.com/starling-learn/starling/internal/text/suggest"
	"github.com/starling-learn/starling/internal/text/textfile"
	"github.com/starling-learn/starling/internal/text/tomlfile"
)

// The names that a study has at its top, and a config has not.
var (
	ownKeys   = []string{"base", "seeds", "target", "keep", "tune_by"}
	ownTables = []string{"setting", "grid", "tune", "skip", "report"}
)

func isOwn(v value) bool {
	return slices.Contains(ownKeys, v.name()) || slices.Contains(ownTables, v.name())
}

// misspelt returns the table of a study that a name such as "settings" is meant to be, or "".
func misspelt(v value) string {
	if nearest, distance := suggest.Nearest(v.name(), ownTables); distance == 1 {
		return nearest
	}
	return ""
}

// Load reads a study, and returns its base config too. It also reads all that configs.Load does; the study is then nil.
func Load(nameOrPath string) (*configs.Config, *Study, error) {
	plain := func() (*configs.Config, *Study, error) {
		config, err := configs.Load(nameOrPath)
		return config, nil, err
	}
	info, err := os.Stat(nameOrPath)
	if err != nil || info.IsDir() {
		if text, builtIn := studies.Text(nameOrPath); builtIn {
			return readBuiltIn(nameOrPath, text)
		}
		return plain()
	}
	text, err := textfile.Read(nameOrPath, tomlfile.MaxBytes)
	if err != nil {
		return nil, nil, err
	}
	file, err := tomlfile.Parse(nameOrPath, text)
	if err != nil {
		return nil, nil, err
	}
	top := value{file: file, raw: file.Values}
	if slices.ContainsFunc(top.fields(), func(v value) bool { return isOwn(v) || misspelt(v) != "" }) {
		return read(top)
	}
	if info.Mode().IsRegular() {
		return plain()
	}
	config, _, err := read(top) // a pipe cannot be read again
	return config, nil, err
}

func readBuiltIn(name, text string) (*configs.Config, *Study, error) {
	file, err := tomlfile.Parse(name, text)
	if err != nil {
		return nil, nil, err
	}
	return read(value{file: file, raw: file.Values})
}

func read(top value) (*configs.Config, *Study, error) {
	s := &Study{file: top.file}
	own := map[string]value{}
	var changes []value
	for _, v := range top.fields() {
		earlier, repeated := own[v.name()]
		switch {
		case repeated:
			return nil, nil, v.errorf("%s is already set, in another letter case, at %s", v.name(), earlier.place())
		case isOwn(v):
			own[v.name()] = v
			if err := s.readOwn(v); err != nil {
				return nil, nil, err
			}
		case misspelt(v) != "":
			return nil, nil, v.errorf("unknown key %.80q; did you mean %q?", v.name(), misspelt(v))
		default:
			changes = append(changes, v.leaves(0)...)
		}
	}
	config, err := s.readBase(own["base"], changes)
	if err != nil {
		return nil, nil, err
	}
	if skips, present := own["skip"]; present {
		if err := s.readSkips(skips); err != nil {
			return nil, nil, err
		}
	}
	if by, present := own["tune_by"]; present && !s.tunes() {
		return nil, nil, by.errorf("tune_by has no effect, as the study tunes no key; add [tune], or remove it")
	}
	return config, s, nil
}

// readOwn reads those of the study's own keys that depend on no others.
func (s *Study) readOwn(v value) (err error) {
	switch v.name() {
	case "seeds":
		s.Seeds, err = readSeeds(v)
	case "target":
		s.Target, err = readTarget(v)
	case "keep":
		s.Keep, err = v.choice(Keeps...)
	case "tune_by":
		s.TuneBy, err = readMetric(v)
	case "grid", "tune":
		s.axes, err = readAxes(v, s.axes)
	case "setting":
		s.settings, err = readSettings(v)
	case "report":
		s.View, err = readView(v)
	}
	return err
}

// readBase loads the config that the study names, if it names one, and applies the study's config keys.
func (s *Study) readBase(named value, changes []value) (config *configs.Config, err error) {
	config = configs.Default()
	if named.raw != nil {
		if config, err = loadBase(named); err != nil {
			return nil, err
		}
	}
	assignments, err := readAssignments(changes, 0)
	if err != nil {
		return nil, err
	}
	cell := Cell{Own: assignments}
	if err := s.Seeds.CheckAgainst(cell, "the list of seeds"); err != nil {
		return nil, err
	}
	return cell.Config(config)
}

func loadBase(v value) (*configs.Config, error) {
	name, _ := v.raw.(string)
	if name == "" {
		return nil, v.errorf(`base must name an example or a file, as in base = "quickstart"; ` +
			"the base's own keys go at the top of the study, as in a config")
	}
	path := name
	if rest, atHome := strings.CutPrefix(name, "~/"); atHome {
		home, _ := os.UserHomeDir() // without one, the file is not found
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(name) {
		path = filepath.Join(filepath.Dir(v.file.Name), name)
	}
	if info, err := os.Stat(path); (err != nil || info.IsDir()) && !strings.ContainsAny(name, `./\`) {
		path = name // an example
	}
	config, err := configs.Load(path)
	if err != nil {
		return nil, v.errorf("base: %w", err)
	}
	return config, nil
}

// ValidTarget reports whether an accuracy is in percent. One of at most 1 is more likely meant as a fraction.
func ValidTarget(accuracy float64) bool {
	return !math.IsNaN(accuracy) && accuracy > 1 && accuracy <= 100
}

func readTarget(v value) (*float64, error) {
	target, _ := v.raw.(float64)
	if whole, isWhole := v.raw.(int64); isWhole {
		target = float64(whole)
	}
	if !ValidTarget(target) {
		return nil, v.errorf("target is an accuracy in percent, above 1 and at most 100, not %.60s", v.text())
	}
	return &target, nil
}

func (s *Study) readSkips(list value) error {
	tables, err := list.tables()
	if err != nil {
		return err
	}
	cells, err := s.allCells()
	if err != nil {
		return err
	}
	for _, table := range tables {
		k, err := readSkip(table, cells)
		if err != nil {
			return err
		}
		s.skips = append(s.skips, k)
	}
	return nil
}
