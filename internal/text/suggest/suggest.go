// Package suggest words the errors for misspelt names.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longest bounds the work spent on a name that is not a name at all.
const longest = 80

// Nearest returns the known name that is closest to name, and its edit distance.
func Nearest(name string, known []string) (nearest string, distance int) {
	name = strings.ToLower(name[:min(len(name), longest)])
	for i, candidate := range known {
		d := levenshtein.ComputeDistance(name, strings.ToLower(candidate))
		if i == 0 || d < distance {
			nearest = candidate
			distance = d
		}
	}
	return nearest, distance
}

// Unknown returns the error for a name that is not among the known ones of its kind.
func Unknown(kind, name string, known []string) error {
	nearest, distance := Nearest(name, known)
	typos := max(1, min(2, len(name)/2)) // two edits turn a short name into almost any other
	if nearest != "" && distance <= typos {
		return fmt.Errorf("unknown %s %.80q; did you mean %q?", kind, name, nearest)
	}
	return fmt.Errorf("unknown %s %.80q; choose from %s", kind, name, strings.Join(known, ", "))
}
