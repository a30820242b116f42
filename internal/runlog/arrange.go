package runlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// A roster's order gives the machine numbers and node ids, and those name the files. So when the roster changes,
// the files of the sites that have moved are renamed. Nothing is deleted, and the earlier roster puts them back.
//
// They first all go to a folder for each site under "removed", then roster.json changes, and then those of the sites
// that it lists come back. Whenever a crash comes, bringing back what roster.json lists makes the folder whole.
const (
	RosterFile = "roster.json"
	removed    = "removed"
)

// rosterFile is roster.json: the roster by which the folder's files are numbered.
type rosterFile struct {
	Format int     `json:"format"`
	Sites  Members `json:"sites"`
}

// Roster returns that by which the folder's files are numbered, or nil if it has none.
func (f *Folder) Roster() (Members, error) {
	var stored rosterFile
	path := filepath.Join(f.Dir, RosterFile)
	err := readJSON(path, &stored, &stored.Format)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	unusable := func(m Member) bool { return m.Nodes < 0 || !filepath.IsLocal(m.Name) }
	if err == nil && slices.ContainsFunc(stored.Sites, unusable) {
		err = fmt.Errorf("%s is damaged: a site's name or number of nodes cannot be", path)
	}
	return stored.Sites, err
}

// WriteRoster records by which roster the files are numbered. Sites that share the folder write the same.
func (f *Folder) WriteRoster(members Members) error {
	return f.Of(0).WriteJSON(RosterFile, rosterFile{Format, members})
}

// SameOrder reports whether two rosters number all files alike.
func (members Members) SameOrder(other Members) bool {
	return slices.EqualFunc(members, other, func(a, b Member) bool { return a.Name == b.Name && a.Nodes == b.Nodes })
}

// Arrange numbers the files of an earlier run by a roster. Of the sites that share a folder, the first does it for all.
func Arrange(dir string, members Members) error {
	f := &Folder{Dir: dir}
	if !f.Has(RosterFile) {
		return nil
	}
	turn := flock.New(filepath.Join(dir, ".lock-roster"), flock.SetPermissions(0o666))
	_ = turn.Lock() // as in Claim, a file system without locks is no reason to refuse the run
	defer turn.Close()
	stored, err := f.Roster()
	if err == nil {
		err = f.bringBack(stored)
	}
	if err != nil || members.SameOrder(stored) {
		return err
	}
	for machine, site := range stored {
		lock := flock.New(lockPath(dir, machine), flock.SetPermissions(0o666))
		defer lock.Close()
		if free, err := lock.TryLock(); err == nil && !free {
			return fmt.Errorf("%s is in use by site %s, under another roster; stop all sites before the roster changes",
				dir, site.Name)
		}
	}
	for machine, successor := range members.Successors(stored) {
		name := stored[machine].Name
		if successor >= 0 {
			name = members[successor].Name
		}
		for home, away := range f.placesOf(stored, machine, name) {
			if err := move(home, away); err != nil {
				return err
			}
		}
	}
	if err := f.WriteRoster(members); err != nil {
		return err
	}
	return f.bringBack(members)
}

// placesOf returns the paths of a site's files and node folders, each with that which it has while it is put aside.
func (f *Folder) placesOf(members Members, machine int, name string) map[string]string {
	aside := filepath.Join(f.Dir, removed, name)
	places := map[string]string{}
	for _, file := range []string{ConfigFile, SettingsFile, SummaryFile, AgreedFile} {
		places[f.Of(machine).Path(file)] = filepath.Join(aside, file)
	}
	first := members.FirstNode(machine)
	for rank := range members[machine].Nodes {
		places[NodeDir(f.Dir, first+rank)] = filepath.Join(aside, "node-"+strconv.Itoa(rank))
	}
	return places
}

func (f *Folder) bringBack(members Members) error {
	if !exists(filepath.Join(f.Dir, removed)) {
		return nil
	}
	for machine, site := range members {
		for home, away := range f.placesOf(members, machine, site.Name) {
			if err := move(away, home); err != nil {
				return err
			}
		}
		_ = os.Remove(filepath.Join(f.Dir, removed, site.Name)) // only if it is empty
	}
	_ = os.Remove(filepath.Join(f.Dir, removed)) // likewise
	return nil
}

// move renames a file or folder if there is one. It replaces nothing.
func move(from, to string) error {
	switch {
	case !exists(from):
		return nil
	case exists(to):
		return fmt.Errorf("%s cannot become %s, which exists; move the one that is not needed out of the run folder", from, to)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return textfile.Blame(filepath.Dir(to), err)
	}
	return atomicfile.Rename(from, to)
}
