package datasets

import (
	"strings"

	"github.com/starling-learn/starling/datasets/internal/raw"
)

// noteUnused names the options that are set, and that mean nothing for this kind of data.
// The schema must have been inferred. hadTest is whether the files had a test set of their own.
func (d *Dataset) noteUnused(o Options, train *raw.Samples, hadTest bool) {
	isTable := train.IsTable()
	isScaled := len(d.Schema.Mean) > 0
	chosen := func(value, byDefault string) bool { return value != "" && value != byDefault }
	var keys []string
	for _, option := range []struct {
		key    string
		unused bool
	}{
		{"test_fraction", hadTest && o.TestPath == "" && o.TestFraction != 0 && o.TestFraction != defaultTestFraction},
		{"mean", !isScaled && len(o.Mean) > 0},
		{"std", !isScaled && len(o.Std) > 0},
		{"label", !isTable && o.Label != ""},
		{"user", train.Users.Codes == nil && o.User != ""},
		{"ignore", !isTable && len(o.Ignore) > 0},
		{"categorical", !isTable && len(o.Categorical) > 0},
		{"missing", !isTable && chosen(o.Missing, "refuse")},
		{"decimal", !isTable && chosen(o.Decimal, "auto")},
		{"encoding", !isTable && chosen(o.Encoding, "auto")},
		{"sheet", !isTable && o.Sheet != ""},
		{"images", o.Images != "" && (isTable || train.Users.Codes == nil)}, // only tables and LEAF have users
		{"resize", isTable && len(o.Resize) > 0},
		{"layout", isTable && chosen(o.Layout, "auto")},
	} {
		if option.unused {
			keys = append(keys, "data."+option.key)
		}
	}
	// Without a path, the config itself knows that these keys are idle, and says so.
	if keys != nil && o.Path != "" {
		d.notef("these keys are set, but have no effect on this data: %s", strings.Join(keys, ", "))
	}
}
