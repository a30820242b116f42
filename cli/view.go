package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/starling-learn/starling/internal/runlog/plan"
)

// viewFlags are the choices of a study's [report] table, on the command line.
type viewFlags struct {
	view                               plan.View
	labels, limits, scales, axisLabels []string
}

func (v *viewFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&v.view.Only, "only", nil,
		"show this `setting`, given by its name or by values such as lr=0.1; may be repeated, and sets the order")
	flags.StringVar(&v.view.Baseline, "baseline", "",
		"the `setting` that the others are compared with, seed by seed (default: the study's, or the first)")
	flags.StringArrayVar(&v.labels, "label", nil,
		"other words for a setting, key or value, as `NAME=TEXT`, or 'NAME = TEXT' if the text has a =; may be repeated")
	flags.StringVar(&v.view.Lines, "lines", "", "the config `key` whose values each get a colour, and a line of the frontier")
	flags.StringSliceVar(&v.view.Metrics, "metrics", nil, "the `scores` to show, with commas; the first is the main one")
	flags.StringSliceVar(&v.view.X, "x", nil, "the `costs` to draw them against, among "+strings.Join(plan.Costs, ", "))
	flags.StringArrayVar(&v.limits, "limit", nil,
		"an axis' limits, as `AXIS=MIN:MAX`, of which one may be left out; may be repeated")
	flags.StringArrayVar(&v.scales, "scale", nil, "an axis' scale, as `AXIS=log` or AXIS=linear; may be repeated")
	flags.StringArrayVar(&v.axisLabels, "axis-label", nil, "an axis' label, as `AXIS=TEXT`; may be repeated")
	flags.StringVar(&v.view.Band, "band", "", "the `kind` of band around a curve: "+strings.Join(plan.Bands, ", "))
	flags.Float64Var(&v.view.Width, "width", 0, "the figures' width, in `inches` (default 4.2)")
}

func (v *viewFlags) parse() (plan.View, error) {
	view := v.view
	view.Labels = map[string]string{}
	view.Axes = map[string]plan.Axis{}
	for _, label := range v.labels {
		// A name such as lr=0.1 has a = of its own.
		name, text, spaced := strings.Cut(label, " = ")
		if last := strings.LastIndex(label, "="); last < 0 {
			return view, fmt.Errorf("--label takes NAME=TEXT, as in topk=Top-k, and not %.60q", label)
		} else if !spaced {
			name = label[:last]
			text = label[last+1:]
		}
		view.Labels[strings.TrimSpace(name)] = strings.TrimSpace(text)
	}
	for _, flag := range []struct {
		name, example string
		given         []string
		set           func(a *plan.Axis, text string) bool
	}{
		{"limit", "accuracy=60:85 or loss=:2", v.limits, setLimits},
		{"scale", "loss=log", v.scales, func(a *plan.Axis, text string) bool {
			a.Scale = text
			return true
		}},
		{"axis-label", "rounds=Epoch", v.axisLabels, func(a *plan.Axis, text string) bool {
			a.Label = text
			return true
		}},
	} {
		for _, given := range flag.given {
			name, text, _ := strings.Cut(given, "=")
			name = strings.TrimSpace(name)
			text = strings.TrimSpace(text)
			axis := view.Axes[name]
			if text == "" || !flag.set(&axis, text) {
				return view, fmt.Errorf("--%s takes an axis and a value, as in %s, and not %.60q", flag.name, flag.example, given)
			}
			view.Axes[name] = axis
		}
	}
	return view, nil
}

// setLimits reports whether the text is MIN:MAX, with at least one of the two.
func setLimits(a *plan.Axis, text string) bool {
	ends := strings.Split(text, ":")
	if len(ends) != 2 || text == ":" {
		return false
	}
	for i, limit := range []**float64{&a.Min, &a.Max} {
		end := strings.TrimSpace(ends[i])
		if end == "" {
			continue
		}
		value, err := strconv.ParseFloat(end, 64)
		if err != nil {
			return false
		}
		*limit = &value
	}
	return true
}
