package datasets

import (
	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/leaf"
	"github.com/starling-learn/starling/datasets/internal/raw"
)

// readLEAF reads one set from LEAF's files, and from the images that those name if the options give their folder.
func (r *reader) readLEAF(f files.Folder, names []string) (*raw.Samples, error) {
	if r.options.Images == "" {
		return leaf.Read(f, names, r.request())
	}
	pictures, err := leaf.ReadNames(f, names, r.options.Images, r.request())
	if err != nil {
		return nil, err
	}
	sets, err := r.readImages(pictures.List)
	if err != nil {
		return nil, err
	}
	sets[0].Users = pictures.Users
	return sets[0], nil
}
