package report

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/starling-learn/starling/internal/runlog/plan"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// sweep is a sweep's folder, of which the user may have named only some parts.
type sweep struct {
	dir, name string
	plan      *plan.Plan
	// parts are folders within it, each with a slash at its end. The whole sweep is "".
	parts []string
}

func (s *sweep) isWhole() bool { return slices.Contains(s.parts, "") }

// sources is what some folders hold.
type sources struct {
	sweeps []*sweep
	runs   []*run
}

// open adds the folder of a sweep, of a run, or of a setting.
func (s *sources) open(dir string) error {
	info, err := os.Stat(dir)
	if err != nil {
		return textfile.Blame(dir, err)
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is a file; name the folder of a run, a sweep or a setting", dir)
	}
	if found, err := s.openPart(dir, ""); found || err != nil {
		return err
	}
	notARun := s.openRun(dir)
	if !errors.Is(notARun, errNoRun) {
		return notARun
	}
	const maxDepth = 2 // a setting's folder has one for each of its cells
	root := absolute(dir)
	part := ""
	for range maxDepth {
		part = filepath.Base(root) + "/" + part
		root = filepath.Dir(root)
		if found, err := s.openPart(root, part); found || err != nil {
			return err
		}
	}
	// The plan no longer has this setting, or the folder has been copied out of its sweep.
	seeds := seedFolders(dir)
	if seeds == nil {
		return notARun
	}
	for _, seed := range seeds {
		if err := s.openRun(seed); err != nil {
			return err
		}
	}
	return nil
}

// openPart reports whether root is a sweep's folder whose plan has runs in that part.
func (s *sources) openPart(root, part string) (found bool, err error) {
	p, err := plan.Read(root)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	opened := &sweep{dir: root, name: filepath.Base(absolute(root)), plan: p, parts: []string{part}}
	if !slices.ContainsFunc(p.Cells, opened.covers) {
		return false, nil
	}
	for _, other := range s.sweeps {
		if absolute(other.dir) == absolute(root) {
			other.parts = append(other.parts, part)
			return true, nil
		}
		if other.name == opened.name {
			opened.name = filepath.ToSlash(filepath.Clean(root))
		}
	}
	s.sweeps = append(s.sweeps, opened)
	return true, nil
}

func (s *sources) openRun(dir string) error {
	if slices.ContainsFunc(s.runs, func(r *run) bool { return absolute(r.dir) == absolute(dir) }) {
		return nil
	}
	r, err := openRun(dir)
	if err == nil {
		s.runs = append(s.runs, r)
	}
	return err
}

// seedName leaves out the runs that a sweep has moved aside, such as seed-1.broken-1.
var seedName = regexp.MustCompile(`^seed--?\d+$`)

// seedFolders lists the runs that a sweep has left in a folder, or one level below it.
func seedFolders(dir string) (folders []string) {
	for _, pattern := range []string{"seed-*", "*=*/seed-*"} {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are sound
		for _, name := range names {
			if seedName.MatchString(filepath.Base(name)) {
				folders = append(folders, filepath.Join(dir, name))
			}
		}
	}
	return folders
}

func absolute(dir string) string {
	if whole, err := filepath.Abs(dir); err == nil {
		return whole
	}
	return dir
}
