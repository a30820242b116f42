package experiment

import (
	"fmt"
	"maps"
	"slices"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/tally"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/optional"
)

// addScores fills in the parts of a summary that say how good the model is. The nodes are in id order.
// Simulated liars have no part in it.
func (r *run) addScores(s *Summary, nodes []role.Report) {
	lies := func(n role.Report) bool { return slices.Contains(optional.List(r.config.Faults.Liars), n.ID) }
	nodes = slices.DeleteFunc(slices.Clone(nodes), lies)
	if len(nodes) == 0 { // this machine has only liars
		return
	}
	for i := range nodes {
		nodes[i].Outcome = r.soundOutcome(nodes[i])
	}
	judged := nodes
	// Where there are hubs, the scores are the last one's: of the coordinator's model, or of the client's answers.
	// A machine without the hubs has only the scores of its own nodes.
	last := len(nodes) - 1
	withheld := r.config.Privacy.On() && r.task.Data.Test.Len() == 0 // the clients have told the hub no scores
	if r.led() && nodes[last].ID == len(r.places)-1 && !withheld {
		judged = nodes[last:]
	}
	whole := poolScores(judged)
	s.Metrics = whole.metrics
	s.Pooled = whole.pooled
	s.TestSamples = whole.samples()

	accuracies := s.ModelAccuracy
	for _, n := range judged {
		if n.Accuracy != nil && s.ModelAccuracy == nil {
			accuracies = append(accuracies, *n.Accuracy)
		}
	}
	if accuracies != nil {
		s.AccuracyMean = new(sum(accuracies) / float64(len(accuracies)))
		s.AccuracyMin = new(slices.Min(accuracies))
	}
	if accuracies != nil && !s.Pooled {
		s.Metrics[learning.Accuracy] = *s.AccuracyMean
	}
	whole.assess(s, r.task.Data.Schema)
	s.Site = r.siteOf(nodes)
}

// soundOutcome returns as much of a node's outcome as can be pooled, since it has come from a message or a file.
func (r *run) soundOutcome(n role.Report) learning.Outcome {
	err := n.Outcome.Check(len(r.task.Data.Schema.Classes))
	if err == nil && !n.Outcome.Empty() {
		return n.Outcome
	}
	if err != nil {
		r.notify(fmt.Sprint("outcome ", n.ID), fmt.Sprintf("the last score of %s is set aside: %v", r.name(n.ID), err))
	}
	if n.TestSamples <= 0 {
		return learning.Outcome{}
	}
	// Without its counts, a node still has its weight in the metrics that are means over samples.
	return learning.Outcome{Score: learning.TestScore(n.Metrics, n.TestSamples)}
}

// siteOf returns the score of this machine's numbered nodes. It is nil without a cluster, or if they have none.
func (r *run) siteOf(nodes []role.Report) *runlog.Site {
	elsewhere := func(n role.Report) bool { return n.ID >= r.nodes || r.places[n.ID].Machine != r.Machine }
	own := poolScores(slices.DeleteFunc(slices.Clone(nodes), elsewhere))
	metrics := learning.Tested(own.metrics)
	if r.machines < 2 || len(metrics) == 0 {
		return nil
	}
	return &runlog.Site{Machine: r.Machine, Metrics: metrics, TestSamples: own.samples()}
}

// scores is what some nodes have measured, taken together.
type scores struct {
	metrics map[string]float64
	pooled  bool // or else the metrics are plain means
	// counts is the tally of the test samples, and predictions that of every node's answers. Both may be nil.
	counts, predictions *tally.Tally
}

func (s scores) samples() int {
	if s.counts == nil {
		return 0
	}
	return s.counts.Samples()
}

// poolScores gives each metric its mean over the nodes, or its value over all their test samples if those differ.
func poolScores(nodes []role.Report) scores {
	s := scores{metrics: meanMetrics(nodes)}
	var outcomes, validations []learning.Outcome
	var tallies []*tally.Tally
	for _, n := range nodes {
		if v := n.Outcome.Validation; v != nil {
			validations = append(validations, *v)
		}
		if len(n.Outcome.Score) > 0 {
			outcomes = append(outcomes, n.Outcome)
		}
		if n.Outcome.Tally != nil {
			tallies = append(tallies, n.Outcome.Tally)
		}
	}
	s.counts, s.pooled = replaceMeans(s.metrics, "", outcomes)
	replaceMeans(s.metrics, learning.ValidationPrefix, validations)
	if s.counts != nil {
		s.predictions = tally.Sum(tallies)
	}
	return s
}

// replaceMeans puts pooled values in place of the means whose names have a prefix, if the nodes' samples differ.
// It returns the tally of the samples, and whether they do differ.
func replaceMeans(means map[string]float64, prefix string, outcomes []learning.Outcome) (*tally.Tally, bool) {
	whole := learning.PoolOutcomes(outcomes)
	own := slices.ContainsFunc(outcomes, learning.Outcome.Own)
	if own { // such a mean must not stand in for a value that the counts do not give
		for _, name := range learning.NeedCounts() {
			delete(means, prefix+name)
		}
	}
	pooled := own || unequalWeights(outcomes)
	if pooled {
		maps.Copy(means, whole.Prefixed(prefix).Values())
	}
	return whole.Tally, pooled
}

func meanMetrics(nodes []role.Report) map[string]float64 {
	values := map[string][]float64{}
	for _, n := range nodes {
		for name, value := range n.Metrics {
			values[name] = append(values[name], value)
		}
	}
	means := map[string]float64{}
	for name, list := range values {
		means[name] = sum(list) / float64(len(list))
	}
	return means
}

// unequalWeights reports whether a metric counts for more at one node than at another.
func unequalWeights(outcomes []learning.Outcome) bool {
	weights := map[string]float64{}
	for _, o := range outcomes {
		for _, m := range o.Score {
			if weight, seen := weights[m.Name]; seen && weight != m.Weight {
				return true
			}
			weights[m.Name] = m.Weight
		}
	}
	return false
}

// rounding is less than one sample changes a score by, and more than a mean over nodes is off by.
const rounding = 1e-9

// assess compares a summary's metrics with the best constant guess, and finds the classes that are never predicted.
func (s scores) assess(summary *Summary, schema datasets.Schema) {
	if s.counts == nil {
		return
	}
	if e := s.counts.Errors; e != nil {
		summary.Baseline = &runlog.Baseline{
			Mean: new(e.Mean), Metrics: map[string]float64{learning.RMSE: e.GuessRMSE()},
			Beaten: summary.Metrics[learning.RMSE] < e.GuessRMSE()*(1-rounding),
		}
		return
	}
	c := s.counts.Classes
	commonest, guess := c.Guess()
	summary.Baseline = &runlog.Baseline{
		Class: new(schema.Classes[commonest]),
		Metrics: map[string]float64{
			learning.Accuracy: guess.Accuracy(), learning.BalancedAccuracy: guess.BalancedAccuracy(),
		},
		Beaten: summary.Metrics[learning.Accuracy] > guess.Accuracy()+rounding,
	}
	for _, class := range s.predictions.Classes.NeverPredicted() {
		never := runlog.ClassCount{Class: schema.Classes[class], Samples: c.Actual[class]}
		summary.NeverPredicted = append(summary.NeverPredicted, never)
	}
	if _, bound, ok := c.AUC(); ok {
		summary.AUCError = &bound
	}
}
