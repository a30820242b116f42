package datasets

import (
	"fmt"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/folders"
	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// readFolder reads images or LEAF files, as a training and a test set if the folder's names say so.
func (r *reader) readFolder(path string) (train, test *raw.Samples, err error) {
	q := r.request()
	root, err := folders.Scan(path, q.FirstRules)
	if err != nil {
		return nil, nil, err
	}
	trainFolder, testFolder, err := r.chooser().Split(root)
	if err != nil {
		return nil, nil, err
	}
	if q.HasLayout() {
		q.Notef("data.layout is not used: it is only for arrays")
	}
	// With a test set of its own elsewhere, one half of this folder would be read for nothing.
	if o := r.options; trainFolder != nil && testFolder != nil && o.TestPath != "" && o.TestPath != o.Path {
		if path == o.Path {
			q.Notef("%s is not used, since data.test_path is set", testFolder.Path)
			testFolder = nil
		} else {
			q.Notef("%s is not used, since data.test_path gives only the test set", trainFolder.Path)
			trainFolder = nil
		}
	}
	switch {
	case trainFolder == nil:
		test, _, err = r.readParts(testFolder)
		return nil, test, err
	case testFolder == nil:
		return r.readParts(trainFolder)
	}
	return r.readParts(trainFolder, testFolder)
}

func (r *reader) chooser() folders.Chooser {
	c := folders.Chooser{Request: r.request(), Classes: r.options.Classes, Relabel: r.options.Relabel}
	if s := r.options.Schema; s != nil {
		c.Classes = slices.Concat(s.Labels, s.Classes)
		if len(c.Relabel) == 0 {
			c.Relabel = s.Relabel
		}
	}
	return c
}

// readParts reads one set or two: each a folder of images for each class, or else of LEAF files.
// The images of both are read together, so that one refusal lists all the bad ones.
func (r *reader) readParts(parts ...*folders.Folder) (first, second *raw.Samples, err error) {
	var sets [2]*raw.Samples
	var lists []images.List
	var places []int // of each list, among the sets
	for i, part := range parts {
		switch {
		case part.HasClasses():
			var list images.List
			list, err = part.ByClass(r.request())
			lists = append(lists, list)
			places = append(places, i)
		case len(part.LEAFNames()) > 0:
			sets[i], err = r.readLEAF(files.OnDisk(part.Path), part.LEAFNames())
		case part.HasImages():
			err = fmt.Errorf("%s: the images lie in this folder itself, so they have no labels; "+
				"put them in a folder for each class", part.Path)
		default:
			err = fmt.Errorf("%s: %w", part.Path, errNoData)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	if len(lists) > 0 {
		read, err := r.readImages(lists...)
		if err != nil {
			return nil, nil, err
		}
		for i, samples := range read {
			sets[places[i]] = samples
		}
	}
	return sets[0], sets[1], nil
}
