package objective

import (
	"math"

	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/numeric/softmax"
	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/models/internal/nn"
	"github.com/starling-learn/starling/node"
)

// maxRanked bounds the samples times the classes of an AUC over more than two, as it keeps and searches a value for each.
const maxRanked = 10_000_000

// classScore is an evaluation under CrossEntropy. Besides its metrics, it has [learning.Details] and a tally.
type classScore struct {
	labels Labels
	p      []float64 // scratch, a probability for each class

	samples, top5 int
	loss          float64 // summed over the samples
	counts        *tally.Classes
	rankings      []tally.Ranking // nil once there are too many values
}

// NewScore implements [nn.Objective]. The metrics are the accuracy, the loss, the balanced accuracy and the AUC.
func (c *CrossEntropy) NewScore(classes int) nn.Score {
	return &classScore{
		labels: c.Labels, p: make([]float64, classes),
		counts: tally.NewClasses(classes), rankings: make([]tally.Ranking, tally.Rankings(classes)),
	}
}

func (s *classScore) Add(sample int, logits []float32) {
	label := s.labels.Label(sample)
	best := softmax.Best(logits)
	s.samples++
	s.loss += crossEntropy(s.p, logits, label)
	s.counts.Add(label, best, 1)
	if rank(logits, label) < 5 {
		s.top5++
	}
	if len(logits) > 2 && s.samples*len(logits) > maxRanked {
		s.rankings = nil
	}
	for i := range s.rankings {
		r := &s.rankings[i]
		class := tally.RankedClass(len(logits), i)
		score := s.logOdds(logits, class, best)
		if class == label {
			r.Positive = append(r.Positive, score)
		} else {
			r.Negative = append(r.Negative, score)
		}
	}
}

// logOdds returns log(p/(1−p)) for a class of the sample whose probabilities are in s.p. It ranks samples
// as p does, and still tells them apart in 32 bits where p is close to 0 or 1.
func (s *classScore) logOdds(logits []float32, class, best int) float32 {
	if len(logits) == 2 {
		return logits[1] - logits[0]
	}
	rest := 1 - s.p[class]
	if class == best { // only here can that difference lose its digits
		rest = 0
		for other, p := range s.p {
			if other != class {
				rest += p
			}
		}
	}
	return float32(math.Log(s.p[class] / rest))
}

func (s *classScore) Metrics() []node.Metric {
	n := float64(s.samples)
	metrics := []node.Metric{
		{Name: learning.Accuracy, Value: s.counts.Accuracy(), Weight: n},
		{Name: learning.Loss, Value: s.loss / n, Weight: n},
		{Name: learning.BalancedAccuracy, Value: s.counts.BalancedAccuracy(), Weight: n},
	}
	if auc := s.auc(); auc != nil {
		metrics = append(metrics, node.Metric{Name: learning.AUC, Value: *auc, Weight: n})
	}
	return metrics
}

// auc returns the mean area of the rankings that have one, or nil if the samples are all of one class.
func (s *classScore) auc() *float64 {
	var sum, count float64
	for _, r := range s.rankings {
		if area, defined := r.AUC(); defined {
			sum += area
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return new(sum / count)
}

func (s *classScore) Details() learning.Details {
	d := learning.Details{Top5: 100 * float64(s.top5) / float64(s.samples), Confusion: s.counts.Confusion}
	if len(s.p) == 2 {
		d.AUC = s.auc()
	}
	return d
}

// Tally returns the counts. The confusion matrix and the histograms serve only to pool samples that are a node's own.
func (s *classScore) Tally(own bool) *tally.Tally {
	counts := *s.counts
	if !own {
		counts.Confusion = nil
	} else if len(s.p) <= tally.MaxSquared {
		for _, r := range s.rankings {
			counts.Histograms = append(counts.Histograms, r.Histogram())
		}
	}
	return &tally.Tally{Own: own, Classes: &counts}
}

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
