package folders

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// Chooser decides which folders are the sets, and notes each guess and each folder that it leaves out.
type Chooser struct {
	raw.Request
	// Classes has the labels that the user or a model lists. A folder of such a name is always a class.
	Classes []string
	// Relabel maps a folder's name to the label that it counts as.
	Relabel map[string]string
}

// Split returns the folders of the training set and of the test set. One of them may be nil.
func (c Chooser) Split(root *Folder) (train, test *Folder, err error) {
	if c.FirstRules {
		train, test = firstSplit(root)
		return train, test, nil
	}
	inner := c.unwrap(root)
	if inner != root {
		c.Notef("%s holds just one folder of data, so %s is read", root.Path, inner.Path)
	}
	train, test, err = c.choose(inner)
	c.noteUnused(root, train, test)
	return train, test, err
}

// choose goes by the names of a folder's subfolders. If they name no split, they are the classes.
func (c Chooser) choose(root *Folder) (train, test *Folder, err error) {
	filled := root.subfolders(hasData)
	named := namedSplits(slices.DeleteFunc(slices.Clone(filled), c.isClass))
	tests := slices.Concat(named[testing], named[validation])
	onlySplits := len(filled) > 1 && len(filled) == len(named[training])+len(tests)
	train = c.chooseTraining(named[training], len(tests), len(filled))
	switch {
	case train != nil:
		test = c.chooseTest(train, tests, named[validation])
	case onlySplits && len(named[training]) > 0 && len(tests) > 0:
		return nil, nil, fmt.Errorf("%s: the images lie in this folder itself, so they have no labels; put them in a "+
			"folder for each class, or if these folders are the classes, list them in data.classes", named[training][0].Path)
	case onlySplits && len(tests) == len(filled) && slices.ContainsFunc(tests, (*Folder).isSet):
		test = c.chooseTest(nil, tests, named[validation])
	default:
		return root, nil, nil
	}
	return train, test, nil
}

func hasData(f *Folder) bool { return f.HasImages() || f.leafFiles > 0 }

func (c Chooser) labelOf(f *Folder) string { return cmp.Or(c.Relabel[f.label()], f.label()) }

func (c Chooser) isClass(f *Folder) bool {
	return f.HasImages() && slices.Contains(c.Classes, c.labelOf(f))
}

// unwrap goes down through folders that hold nothing but one more, as unpacking an archive leaves them.
// It stops above a folder that has images of its own, since that is a class.
func (c Chooser) unwrap(f *Folder) *Folder {
	for {
		filled := f.subfolders(hasData)
		if len(filled) != 1 || !f.HasImages() && len(f.LEAFNames()) > 0 {
			return f
		}
		inner := filled[0]
		isClass := inner.HasImages() && 2*inner.ownImages() > inner.images // and not just a preview beside the classes
		if isClass || c.isClass(inner) {
			return f
		}
		f = inner
	}
}

// chooseTraining returns the first candidate that is a set, or nil. Beside bus and car, a folder named train is a class,
// even if it has subfolders: so without a test set, a training set may have only one other folder beside it.
func (c Chooser) chooseTraining(candidates []*Folder, tests, filled int) *Folder {
	for _, candidate := range candidates {
		set := c.unwrap(candidate)
		if !set.isSet() {
			continue
		}
		others := filled - len(candidates)
		hasClassesOrLEAF := len(set.classes()) != 1
		if tests > 0 || others == 0 || others == 1 && hasClassesOrLEAF || c.knowsClassIn(set) || !set.HasImages() {
			return set
		}
		c.Notef("%s is taken for a class, like the folders beside it; if it is the training set, make it data.path",
			candidate.Path)
	}
	return nil
}

func (c Chooser) knowsClassIn(f *Folder) bool { return slices.ContainsFunc(f.classes(), c.isClass) }

// chooseTest returns the first candidate that is labelled as the training set is. Failing that it returns the first that
// has labels at all, which are refused later, or else nil. train may be nil.
func (c Chooser) chooseTest(train *Folder, candidates, validations []*Folder) *Folder {
	if train != nil {
		c.Classes = slices.Clone(c.Classes)
		for _, class := range train.classes() {
			c.Classes = append(c.Classes, c.labelOf(class))
		}
	}
	var otherwise *Folder
	for i, candidate := range candidates {
		set := c.unwrap(candidate)
		isLEAF := !set.HasImages() && set.isSet()
		if isLEAF || c.knowsClassIn(set) {
			if i > 0 {
				c.Notef("%s has no labels of the training set, so %s is the test set", candidates[0].Path, set.Path)
			} else if slices.Contains(validations, candidate) {
				c.Notef("%s is the test set", set.Path)
			}
			return set
		}
		if otherwise == nil && set.HasClasses() {
			otherwise = set
		}
	}
	if otherwise == nil && len(candidates) > 0 {
		c.Notef("%s has no folder for each class, so it cannot be the test set", candidates[0].Path)
	}
	return otherwise
}

// noteUnused names the folders and images that lie beside the way down to the sets.
func (c Chooser) noteUnused(above *Folder, sets ...*Folder) {
	if slices.Contains(sets, above) {
		return
	}
	var unused []string
	for _, f := range above.subfolders(anyFolder) {
		if slices.ContainsFunc(sets, f.contains) {
			c.noteUnused(f, sets...)
		} else {
			unused = append(unused, f.name)
		}
	}
	if len(unused) > 0 {
		c.Notef("%s: these folders are not used: %s", above.Path, vocab.Abbreviate(unused))
	}
	if loose := above.ownImages(); loose > 0 {
		c.Notef("%s: %d images are not used, since they lie outside the classes' folders", above.Path, loose)
	}
}

func (f *Folder) contains(other *Folder) bool {
	return f == other || len(f.subfolders(func(inner *Folder) bool { return inner.contains(other) })) > 0
}

// firstSplit is Split under the first rules, which knew a few names and looked no deeper.
func firstSplit(root *Folder) (train, test *Folder) {
	find := func(names ...string) *Folder {
		for _, name := range names {
			if found := root.subfolders(func(f *Folder) bool { return strings.EqualFold(f.name, name) }); found != nil {
				return found[0]
			}
		}
		return nil
	}
	train = find("train", "training")
	if train == nil || !train.isSet() {
		return root, nil
	}
	return train, find("test", "testing", "val", "valid", "validation")
}
