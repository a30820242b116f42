package images

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/starling-learn/starling/datasets/internal/files"
)

// List is the images that were found in a folder.
type List struct {
	Paths   []string // in order of name
	Labels  []string // one for each path
	Skipped int      // files that are neither images nor hidden
}

// IsName reports whether a name is that of a PNG or JPEG file.
func IsName(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(filepath.Ext(name)))
}

// Find lists the images at or below a path, and gives them all one label.
func Find(path, label string) (List, error) {
	if info, err := os.Stat(path); err == nil && !info.IsDir() {
		return List{Paths: []string{path}, Labels: []string{label}}, nil
	}
	var list List
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		hidden := name != "." && files.IsHidden(entry.Name())
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
		case IsName(name):
			list.Paths = append(list.Paths, filepath.Join(path, name))
		default:
			list.Skipped++
		}
		return nil
	})
	list.Labels = slices.Repeat([]string{label}, len(list.Paths))
	return list, err
}

// FindByClass lists the images in the subfolders among a folder's names. A subfolder's name is its images' label.
func FindByClass(f files.Folder, names []string) (List, error) {
	var all List
	for _, name := range names {
		if !f.HasFolder(name) {
			all.Skipped++
			continue
		}
		label := norm.NFC.String(name) // macOS may store an accent apart from its letter
		class, err := Find(f.Join(name), label)
		if err != nil {
			return List{}, err
		}
		all.Paths = append(all.Paths, class.Paths...)
		all.Labels = append(all.Labels, class.Labels...)
		all.Skipped += class.Skipped
	}
	return all, nil
}
