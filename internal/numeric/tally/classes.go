package tally

import (
	"errors"
	"slices"
)

// Classes is the tally of a classifier.
type Classes struct {
	// Actual counts the samples by their true class, Predicted by the class that the model gave them,
	// and Correct those for which the two are the same.
	Actual    []int `json:"actual"`
	Predicted []int `json:"predicted"`
	Correct   []int `json:"correct"`
	// Confusion counts the samples by true class and then predicted class. It may be nil.
	Confusion [][]int `json:"confusion,omitempty"`
	// Histograms has one for each of the Rankings, or is nil.
	Histograms []Histogram `json:"histograms,omitempty"`
}

// NewClasses returns an empty tally, which has a confusion matrix unless that would be too large.
func NewClasses(classes int) *Classes {
	c := &Classes{Actual: make([]int, classes), Predicted: make([]int, classes), Correct: make([]int, classes)}
	if classes <= MaxSquared {
		c.Confusion = make([][]int, classes)
		for class := range c.Confusion {
			c.Confusion[class] = make([]int, classes)
		}
	}
	return c
}

// FromConfusion returns the tally that a matrix stands for. What lies outside its square is left out.
func FromConfusion(matrix [][]int) *Classes {
	c := NewClasses(len(matrix))
	for actual, row := range matrix {
		for predicted, count := range row[:min(len(row), len(matrix))] {
			c.Add(actual, predicted, count)
		}
	}
	return c
}

// Add counts some samples of one class that were given the same prediction.
func (c *Classes) Add(actual, predicted, count int) {
	c.Actual[actual] += count
	c.Predicted[predicted] += count
	if actual == predicted {
		c.Correct[actual] += count
	}
	if c.Confusion != nil {
		c.Confusion[actual][predicted] += count
	}
}

// Samples returns how many were counted.
func (c *Classes) Samples() int { return total(c.Actual) }

// Accuracy returns the percentage of the samples that were classified correctly.
func (c *Classes) Accuracy() float64 { return 100 * float64(total(c.Correct)) / float64(c.Samples()) }

// BalancedAccuracy returns the mean of the classes' own accuracies, in percent. A class without samples has none.
func (c *Classes) BalancedAccuracy() float64 {
	sum := 0.0
	present := 0
	for class, samples := range c.Actual {
		if samples > 0 {
			sum += float64(c.Correct[class]) / float64(samples)
			present++
		}
	}
	return 100 * sum / float64(present)
}

// Guess returns the first of the classes with the most samples, and the tally of always guessing it.
func (c *Classes) Guess() (commonest int, guess *Classes) {
	commonest = slices.Index(c.Actual, slices.Max(c.Actual))
	guess = NewClasses(len(c.Actual))
	for class, samples := range c.Actual {
		guess.Add(class, commonest, samples)
	}
	return commonest, guess
}

// NeverPredicted lists the classes that have samples, and that the model gave to none.
func (c *Classes) NeverPredicted() (classes []int) {
	for class, samples := range c.Actual {
		if samples > 0 && c.Predicted[class] == 0 {
			classes = append(classes, class)
		}
	}
	return classes
}

// AUC estimates the area under the ROC curve from the histograms, as the mean over those that have samples on both
// sides. The exact value differs by at most bound. If there is no such histogram, ok is false.
func (c *Classes) AUC() (auc, bound float64, ok bool) {
	used := 0.0
	for _, h := range c.Histograms {
		if area, margin, defined := h.auc(); defined {
			auc += area
			bound += margin
			used++
		}
	}
	if used == 0 {
		return 0, 0, false
	}
	return auc / used, bound / used, true
}

// sumClasses has the optional parts only if every part has them.
func sumClasses(parts []*Classes) *Classes {
	classes := len(parts[0].Actual)
	sum := NewClasses(classes)
	sum.Histograms = make([]Histogram, Rankings(classes))
	for _, part := range parts {
		addTo(sum.Actual, part.Actual)
		addTo(sum.Predicted, part.Predicted)
		addTo(sum.Correct, part.Correct)
		if part.Confusion == nil {
			sum.Confusion = nil
		}
		for class, row := range sum.Confusion {
			addTo(row, part.Confusion[class])
		}
		if part.Histograms == nil {
			sum.Histograms = nil
		}
		for i, h := range sum.Histograms {
			sum.Histograms[i] = h.plus(part.Histograms[i])
		}
	}
	return sum
}

func (c *Classes) check(classes int) error {
	misfit := func(counts []int) bool { return len(counts) != classes || slices.ContainsFunc(counts, outOfRange) }
	if misfit(c.Actual) || misfit(c.Predicted) || misfit(c.Correct) || slices.ContainsFunc(c.Confusion, misfit) {
		return errors.New("they are out of range, or not one for each class")
	}
	samples := c.Samples()
	if samples == 0 || samples > maxCount || total(c.Predicted) != samples {
		return errors.New("the samples and the predictions do not add up")
	}
	for class, correct := range c.Correct {
		if correct > min(c.Actual[class], c.Predicted[class]) {
			return errors.New("a class has more correct predictions than samples")
		}
	}
	if c.Confusion != nil && !c.equalsByClass(FromConfusion(c.Confusion)) {
		return errors.New("the confusion matrix contradicts them")
	}
	return c.checkHistograms()
}

func (c *Classes) equalsByClass(other *Classes) bool {
	return slices.Equal(c.Actual, other.Actual) &&
		slices.Equal(c.Predicted, other.Predicted) &&
		slices.Equal(c.Correct, other.Correct)
}

func (c *Classes) checkHistograms() error {
	if c.Histograms == nil {
		return nil
	}
	classes := len(c.Actual)
	if classes > MaxSquared || len(c.Histograms) != Rankings(classes) {
		return errors.New("the histograms do not fit the classes")
	}
	for i, h := range c.Histograms {
		positives := c.Actual[RankedClass(classes, i)]
		if !h.holds(c.Samples()-positives, positives) {
			return errors.New("a histogram contradicts them")
		}
	}
	return nil
}

func outOfRange(count int) bool { return count < 0 || count > maxCount }

func total(counts []int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

func addTo(dst, counts []int) {
	for i, count := range counts {
		dst[i] += count
	}
}
