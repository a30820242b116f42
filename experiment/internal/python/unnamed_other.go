//go:build unix && !linux

package python

import "os"

// unnamedFile returns a temporary file that has been removed from its folder.
func unnamedFile() (*os.File, error) {
	f, err := os.CreateTemp("", "starling-")
	if err != nil {
		return nil, err
	}
	return f, os.Remove(f.Name())
}
