// Package folders finds the training set, the test set and the classes in a folder of images or of LEAF files.
package folders

import (
	"os"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/leaf"
)

// Folder is a directory with all that lies below it, but for hidden names.
type Folder struct {
	Path    string
	name    string
	entries []entry // in order of name
	// Counts at any depth. The images include those in formats that are not read.
	images, leafFiles int
	isLink            bool
	err               error // why it could not be listed; it matters only if the folder is used
}

// entry is a subfolder or a file.
type entry struct {
	name        string
	folder      *Folder
	isImage     bool
	unsupported string // the format of an image that is not read
}

func (e entry) looksLikeImage() bool { return e.isImage || e.unsupported != "" }

func (e entry) isLEAF() bool { return e.folder == nil && leaf.IsName(e.name) }

// Scan lists a folder. It follows links, except those to a folder that it is inside.
func Scan(path string, firstRules bool) (*Folder, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	root := &Folder{Path: path}
	root.scan([]os.FileInfo{info}, firstRules)
	return root, root.err
}

func (f *Folder) scan(ancestors []os.FileInfo, firstRules bool) {
	dir := files.OnDisk(f.Path)
	listed, err := dir.Entries()
	f.err = err
	for _, item := range listed {
		e := entry{name: item.Name()}
		path := dir.Join(e.name)
		if info := folderInfo(path, item); info == nil {
			e.isImage, e.unsupported = images.Identify(path, firstRules)
		} else if !slices.ContainsFunc(ancestors, func(above os.FileInfo) bool { return os.SameFile(above, info) }) {
			e.folder = &Folder{Path: path, name: e.name, isLink: !item.IsDir()}
			e.folder.scan(append(slices.Clip(ancestors), info), firstRules)
		}
		f.add(e)
	}
}

// folderInfo returns nil unless an entry is a folder, or a link to one.
func folderInfo(path string, item os.DirEntry) os.FileInfo {
	if item.Type().IsRegular() {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return info
	}
	return nil
}

func (f *Folder) add(e entry) {
	f.entries = append(f.entries, e)
	switch {
	case e.folder != nil:
		f.images += e.folder.images
		f.leafFiles += e.folder.leafFiles
	case e.looksLikeImage():
		f.images++
	case e.isLEAF():
		f.leafFiles++
	}
}

// subfolders returns those that pass a test.
func (f *Folder) subfolders(passes func(*Folder) bool) []*Folder {
	var found []*Folder
	for _, e := range f.entries {
		if e.folder != nil && passes(e.folder) {
			found = append(found, e.folder)
		}
	}
	return found
}

func anyFolder(*Folder) bool { return true }

// HasImages reports whether there are images at any depth.
func (f *Folder) HasImages() bool { return f.images > 0 }

// classes returns the subfolders that hold images.
func (f *Folder) classes() []*Folder { return f.subfolders((*Folder).HasImages) }

// label is the class that a folder's name stands for. macOS may store an accent apart from its letter.
func (f *Folder) label() string { return norm.NFC.String(f.name) }

// ownImages counts the images that lie in the folder itself.
func (f *Folder) ownImages() int {
	own := f.images
	for _, class := range f.classes() {
		own -= class.images
	}
	return own
}

// LEAFNames returns the JSON files that lie in the folder itself.
func (f *Folder) LEAFNames() []string {
	var names []string
	for _, e := range f.entries {
		if e.isLEAF() {
			names = append(names, e.name)
		}
	}
	return names
}

// HasClasses reports whether the folder has images in subfolders.
func (f *Folder) HasClasses() bool { return len(f.classes()) > 0 }

// isSet reports whether the folder can be a training or a test set: it has classes, or LEAF files.
func (f *Folder) isSet() bool { return f.HasClasses() || len(f.LEAFNames()) > 0 }
