package folders

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// maxListed is the most unsupported files that a refusal names for each format. A note names maxNoted.
const (
	maxListed = 100
	maxNoted  = 10
)

// listing sorts the files below a set's folder into the images that are read and the rest.
type listing struct {
	images.List
	request     raw.Request
	skipped     []string
	unsupported map[string][]string // by format
}

// ByClass lists the images of a set. A subfolder's name is the label of all the images below it.
func (f *Folder) ByClass(q raw.Request) (images.List, error) {
	l := &listing{request: q, unsupported: map[string][]string{}}
	var empty []string
	lostClass := false
	for _, e := range f.entries {
		if e.folder == nil {
			l.skipped = append(l.skipped, filepath.Join(f.Path, e.name))
			continue
		}
		before := len(l.Paths)
		if err := l.add(e.folder, e.folder.label()); err != nil {
			return images.List{}, err
		}
		if len(l.Paths) == before {
			empty = append(empty, e.name)
			lostClass = lostClass || e.folder.HasImages()
		}
	}
	switch {
	case lostClass && len(l.unsupported) > 0:
		return images.List{}, l.refuseUnsupported(f)
	case len(l.Paths) == 0:
		return images.List{}, f.errNoImages()
	}
	if len(empty) > 0 {
		q.Notef("%s: these folders hold no images, and are not classes: %s", f.Path, vocab.Abbreviate(empty))
	}
	l.noteRest(f, "only images in a class's folder are read")
	return l.List, nil
}

// Unlabelled lists the images at any depth.
func (f *Folder) Unlabelled(q raw.Request) (images.List, error) {
	l := &listing{request: q, unsupported: map[string][]string{}}
	if err := l.add(f, ""); err != nil {
		return images.List{}, err
	}
	switch {
	case len(l.Paths) == 0 && len(l.unsupported) > 0:
		return images.List{}, l.refuseUnsupported(f)
	case len(l.Paths) == 0:
		return images.List{}, f.errNoImages()
	}
	l.noteRest(f, "only images are read")
	return l.List, nil
}

func (f *Folder) errNoImages() error {
	return fmt.Errorf("%s: there are no %s images in this folder", f.Path, images.Formats)
}

func (l *listing) add(f *Folder, label string) error {
	for _, e := range f.entries {
		path := filepath.Join(f.Path, e.name)
		switch {
		case e.folder != nil && (!e.folder.isLink || !l.request.FirstRules): // those followed no link inside a class
			if err := l.add(e.folder, label); err != nil {
				return err
			}
		case e.isImage:
			l.Paths = append(l.Paths, path)
			l.Labels = append(l.Labels, label)
		case e.unsupported != "":
			l.unsupported[e.unsupported] = append(l.unsupported[e.unsupported], path)
		default:
			l.skipped = append(l.skipped, path)
		}
	}
	return f.err
}

func (l *listing) noteRest(f *Folder, reason string) {
	if len(l.skipped) > 0 {
		l.request.Notef("%s: %d files are skipped, such as %s: %s", f.Path, len(l.skipped), l.skipped[0], reason)
	}
	for _, format := range slices.Sorted(maps.Keys(l.unsupported)) {
		paths := l.unsupported[format]
		l.request.Notef("%d images are skipped as valid but unsupported (%s): %s",
			len(paths), format, strings.Join(bounded(paths, maxNoted), ", "))
	}
}

// refuseUnsupported is for when skipping them would lose a whole class, or all the images.
func (l *listing) refuseUnsupported(f *Folder) error {
	var text strings.Builder
	for _, format := range slices.Sorted(maps.Keys(l.unsupported)) {
		for _, path := range bounded(l.unsupported[format], maxListed) {
			fmt.Fprintf(&text, "\n  %s: valid but unsupported: %s", path, format)
		}
	}
	return fmt.Errorf("%s: some folders hold only images in formats that are not read:%s\n%s",
		f.Path, text.String(), images.HowToConvert)
}

func bounded(paths []string, most int) []string {
	if len(paths) <= most {
		return paths
	}
	return append(slices.Clone(paths[:most]), fmt.Sprintf("and %d more", len(paths)-most))
}
