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
		if d := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); i == 0 || d < distance {
			nearest, distance = candidate, d
		}
	}
	return nearest, distance
}

// Unknown returns the error for a name that is not among the known ones of its kind.
func Unknown(kind, name string, known []string) error {
	if nearest, distance := Nearest(name, known); nearest != "" && distance <= max(1, min(2, len(name)/2)) {
		return fmt.Errorf("unknown %s %.80q; did you mean %q?", kind, name, nearest)
	}
	return fmt.Errorf("unknown %s %.80q; choose from %s", kind, name, strings.Join(known, ", "))
}
