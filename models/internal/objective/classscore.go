package objective

import (
	"slices"
	"sort"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/softmax"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/node"
)

// maxConfusion is the most classes for which a confusion matrix is kept, as its size is their square.
const maxConfusion = 100

// classScore is an evaluation under CrossEntropy. Besides its metrics, it has [learning.Details].
type classScore struct {
	labels Labels
	p      []float64 // scratch, a probability for each class

	samples, top1, top5 int
	loss                float64      // summed over the samples
	confusion           [][]int      // by true class and then predicted class
	margins             [2][]float32 // by true class, if there are two: logit 1 less logit 0
}

// NewScore implements [nn.Objective]. The metrics are the accuracy and the loss.
func (c *CrossEntropy) NewScore(classes int) nn.Score {
	s := &classScore{labels: c.Labels, p: make([]float64, classes)}
	if classes <= maxConfusion {
		s.confusion = make([][]int, classes)
		for class := range s.confusion {
			s.confusion[class] = make([]int, classes)
		}
	}
	return s
}

func (s *classScore) Add(sample int, logits []float32) {
	label := s.labels.Label(sample)
	s.samples++
	s.loss += crossEntropy(s.p, logits, label)
	ahead := rank(logits, label)
	if ahead == 0 {
		s.top1++
	}
	if ahead < 5 {
		s.top5++
	}
	if s.confusion != nil {
		s.confusion[label][softmax.Best(logits)]++
	}
	if len(logits) == 2 {
		s.margins[label] = append(s.margins[label], logits[1]-logits[0])
	}
}

func (s *classScore) Metrics() []node.Metric {
	n := float64(s.samples)
	return []node.Metric{
		{Name: learning.Accuracy, Value: s.percent(s.top1), Weight: n},
		{Name: learning.Loss, Value: s.loss / n, Weight: n},
	}
}

func (s *classScore) Details() learning.Details {
	return learning.Details{Top5: s.percent(s.top5), Confusion: s.confusion, AUC: auc(s.margins[0], s.margins[1])}
}

func (s *classScore) percent(count int) float64 { return 100 * float64(count) / float64(s.samples) }

// rank counts the classes that beat label. Ties go to the lower class, as in softmax.Best.
func rank(logits []float32, label int) int {
	ahead := 0
	for class, v := range logits {
		if v > logits[label] || (v == logits[label] && class < label) {
			ahead++
		}
	}
	return ahead
}

// auc returns the area under the ROC curve, which is the chance that a positive sample scores above
// a negative one, with a tie counting half. It is nil unless there are both. It sorts negative.
//
// The pairs are counted in integers. Integrating gonum's stat.ROC takes as much code, and rounds
// at every point of the curve, which changes the last bits.
func auc(negative, positive []float32) *float64 {
	if len(negative) == 0 || len(positive) == 0 {
		return nil
	}
	slices.Sort(negative)
	halfWins := 0
	for _, v := range positive {
		below := sort.Search(len(negative), func(i int) bool { return negative[i] >= v })
		belowOrTied := sort.Search(len(negative), func(i int) bool { return negative[i] > v })
		halfWins += below + belowOrTied
	}
	return new(float64(halfWins) / 2 / float64(len(negative)) / float64(len(positive)))
}
