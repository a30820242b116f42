package datasets

import (
	"errors"
	"fmt"
	"slices"

	"github.com/starling-learn/starling/datasets/internal/table"
)

const (
	// maxTrials bounds the loads behind one refusal. Each uncovers what the last one's problems hid: the header
	// hides the label, the label the columns, and the training file the test file.
	maxTrials = 8
	// maxRemedyBytes bounds the lines that a refusal offers.
	maxRemedyBytes = 16 << 10
)

// withRemedies returns what load does. But if that refuses a table, it applies the remedies and loads again, until
// nothing more is wrong or can be remedied. Its error then has the problems of all trials, and the settings of the last.
// So the lines that it offers are known to work.
func withRemedies[T Dataset | Site](o Options, load func(Options) (*T, error)) (*T, error) {
	result, err := load(o)
	if _, isRefusal := errors.AsType[table.Refusal](err); !isRefusal || o.Schema != nil { // a model fixes the settings
		return result, err
	}
	given := o.tableSettings()
	var problems table.Refusal
	seen := map[string]bool{}
	for trial := 0; err != nil && trial < maxTrials; trial++ {
		refusal, isRefusal := errors.AsType[table.Refusal](err)
		if !isRefusal {
			refusal = table.Refusal{{Text: err.Error()}}
		}
		settings := o.tableSettings().Clone()
		remedied := false
		for _, p := range refusal {
			if seen[p.Text] {
				continue
			}
			seen[p.Text] = true
			problems = append(problems, p)
			if p.Remedy != nil {
				p.Remedy(&settings)
				remedied = true
			}
		}
		o.setTableSettings(settings)
		if !remedied || len(settings.Lines(given)) > maxRemedyBytes {
			break
		}
		result, err = load(o)
	}
	lines := o.tableSettings().Lines(given)
	if d, alone := any(result).(*Dataset); alone && err == nil && o.AtSite && d.needsAgreement(o) {
		problems = append(problems, table.Problem{Text: "per-node tables must all have the same scaling and categories; " +
			"set data.mean, data.std and data.categorical, or let the sites exchange totals with data.agree"})
		lines += "\nagree = true"
	}
	return nil, fmt.Errorf("%w%s", problems, offer(lines, err == nil))
}

// needsAgreement reports whether a table's own rows decided something that all sites must have in common.
func (d *Dataset) needsAgreement(o Options) bool {
	hasNumbers := slices.ContainsFunc(d.Schema.Columns, func(c Column) bool { return c.Categories == nil })
	return d.TextColumns != nil || (hasNumbers && !o.scalesTables()) || (o.Regression && o.Target == nil)
}

func (o Options) tableSettings() table.Settings {
	return table.Settings{
		Label: o.Label, Missing: o.Missing, Decimal: o.Decimal, Regression: o.Regression,
		Ignore: o.Ignore, Categorical: o.Categorical, Classes: o.Classes, Relabel: o.Relabel,
	}
}

func (o *Options) setTableSettings(s table.Settings) {
	o.Label = s.Label
	o.Missing = s.Missing
	o.Decimal = s.Decimal
	o.Regression = s.Regression
	o.Ignore = s.Ignore
	o.Categorical = s.Categorical
	o.Classes = s.Classes
	o.Relabel = s.Relabel
}

// offer returns the end of a refusal, with the lines of its remedies if there are any.
func offer(lines string, loads bool) string {
	switch {
	case lines == "":
		return ""
	case len(lines) > maxRemedyBytes:
		return "\nThe lines that would settle this are too long to print; remove such columns from the file."
	case loads:
		return "\nWith these lines the data loads. Check them, and put them in the config, in place of any with the same keys:" +
			"\n[data]\n" + lines
	}
	return "\nThese lines settle a part of that, and the rest needs a correction. " +
		"Put them in the config, in place of any with the same keys:\n[data]\n" + lines
}
