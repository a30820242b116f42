package modelfile

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/datasets"
)

// CheckSchema refuses to go on training the model at a path on data that is prepared otherwise than its own was, as its
// inputs or outputs would mean something else. It names every difference, and the [data] lines that settle them.
// The size of images is not compared, since a model whose tensors fit both sizes takes both.
//
// measured says that the data's scaling was taken from its rows. Another hold-out moves
// such a scaling a little, so a small difference then gets a note, and is not refused.
func CheckSchema(path string, file, data datasets.Schema, measured bool) (notes []string, err error) {
	c := comparison{file: file, data: data, measured: measured}
	c.outputs()
	if c.columns() {
		c.scaling()
	}
	if c.differences == nil {
		return c.notes, nil
	}
	text := fmt.Sprintf("%s does not fit this run's data:\n  %s\n", path, strings.Join(c.differences, "\n  "))
	if c.lines != nil {
		text += fmt.Sprintf("To prepare the data as the model's was, put this under [data]:\n  %s\n",
			strings.Join(c.lines, "\n  "))
	}
	return nil, fmt.Errorf("%sTo use its weights for something else, save its tensors without the metadata", text)
}

// comparison collects how two schemas differ, and the config's lines that would make the data's like the file's.
type comparison struct {
	file, data datasets.Schema
	measured   bool

	differences, lines, notes []string
}

func (c *comparison) differ(format string, args ...any) {
	c.differences = append(c.differences, fmt.Sprintf(format, args...))
}

func (c *comparison) settle(key, value string) { c.lines = append(c.lines, key+" = "+value) }

func (c *comparison) outputs() {
	file, data := c.file, c.data
	switch {
	case file.Target != nil && data.Target != nil:
		c.targets(*file.Target, *data.Target)
	case file.Target != nil:
		c.differ("it predicts a number, and this run predicts classes")
		c.settle("task", `"regression"`)
	case data.Target != nil:
		c.differ("it predicts classes, and this run predicts a number")
		c.settle("task", `"classification"`)
	case !slices.Equal(file.Labels, data.Labels) && !slices.Equal(file.Classes, data.Classes):
		c.classes()
	default:
		c.relabelling()
	}
}

// relabelling notes a label that counts as one class in the model's files, and as another here.
// That is not refused, since the new files may hold the classes themselves.
func (c *comparison) relabelling() {
	for _, mapped := range []map[string]string{c.file.Relabel, c.data.Relabel} {
		for _, label := range slices.Sorted(maps.Keys(mapped)) {
			theirs, ours := cmp.Or(c.file.Relabel[label], label), cmp.Or(c.data.Relabel[label], label)
			if theirs != ours && slices.Contains(c.file.Labels, theirs) && slices.Contains(c.data.Labels, ours) {
				c.notes = append(c.notes, fmt.Sprintf("warning: model.init was trained with the label %.40q counting as "+
					"%.40q, and here it counts as %.40q; check data.relabel", label, theirs, ours))
				return
			}
		}
	}
}

// targets allows for other rows of one population. The trainer converts the model to their scaling.
func (c *comparison) targets(file, data datasets.Target) {
	const (
		farShift = 3 // deviations between the means
		farRatio = 5 // of the deviations
	)
	narrow, wide := min(file.Std, data.Std), max(file.Std, data.Std)
	if math.Abs(file.Mean-data.Mean) <= farShift*wide && wide <= farRatio*narrow {
		return
	}
	c.differ("its targets had the mean %.6g and the deviation %.6g, and these have %.6g and %.6g; "+
		"check data.label, and the unit", file.Mean, file.Std, data.Mean, data.Std)
	if label := c.file.LabelColumn; label != "" && !strings.EqualFold(label, c.data.LabelColumn) {
		c.settle("label", strconv.Quote(label))
	}
}

func (c *comparison) classes() {
	file, data := c.file.Labels, c.data.Labels
	unknown := without(data, file)
	switch {
	case len(unknown) > 0:
		c.differ("its classes are %s, and the data has %s; data.relabel can map labels to its classes",
			brief(file), brief(unknown))
	case len(file) == len(data):
		c.differ("its classes are in another order: %s, and here %s", brief(file), brief(data))
	default:
		c.differ("it has the classes %s, which the data lacks", brief(without(file, data)))
	}
	c.settle("classes", list(file, strconv.Quote))
	if relabel := c.file.Relabel; len(relabel) > 0 && !maps.Equal(relabel, c.data.Relabel) {
		var pairs []string
		for _, from := range slices.Sorted(maps.Keys(relabel)) {
			pairs = append(pairs, fmt.Sprintf("%q = %q", from, relabel[from]))
		}
		c.settle("relabel", "{"+strings.Join(pairs, ", ")+"}")
	}
}

