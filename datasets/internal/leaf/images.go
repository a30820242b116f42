package leaf

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/starling-learn/starling/datasets/internal/files"
	"github.com/starling-learn/starling/datasets/internal/images"
	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/internal/text/textfile"
)

// Pictures is a set whose samples are the names of image files, as CelebA's are.
type Pictures struct {
	images.List
	Users raw.Column
}

// ReadNames is Read for such a set. It finds each file in a folder, and opens none of them.
func ReadNames(f files.Folder, names []string, folder string, q raw.Request) (*Pictures, error) {
	if info, err := os.Stat(folder); err != nil {
		return nil, fmt.Errorf("data.images: %w", textfile.Blame(folder, err))
	} else if !info.IsDir() {
		return nil, fmt.Errorf("data.images: %s is a file; name the folder that holds the images", folder)
	}
	p := new(Pictures)
	err := readFiles(f, names, func(d *json.Decoder, user string) error { return p.addUser(d, user, folder, q) })
	if err != nil {
		return nil, err
	}
	if len(p.Paths) == 0 {
		return nil, noSamples(f, names)
	}
	return p, nil
}

func (p *Pictures) addUser(d *json.Decoder, user, folder string, q raw.Request) error {
	var data struct {
		X []string
		Y []any
	}
	err := d.Decode(&data)
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); wrongType {
		return errors.New("with data.images, x must be a list of the names of images, and y a list of labels")
	}
	if err != nil {
		return err
	}
	if len(data.X) != len(data.Y) {
		return fmt.Errorf("there are %d labels for %d samples", len(data.Y), len(data.X))
	}
	if len(p.Paths)+len(data.X) > limits.Samples {
		return fmt.Errorf("the data is over the limit of %d samples", limits.Samples)
	}
	for i, name := range data.X {
		label, isLabel := labelText(data.Y[i], q)
		if !isLabel {
			return badLabel(i, data.Y[i])
		}
		path, err := findImage(folder, name)
		if err != nil {
			return fmt.Errorf("sample %d: %w", i, err)
		}
		p.Paths = append(p.Paths, path)
		p.Labels = append(p.Labels, label)
		p.Users.Add(user)
	}
	return nil
}

// findImage returns the file that a sample names. CelebA comes as JPEG or as PNG, and its lists always say .jpg.
func findImage(folder, name string) (string, error) {
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("%.80q is not the name of a file within data.images", name)
	}
	path := filepath.Join(folder, name)
	for _, candidate := range []string{path, strings.TrimSuffix(path, filepath.Ext(path)) + ".png"} {
		if info, err := os.Stat(candidate); err == nil && info.Mode().IsRegular() {
			return candidate, nil
		}
	}
	return "", fmt.Errorf("there is no image %.80q in %s, which data.images names", name, folder)
}
