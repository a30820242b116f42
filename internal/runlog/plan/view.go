package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// View holds a user's choices about tables and figures. It is the [report] table of a study.
// The zero value leaves every choice open.
type View struct {
	// Baseline is the setting that the others are compared with, seed by seed.
	Baseline string `json:"baseline,omitempty" toml:"baseline"`
	// Only names the settings to show, in their order.
	Only []string `json:"only,omitempty" toml:"only"`
	// Labels gives other words for settings, values and keys.
	Labels map[string]string `json:"labels,omitempty" toml:"labels"`
	// Lines is the key whose values each get a colour, and a line of the frontier.
	Lines string `json:"lines,omitempty" toml:"lines"`
	// Metrics are the scores to show. Settings are compared by the first.
	Metrics []string `json:"metrics,omitempty" toml:"metrics"`
	// X lists what the curves are drawn against, from Costs.
	X []string `json:"x,omitempty" toml:"x"`
	// Axes holds the choices for each quantity's axis, in all figures that have it.
	Axes map[string]Axis `json:"axes,omitempty" toml:"axes"`
	// Band is what the band around a curve spans, from Bands.
	Band string `json:"band,omitempty" toml:"band"`
	// Width is that of a figure, in inches.
	Width float64 `json:"width,omitempty" toml:"width"`
}

// Axis is how one quantity is laid out in figures.
type Axis struct {
	Label string   `json:"label,omitempty" toml:"label"`
	Min   *float64 `json:"min,omitempty" toml:"min"`
	Max   *float64 `json:"max,omitempty" toml:"max"`
	Scale string   `json:"scale,omitempty" toml:"scale"` // linear or log
}

// The values of View.X and View.Band.
var (
	Costs = []string{"rounds", "bytes", "node-bytes", "seconds"}
	Bands = []string{"range", "ci95", "none"}
)

// The bounds on a view. Within them, a figure has room for its text.
const (
	minWidth = 2.5
	maxWidth = 20
	maxLabel = 200
)

// Check refuses the choices that suit no runs at all.
func (v View) Check() error {
	for _, x := range v.X {
		if !slices.Contains(Costs, x) {
			return fmt.Errorf("x must be among %s, not %q", strings.Join(Costs, ", "), x)
		}
	}
	if v.Band != "" && !slices.Contains(Bands, v.Band) {
		return fmt.Errorf("band must be one of %s, not %q", strings.Join(Bands, ", "), v.Band)
	}
	if inRange := v.Width >= minWidth && v.Width <= maxWidth; v.Width != 0 && !inRange {
		return fmt.Errorf("width must be %v to %v inches, not %v", minWidth, maxWidth, v.Width)
	}
	for _, name := range slices.Sorted(maps.Keys(v.Labels)) {
		if label := v.Labels[name]; strings.TrimSpace(label) == "" || len(label) > maxLabel {
			return fmt.Errorf("the label for %q must have 1 to %d bytes", name, maxLabel)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.Axes)) {
		if err := v.Axes[name].check(); err != nil {
			return fmt.Errorf("the axis %q: %w", name, err)
		}
	}
	return nil
}

func (a Axis) check() error {
	const largest = 1e100
	for _, limit := range []*float64{a.Min, a.Max} {
		switch {
		case limit == nil:
		case math.IsNaN(*limit) || math.Abs(*limit) > largest:
			return fmt.Errorf("a limit must be within ±%v, not %v; leave it out for an open end", largest, *limit)
		case a.Scale == "log" && *limit <= 0:
			return fmt.Errorf("the limits of a log scale must be above 0, not %v", *limit)
		}
	}
	switch {
	case a.Min != nil && a.Max != nil && *a.Min >= *a.Max:
		return fmt.Errorf("the lower limit, %v, must be below the upper one, %v", *a.Min, *a.Max)
	case a.Scale != "" && a.Scale != "linear" && a.Scale != "log":
		return fmt.Errorf("the scale must be linear or log, not %q", a.Scale)
	case len(a.Label) > maxLabel:
		return errors.New("the label is too long")
	}
	return nil
}

// Over returns the view, with the choices that it leaves open taken from another.
func (v View) Over(base View) View {
	v.Baseline = cmp.Or(v.Baseline, base.Baseline)
	v.Lines = cmp.Or(v.Lines, base.Lines)
	v.Band = cmp.Or(v.Band, base.Band)
	v.Width = cmp.Or(v.Width, base.Width)
	v.Only = listOr(v.Only, base.Only)
	v.Metrics = listOr(v.Metrics, base.Metrics)
	v.X = listOr(v.X, base.X)

	labels := map[string]string{}
	maps.Copy(labels, base.Labels)
	maps.Copy(labels, v.Labels)
	v.Labels = labels

	axes := map[string]Axis{}
	maps.Copy(axes, base.Axes)
	for name, a := range v.Axes {
		b := axes[name]
		axes[name] = Axis{cmp.Or(a.Label, b.Label), cmp.Or(a.Min, b.Min), cmp.Or(a.Max, b.Max), cmp.Or(a.Scale, b.Scale)}
	}
	v.Axes = axes
	return v
}

func listOr(first, second []string) []string {
	if len(first) > 0 {
		return first
	}
	return second
}
