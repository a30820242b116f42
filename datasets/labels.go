package datasets

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/starling-learn/starling/datasets/internal/limits"
	"github.com/starling-learn/starling/datasets/internal/raw"
	"github.com/starling-learn/starling/datasets/internal/vocab"
)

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
		d.Schema.Target = targetScaling(train.Targets)
		return nil
	}
	labels, err := chooseLabels(o.Classes, train, test)
	if err != nil {
		return err
	}
	d.Schema.Labels = labels
	d.Schema.Classes = slices.Clone(labels)
	d.noteLabels(train, test)
	return nil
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
			return nil, fmt.Errorf("the label %.40q is not among the classes %s",
				labels.At(row), vocab.Abbreviate(s.Labels))
		}
		classes[row] = class
	}
	return classes, nil
}
