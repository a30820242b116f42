package datasets

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

// settleLabels turns the labels that were read into those to learn. Either set may be nil.
func (d *Dataset) settleLabels(o Options, train, test *raw.Samples) error {
	if o.regression() {
		return cmp.Or(parseTargets(train), parseTargets(test))
	}
	mapping := o.Relabel
	if o.Schema != nil && len(mapping) == 0 {
		mapping = o.Schema.Relabel
	}
	// A table's reader has relabelled its cells, as it checks them against the classes line by line.
	if len(mapping) == 0 || cmp.Or(train, test).IsTable() {
		return nil
	}
	unmatched := maps.Clone(mapping)
	for _, samples := range []*raw.Samples{train, test} {
		if samples == nil {
			continue
		}
		for _, label := range samples.Labels.Values {
			delete(unmatched, label)
		}
		samples.Labels = relabelled(&samples.Labels, mapping)
	}
	if len(unmatched) > 0 && o.Schema == nil {
		d.notef("data.relabel names labels that do not occur: %s", vocab.Abbreviate(slices.Sorted(maps.Keys(unmatched))))
	}
	return nil
}

func relabelled(labels *raw.Column, mapping map[string]string) (changed raw.Column) {
	for row := range labels.Codes {
		label, mapped := mapping[labels.At(row)]
		if !mapped {
			label = labels.At(row)
		}
		changed.Add(label)
	}
	return changed
}

// labelledSet applies the schema to what a reader returned. The set takes over the samples' memory.
func (s *Schema) labelledSet(samples *raw.Samples) (*Set, error) {
	set, err := s.unlabelledSet(samples)
	if err != nil {
		return nil, err
	}
	if s.Target != nil {
		set.labels = tenths(samples.Targets)
		set.targets, err = s.Target.scale(samples.Targets)
		return set, err
	}
	set.labels, err = s.classesOf(&samples.Labels)
	return set, err
}

// inferOutputs sets the part of the schema that says what the model's outputs mean.
func (d *Dataset) inferOutputs(o Options, train, test *raw.Samples) error {
	if o.Regression {
		return d.scaleTargets(o, train)
	}
	labels, err := chooseLabels(o.Classes, train, test)
	if err != nil {
		return err
	}
	d.Schema.Labels = labels
	d.Schema.Relabel = maps.Clone(o.Relabel)
	d.Schema.Classes = slices.Clone(labels)
	d.noteLabels(train, test)
	return nil
}

// checkTestLabels refuses a test set on which every answer would count as wrong. Its labels are then
// no labels, as with a folder of unlabelled images, or are spelt in another way.
func checkTestLabels(o Options, train, test *raw.Samples) error {
	// Listed classes say that the labels are meant, as at a site that has few of them.
	meant := len(o.Classes) > 0 || o.Schema != nil || o.regression() || o.firstRules()
	if meant || train == nil || test == nil || slices.ContainsFunc(test.Labels.Values, train.Labels.Has) {
		return nil
	}
	return fmt.Errorf("the test set has no label of the training set: its labels are %s, and those in training are %s; "+
		"name a labelled test set in data.test_path, or map the one spelling to the other with data.relabel",
		vocab.Abbreviate(vocab.Sort(slices.Clone(test.Labels.Values))),
		vocab.Abbreviate(vocab.Sort(slices.Clone(train.Labels.Values))))
}

// chooseLabels returns the labels in the order of their classes: the listed ones, or else those found, sorted.
func chooseLabels(listed []string, train, test *raw.Samples) ([]string, error) {
	if vocab.HasRepeats(listed) {
		return nil, fmt.Errorf("data.classes lists a label twice: %s", vocab.Abbreviate(listed))
	}
	labels := slices.Clone(listed)
	if len(labels) == 0 {
		labels = vocab.Sort(slices.Concat(train.Labels.Values, test.Labels.Values))
	}
	if n := len(labels); n < 2 || n > limits.Classes {
		return nil, fmt.Errorf("the number of different labels must be 2 to %d, and it is %d: %s; "+
			"data.classes can list those that this data lacks", limits.Classes, n, vocab.Abbreviate(labels))
	}
	return labels, nil
}

// noteLabels tells the user if the labels are not the numbers of their classes, or if some cannot be learnt.
func (d *Dataset) noteLabels(train, test *raw.Samples) {
	labels := d.Schema.Labels
	for class, label := range labels {
		if label != strconv.Itoa(class) {
			d.notef("the labels %s become the classes 0 to %d", vocab.Abbreviate(labels), len(labels)-1)
			break
		}
	}
	unseen := slices.DeleteFunc(slices.Clone(test.Labels.Values), train.Labels.Has)
	if len(unseen) > 0 {
		d.notef("these test labels never occur in training: %s", vocab.Abbreviate(vocab.Sort(unseen)))
	}
	untested := slices.DeleteFunc(slices.Clone(train.Labels.Values), test.Labels.Has)
	if len(untested) > 0 {
		d.notef("%s has no test sample of these classes, so its scores say nothing of them: %s", d.Source,
			vocab.Abbreviate(vocab.Sort(untested)))
	}
}

// classesOf returns each row's class. A row may give its class's label or its name, and a label wins over a name.
func (s *Schema) classesOf(labels *raw.Column) ([]int32, error) {
	known := map[string]int32{}
	for _, spellings := range [][]string{s.Classes, s.Labels} {
		for class, label := range spellings {
			known[label] = int32(class)
		}
	}
	classes := make([]int32, len(labels.Codes))
	for row := range classes {
		class, ok := known[labels.At(row)]
		if !ok {
			return nil, fmt.Errorf("the label %.40q is not among the classes %s; data.relabel can map it to one of them",
				labels.At(row), vocab.Abbreviate(s.Labels))
		}
		classes[row] = class
	}
	return classes, nil
}
