package runlog

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// siteFiles returns the files that the sites of a roster have in a shared folder, each with a content that
// says whose it is. A site's address stands for who it really is, whatever becomes of its name and key.
func siteFiles(members Members) map[string]string {
	files := map[string]string{}
	id := 0
	for machine, site := range members {
		name := "settings.json"
		if machine > 0 {
			name = fmt.Sprintf("settings.%d.json", machine)
		}
		files[name] = site.Address + " settings"
		for rank := range site.Nodes {
			files[fmt.Sprintf("nodes/%d/log", id)] = fmt.Sprint(site.Address, " node ", rank)
			id++
		}
	}
	return files
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderOf(t *testing.T, members Members) string {
	dir := t.TempDir()
	for name, content := range siteFiles(members) {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	must(t, (&Folder{Dir: dir}).WriteRoster(members))
	return dir
}

func filesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == RosterFile || strings.HasPrefix(name, ".lock") {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

// sitesNamed returns a roster with one node a site.
func sitesNamed(names ...string) (members Members) {
	for _, name := range names {
		members = append(members, Member{Name: name, ID: "key of " + name, Address: name, Nodes: 1})
	}
	return members
}

// changeRoster removes, renames, rekeys, resizes, adds and shuffles sites.
func changeRoster(r *rand.Rand, earlier Members) Members {
	members := slices.Clone(earlier)
	if r.IntN(3) == 0 { // the first two trade names, and keep their keys
		members[0].Name, members[1].Name = members[1].Name, members[0].Name
		members[0].Nodes++
		return members
	}
	for i := range members {
		switch r.IntN(5) {
		case 0:
			members[i].Name += " renamed"
		case 1:
			members[i].ID += " replaced"
		case 2:
			members[i].Nodes = r.IntN(3)
		}
	}
	members = append(members, sitesNamed("new")...)
	r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return members[:len(members)-r.IntN(2)]
}

// expectArranged checks that every file is still there, and that those of the listed sites are in their places.
func expectArranged(t *testing.T, dir string, original, members Members) {
	t.Helper()
	got := filesIn(t, dir)
	contents := slices.Sorted(maps.Values(siteFiles(original)))
	if left := slices.Sorted(maps.Values(got)); !slices.Equal(left, contents) {
		t.Fatalf("from %v to %v, the contents %q became %q", original, members, contents, left)
	}
	want := siteFiles(members)
	maps.DeleteFunc(want, func(_, content string) bool { return !slices.Contains(contents, content) })
	maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, removed+"/") })
	if !maps.Equal(got, want) {
		t.Fatalf("from %v to %v, the files are\n%q, want\n%q", original, members, got, want)
	}
}

func TestArrangingLosesNothingAtACrashAndTheEarlierRosterUndoesIt(t *testing.T) {
	errCrash := errors.New("the power has failed")
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 1))
			original := sitesNamed("north", "south", "east")
			original[r.IntN(3)].Nodes = 2
			changed := changeRoster(r, original)
			dir := folderOf(t, original)
			crashed := true
			for steps := 0; crashed; steps++ {
				left := steps
				crashing := arranger{Folder: &Folder{Dir: dir}, beforeStep: func() error {
					if left--; left < 0 {
						return errCrash
					}
					return nil
				}}
				err := crashing.arrange(changed)
				if crashed = errors.Is(err, errCrash); !crashed {
					must(t, err)
				}
				if !crashed || (steps+int(seed))%2 == 0 {
					must(t, Arrange(dir, changed))
					expectArranged(t, dir, original, changed)
				}
				must(t, Arrange(dir, original))
				expectArranged(t, dir, original, original)
			}
		})
	}
}

func TestArrangingIsRefusedWhereItWouldDoHarm(t *testing.T) {
	original := sitesNamed("north", "south")
	takesName := sitesNamed("north")
	takesName[0].Name = "south"
	for want, try := range map[string]func(dir string) error{
		"in use by site south": func(dir string) error {
			held, err := Claim(dir, 1)
			must(t, err)
			defer held.Release()
			return Arrange(dir, sitesNamed("south"))
		},
		"north cannot be renamed to south": func(dir string) error { return Arrange(dir, takesName) },
		"roster.json is damaged": func(dir string) error {
			must(t, (&Folder{Dir: dir}).WriteRoster(sitesNamed("../north")))
			return Arrange(dir, original)
		},
	} {
		dir := folderOf(t, original)
		if err := try(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
		expectArranged(t, dir, original, original)
	}
}

func TestChangesAreWordedAndOnlySomeRegroup(t *testing.T) {
	earlier := sitesNamed("a", "b", "c")
	for want, c := range map[string]struct {
		change   func(m Members) Members
		regroups bool
	}{
		"site b is now named d":                       {func(m Members) Members { m[1].Name = "d"; return m }, false},
		"site b has a new key, k":                     {func(m Members) Members { m[1].ID = "k"; return m }, false},
		"site b has a new address, h:1":               {func(m Members) Members { m[1].Address = "h:1"; return m }, false},
		"site r was added, with no node":              {func(m Members) Members { return append(Members{{Name: "r"}}, m...) }, false},
		"site c was removed":                          {func(m Members) Members { return m[:2] }, true},
		"site c had node 2, and now has nodes 2 to 3": {func(m Members) Members { m[2].Nodes = 2; return m }, true},
	} {
		members := c.change(slices.Clone(earlier))
		if got := members.Changes(earlier); !slices.Equal(got, []string{want}) || members.Regrouped(earlier) != c.regroups {
			t.Errorf("%q, regrouped %t; want %q", got, members.Regrouped(earlier), want)
		}
	}
}
