package configdiff

import (
	"strconv"

	"github.com/starling-learn/starling/internal/runlog"
)

// The versions of data.rules. A run that was stored before the key existed had the first.
const (
	rulesKey    = "data.rules"
	firstRules  = 1
	LatestRules = 2
)

// StoredRules returns the data.rules of the run in a folder, and false if it holds none that can be read.
func StoredRules(folder *runlog.Folder) (rules int, found bool) {
	settings, err := folder.Settings()
	if err != nil || settings == nil {
		return 0, false
	}
	stored, recorded := settings.Values[rulesKey]
	if !recorded {
		return firstRules, true
	}
	rules, err = strconv.Atoi(stored)
	return rules, err == nil && rules >= firstRules && rules <= LatestRules
}
