// Package tomlfile reads the TOML that users write. It words syntax errors for them, and knows the line of each value.
package tomlfile

import "github.com/pelletier/go-toml/v2"

// MaxBytes bounds a file.
const MaxBytes = 1 << 20

// Document is a decoded file.
type Document struct {
	Name   string
	Values map[string]any

	places map[string]place // by path
}

// Parse decodes the text of a file. Errors start with its name and the line.
func Parse(name, text string) (*Document, error) {
	d := &Document{Name: name}
	if err := toml.Unmarshal([]byte(text), &d.Values); err != nil {
		return nil, syntaxError(name, text, err)
	}
	d.places = findPlaces(text)
	return d, nil
}
