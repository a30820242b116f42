package runlog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/starling-learn/starling/internal/system/atomicfile"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// A roster's order gives the machine numbers and node ids, and those name the files. So when the roster changes,
// the files of the sites that have moved are renamed. Nothing is deleted, and the earlier roster puts them back.
//
// Each site's files first go to a folder under "moving". Then roster.json changes, and names the earlier roster too.
// Then each of those folders becomes its site's under "removed", and from there the listed sites' files come back.
// Whenever a crash comes, the steps after the change of roster.json make the folder whole, by whichever roster it has.
const (
	RosterFile = "roster.json"
	moving     = "moving"
	removed    = "removed"
)

// rosterFile is roster.json: the roster by which the folder's files are numbered.
type rosterFile struct {
	Format int     `json:"format"`
	Sites  Members `json:"sites"`
	// Earlier is the roster that numbers the folders under "moving", if that is not Sites.
	Earlier Members `json:"earlier,omitempty"`
}

// Roster returns that by which the folder's files are numbered, or nil if it has none.
func (f *Folder) Roster() (Members, error) {
	stored, err := f.readRoster()
	return stored.Sites, err
}

func (f *Folder) readRoster() (stored rosterFile, err error) {
	path := filepath.Join(f.Dir, RosterFile)
	err = readJSON(path, &stored, &stored.Format)
	if errors.Is(err, fs.ErrNotExist) {
		return stored, nil
	}
	unusable := func(m Member) bool { return m.Nodes < 0 || m.Nodes > MaxNodes || !filepath.IsLocal(m.Name) }
	if err == nil && (len(stored.Sites) == 0 || slices.ContainsFunc(slices.Concat(stored.Sites, stored.Earlier), unusable)) {
		err = fmt.Errorf("%s is damaged: it lists no site, or one whose name or number of nodes cannot be", path)
	}
	return stored, err
}

// WriteRoster records by which roster the files are numbered. Sites that share the folder write the same.
func (f *Folder) WriteRoster(members Members) error {
	return f.Of(0).WriteJSON(RosterFile, rosterFile{Format: Format, Sites: members})
}

// SameOrder reports whether two rosters number all files alike.
func (members Members) SameOrder(other Members) bool {
	return slices.EqualFunc(members, other, func(a, b Member) bool { return a.Name == b.Name && a.Nodes == b.Nodes })
}

// Arrange numbers the files of an earlier run by a roster. Of the sites that share a folder, the first does it for all.
func Arrange(dir string, members Members) error {
	return arranger{Folder: &Folder{Dir: dir}, beforeStep: func() error { return nil }}.arrange(members)
}

type arranger struct {
	*Folder
	beforeStep func() error // lets a test stop the work before any change to the folder
}

func (a arranger) arrange(members Members) error {
	if !a.Has(RosterFile) {
		return nil
	}
	turn := flock.New(filepath.Join(a.Dir, ".lock-roster"), flock.SetPermissions(0o666))
	_ = turn.Lock() // as in Claim, a file system without locks is no reason to refuse the run
	defer turn.Close()
	file, err := a.readRoster()
	if err == nil {
		err = a.settle(file)
	}
	stored := file.Sites
	if err != nil || members.SameOrder(stored) {
		return err
	}
	for machine, site := range stored {
		lock := flock.New(lockPath(a.Dir, machine), flock.SetPermissions(0o666))
		defer lock.Close()
		if free, err := lock.TryLock(); err == nil && !free {
			return fmt.Errorf("%s is in use by site %s, under another roster; stop all sites before the roster changes",
				a.Dir, site.Name)
		}
	}
	if err := a.checkNewNames(stored, members); err != nil {
		return err
	}
	if err := a.gather(stored); err != nil {
		return err
	}
	file = rosterFile{Format: Format, Sites: members, Earlier: stored}
	if err := a.record(file); err != nil {
		return err
	}
	return a.settle(file)
}

// checkNewNames refuses to give a site the name of one that is removed, as their files would mix.
func (a arranger) checkNewNames(stored, members Members) error {
	successors := members.Successors(stored)
	for machine, successor := range successors {
		if successor < 0 {
			continue
		}
		name := members[successor].Name
		former := slices.IndexFunc(stored, func(m Member) bool { return strings.EqualFold(m.Name, name) })
		if former >= 0 && successors[former] < 0 || former < 0 && exists(a.removedDir(name)) {
			return fmt.Errorf("site %s cannot be renamed to %s, as %s is for the files of a removed site of that name; "+
				"choose another name", stored[machine].Name, name, a.removedDir(name))
		}
	}
	return nil
}

func (a arranger) removedDir(site string) string { return filepath.Join(a.Dir, removed, site) }

func (a arranger) movingDir(machine int) string {
	return filepath.Join(a.Dir, moving, strconv.Itoa(machine))
}

// gather puts all of each site's files under "moving", with those of the nodes that it has given up earlier.
func (a arranger) gather(members Members) error {
	for machine, site := range members {
		if err := a.move(a.removedDir(site.Name), a.movingDir(machine)); err != nil {
			return err
		}
		for _, p := range a.placesOf(members, machine) {
			if err := a.move(p.home, filepath.Join(a.movingDir(machine), p.aside)); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle does what is left after roster.json has changed. That is nothing in a folder that is whole.
func (a arranger) settle(file rosterFile) error {
	members := file.Sites
	earlier := file.Earlier
	if earlier == nil {
		earlier = members
	}
	for machine, successor := range members.Successors(earlier) {
		name := earlier[machine].Name
		if successor >= 0 {
			name = members[successor].Name
		}
		if err := a.move(a.movingDir(machine), a.removedDir(name)); err != nil {
			return err
		}
	}
	for machine, site := range members {
		for _, p := range a.placesOf(members, machine) {
			if err := a.move(filepath.Join(a.removedDir(site.Name), p.aside), p.home); err != nil {
				return err
			}
		}
		_ = os.Remove(a.removedDir(site.Name)) // only if it is empty
	}
	_ = os.Remove(filepath.Join(a.Dir, moving)) // likewise
	_ = os.Remove(filepath.Join(a.Dir, removed))
	if file.Earlier == nil {
		return nil
	}
	return a.record(rosterFile{Format: Format, Sites: members})
}

// place is the path of a site's file or node folder, and the name that it has while it is put aside.
type place struct{ home, aside string }

func (a arranger) placesOf(members Members, machine int) (places []place) {
	for _, file := range []string{ConfigFile, SettingsFile, SummaryFile, AgreedFile} {
		places = append(places, place{a.Of(machine).Path(file), file})
	}
	first := members.FirstNode(machine)
	for rank := range members[machine].Nodes {
		places = append(places, place{NodeDir(a.Dir, first+rank), "node-" + strconv.Itoa(rank)})
	}
	return places
}

func (a arranger) record(file rosterFile) error {
	if err := a.beforeStep(); err != nil {
		return err
	}
	return a.WriteJSON(RosterFile, file)
}

// move renames a file or folder if there is one. It replaces nothing.
func (a arranger) move(from, to string) error {
	switch {
	case !exists(from):
		return nil
	case exists(to):
		return fmt.Errorf("%s cannot become %s, which exists; move the one that is not needed out of the run folder", from, to)
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return textfile.Blame(filepath.Dir(to), err)
	}
	if err := a.beforeStep(); err != nil {
		return err
	}
	return atomicfile.Rename(from, to)
}
