package experiment

import (
	"fmt"
	"slices"
	"strings"

	"github.com/starling-learn/starling/configs"
)

// ignoredNotes words the keys that the user has set in vain. Those that a Python learner takes over get their own note.
func ignoredNotes(c *configs.Config, keys []string) (notes []string) {
	native := c.Clone()
	native.Python.Learner = ""
	idleAnyway := native.Ignored()
	var takenOver, others []string
	for _, key := range keys {
		if c.Python.Learner != "" && !slices.Contains(idleAnyway, key) {
			takenOver = append(takenOver, key)
		} else {
			others = append(others, key)
		}
	}
	if takenOver != nil {
		notes = append(notes, fmt.Sprintf("a Python learner has its own model and training, so these keys have no effect: %s; "+
			"[python.options] passes values to it", strings.Join(takenOver, ", ")))
	}
	if others != nil {
		notes = append(notes, "these keys are set, but have no effect with the other settings: "+strings.Join(others, ", "))
	}
	return notes
}