// columns reports whether the scaling can be compared: it can once the lines so far give the data the file's columns.
func (c *comparison) columns() bool {
	if len(c.file.Columns) == 0 || len(c.data.Columns) == 0 { // arrays have no names to compare
		return true
	}
	file, data := columnNames(c.file), columnNames(c.data)
	extra := without(data, file)
	if missing := without(file, data); len(missing) > 0 {
		c.differ("it takes the columns %s, which are not among this run's %s", brief(missing), brief(data))
		return false
	}
	if len(extra) > 0 {
		c.differ("it does not take the columns %s; add them to data.ignore", brief(extra))
	}
	if !slices.Equal(file, without(data, extra)) {
		c.differ("its columns are in another order: %s, and here %s; move the table's columns", brief(file), brief(data))
	}
	c.categories()
	return true
}

func (c *comparison) categories() {
	ours := map[string][]string{}
	for _, column := range c.data.Columns {
		ours[strings.ToLower(column.Name)] = column.Categories
	}
	var entries []string
	same := true
	for _, column := range c.file.Columns {
		if len(column.Categories) > 0 {
			entries = append(entries, column.Name+"="+strings.Join(column.Categories, "|"))
		}
		if here := ours[strings.ToLower(column.Name)]; !slices.Equal(column.Categories, here) {
			c.differ("its column %.40q has the categories %s, and here %s", column.Name, brief(column.Categories), brief(here))
			same = false
		}
	}
	if !same {
		c.settle("categorical", list(entries, strconv.Quote))
	}
}

// scale is what is done to one column of numbers, or one channel.
type scale struct {
	name      string
	mean, std float32
}

// scalesOf lists them in the order of data.mean and data.std.
func scalesOf(s datasets.Schema) (scales []scale) {
	if len(s.Columns) == 0 {
		for channel := range min(len(s.Mean), len(s.Std)) {
			scales = append(scales, scale{fmt.Sprint("channel ", channel), s.Mean[channel], s.Std[channel]})
		}
	}
	at := 0
	for _, column := range s.Columns {
		if len(column.Categories) == 0 && at < min(len(s.Mean), len(s.Std)) {
			scales = append(scales, scale{fmt.Sprintf("column %.40q", column.Name), s.Mean[at], s.Std[at]})
		}
		at += max(1, len(column.Categories))
	}
	return scales
}

func (c *comparison) scaling() {
	file, data := scalesOf(c.file), scalesOf(c.data)
	if len(c.file.Columns) > 0 && len(c.data.Columns) > 0 {
		data = matchByName(file, data)
	}
	var slight string // the first such difference
	for i := range max(len(file), len(data)) {
		theirs, ours := scaleAt(file, i), scaleAt(data, i)
		if theirs.within(rounding, ours) {
			continue
		}
		difference := fmt.Sprintf("%s had the mean %v and the deviation %v, and here has %v and %v",
			cmp.Or(theirs.name, ours.name), theirs.mean, theirs.std, ours.mean, ours.std)
		if !c.measured || !theirs.within(sampling, ours) {
			c.differ("its scaling is another: %s", difference)
			c.settleScaling(file)
			return
		}
		slight = cmp.Or(slight, difference)
	}
	if slight != "" {
		c.notes = append(c.notes,
			"model.init was trained with a slightly different scaling, and will adapt to this one: "+slight)
	}
}

// These say by how many deviations a mean or a deviation may differ from the file's.
const (
	rounding = 1e-3 // for values that were copied with a few digits
	sampling = 0.25 // for other rows of one population
)

func (s scale) within(deviations float64, other scale) bool {
	tolerance := deviations * float64(s.std)
	return math.Abs(float64(s.mean-other.mean)) <= tolerance && math.Abs(float64(s.std-other.std)) <= tolerance
}

// matchByName returns the data's scales in the file's order. A column that is not of numbers here gets the file's.
func matchByName(file, data []scale) []scale {
	byName := map[string]scale{}
	for _, s := range slices.Concat(file, data) {
		byName[strings.ToLower(s.name)] = s
	}
	matched := make([]scale, len(file))
	for i, s := range file {
		matched[i] = byName[strings.ToLower(s.name)]
	}
	return matched
}

// scaleAt allows for arrays of floats, which have no scales and are used as they are.
func scaleAt(scales []scale, i int) scale {
	switch {
	case len(scales) == 0:
		return scale{std: 1}
	case i >= len(scales): // the tensors will not fit, and that error says more
		return scales[0]
	}
	return scales[i]
}

func (c *comparison) settleScaling(file []scale) {
	if len(c.data.Mean) == 0 { // no key scales an array of floats
		return
	}
	if file == nil {
		file = []scale{{std: 1}}
	}
	c.settle("mean", list(file, func(s scale) string { return fmt.Sprint(s.mean) }))
	c.settle("std", list(file, func(s scale) string { return fmt.Sprint(s.std) }))
}

// columnNames returns them in lower case, as they match in any.
func columnNames(s datasets.Schema) (names []string) {
	for _, column := range s.Columns {
		names = append(names, strings.ToLower(column.Name))
	}
	return names
}

// without returns the names that are not among the others.
func without(names, others []string) []string {
	among := map[string]bool{}
	for _, name := range others {
		among[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return among[name] })
}

// brief quotes the first few names.
func brief(names []string) string {
	const shown = 12
	if len(names) > shown {
		return fmt.Sprintf("%.40q and %d more", names[:shown], len(names)-shown)
	}
	return fmt.Sprintf("%.40q", names)
}
