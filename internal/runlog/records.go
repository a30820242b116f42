// Package runlog writes and reads run folders. docs/run-folder.md describes the format.
package runlog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Format is the version of the folder's layout and of its JSON files.
const Format = 1

// The values of Summary.Status.
const (
	Complete    = "complete"
	Degraded    = "degraded"
	Interrupted = "interrupted"
	Failed      = "failed"
)

// Summary is summary.json. A pointer is nil where the value does not apply or was never measured.
type Summary struct {
	Format       int      `json:"format"`
	Mode         string   `json:"mode"`
	Status       string   `json:"status"`
	Error        string   `json:"error,omitempty"`
	Rounds       int      `json:"rounds"`
	Seconds      float64  `json:"seconds"`
	BytesSent    int64    `json:"bytes_sent"`
	AccuracyMean *float64 `json:"accuracy_mean"`
	AccuracyMin  *float64 `json:"accuracy_min"`
	// Metrics has each named metric, over the same nodes as AccuracyMean.
	// It is their mean, or if Pooled is set, the value over all their test samples.
	Metrics map[string]float64 `json:"metrics,omitempty"`
	// Pooled is set if the nodes have test samples of their own, so that each counts by how many it has.
	Pooled bool `json:"pooled,omitempty"`
	// TestSamples is how many the metrics are of. Like the next three, it is known only for the built-in models.
	TestSamples int `json:"test_samples,omitempty"`
	// AUCError is the most by which a pooled AUC can differ from the exact one.
	AUCError *float64 `json:"auc_error,omitempty"`
	// Baseline compares the model with a constant guess.
	Baseline *Baseline `json:"baseline,omitempty"`
	// NeverPredicted lists the classes that have test samples, and that no model gave to any sample.
	NeverPredicted []ClassCount `json:"never_predicted,omitempty"`
	// Site is this machine's own part of a run on several. It is nil if its numbered nodes have no score.
	Site *Site `json:"site,omitempty"`
	// Privacy is nil without differential privacy.
	Privacy *Privacy `json:"privacy,omitempty"`

	// TimeUp is set if the run ended at its duration, and not at its rounds.
	TimeUp bool `json:"time_up,omitempty"`
	// Duration is then that duration, in seconds.
	Duration float64 `json:"duration,omitempty"`
	// RealSeconds is how long a run on the virtual clock really took. Seconds is then simulated time.
	RealSeconds *float64 `json:"real_seconds,omitempty"`

	Kernel string `json:"kernel"`
	// Version is that of the Starling that wrote the summary, with its commit.
	Version string `json:"version,omitempty"`
	// CutOff lists the machines that trained as a minority, out of reach of the rest.
	CutOff []int `json:"cut_off,omitempty"`
	// MissingMachines did not report, so their nodes are not listed.
	MissingMachines []int `json:"missing_machines,omitempty"`
	// Sites has the names of the machines, by number, if the run has a roster.
	Sites []string `json:"sites,omitempty"`
	// BytesRelayed is set only by a site without nodes. Such a site writes no summary, and knows no scores.
	BytesRelayed *int64 `json:"-"`

	ModeResults

	Coordinator *NodeSummary  `json:"coordinator,omitempty"`
	Client      *NodeSummary  `json:"client,omitempty"`
	Nodes       []NodeSummary `json:"nodes"`
}

// HasLasted reports whether a run ended because its time was up, and would with this duration too.
func HasLasted(s *Summary, duration time.Duration) bool {
	lasted := max(s.Duration, s.Seconds)
	if s.Coordinator != nil { // a client may have worked on after the last round
		lasted = max(s.Duration, s.Coordinator.Seconds)
	}
	if slices.ContainsFunc(s.Nodes, func(n NodeSummary) bool { return n.OutOfTime }) {
		lasted = s.Duration // without the barrier, that one node has outlasted it says nothing of the others
	}
	return s.TimeUp && duration > 0 && duration.Seconds() <= lasted
}

// NameMachines words some machines' numbers, by their sites' names if they have those.
func NameMachines(s *Summary, machines []int) string {
	var names []string
	for _, m := range machines {
		if m < 0 || m >= len(s.Sites) {
			return fmt.Sprint("machines ", machines)
		}
		names = append(names, s.Sites[m])
	}
	if len(names) == 1 {
		return "site " + names[0]
	}
	return "sites " + strings.Join(names, ", ")
}

// Baseline is the best constant guess for the test samples: their commonest Class, or their Mean.
type Baseline struct {
	Class *string  `json:"class,omitempty"`
	Mean  *float64 `json:"mean,omitempty"`
	// Metrics has the guess's accuracy and balanced accuracy, or its RMSE.
	Metrics map[string]float64 `json:"metrics"`
	// Beaten reports whether the model has a higher accuracy than the guess, or a lower RMSE.
	Beaten bool `json:"beaten"`
}

// ClassCount is a class's name, and how many of the test samples it has.
type ClassCount struct {
	Class   string `json:"class"`
	Samples int    `json:"samples"`
}

// Site is the score of one machine's nodes.
type Site struct {
	Machine int `json:"machine"`
	// Metrics and TestSamples are as in Summary, for these nodes alone.
	Metrics     map[string]float64 `json:"metrics"`
	TestSamples int                `json:"test_samples,omitempty"`
}

// ModeResults are the parts of a summary that only some modes have.
type ModeResults struct {
	LevelAccuracy []float64 `json:"level_accuracy,omitempty"`
	LevelTop5     []float64 `json:"level_top5,omitempty"`
	LevelRMSE     []float64 `json:"level_rmse,omitempty"`

	Waits         *int      `json:"waits,omitempty"`
	ModelAccuracy []float64 `json:"model_accuracy,omitempty"`
	ModelRMSE     []float64 `json:"model_rmse,omitempty"`

	LatencyMS             *Latency `json:"latency_ms,omitempty"`
	Reconstructed         *int     `json:"reconstructed,omitempty"`
	ReconstructedAccuracy *float64 `json:"reconstructed_accuracy,omitempty"`
	DegradedAccuracy      *float64 `json:"degraded_accuracy,omitempty"`
}

// Latency is a distribution of query times, in milliseconds.
type Latency struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P995 float64 `json:"p995"`
	P999 float64 `json:"p999"`
}

// NodeSummary is one node's outcome.
type NodeSummary struct {
	ID int `json:"id"`
	// Site is the name of its site, if the run has a roster.
	Site string `json:"site,omitempty"`
	Totals
	// Metrics has the latest value of each metric, by name.
	Metrics     map[string]float64 `json:"metrics,omitempty"`
	ModelSHA256 string             `json:"model_sha256,omitempty"`
	// TestSamples is how many the latest evaluation was of, for the built-in models.
	TestSamples int `json:"test_samples,omitempty"`
	// Level is a ScaleFL client's.
	Level *int `json:"level,omitempty"`
	// Labels counts the node's training samples by class.
	Labels []int `json:"labels,omitempty"`
	// Privacy is set if the node adds noise for differential privacy.
	Privacy *Spent `json:"privacy,omitempty"`
	// Liar is set if the node is one of faults.liars. Its scores are then in no mean.
	Liar bool `json:"liar,omitempty"`
	// LeftOut counts, by peer, how often the node's robust rule has left that one out.
	LeftOut map[int]int `json:"left_out,omitempty"`
}

// OwnMetrics returns a summary's metrics without those that every report and table has a place for.
func OwnMetrics(all map[string]float64) map[string]float64 {
	own := maps.Clone(all)
	for _, name := range []string{"accuracy", "loss", "train_loss"} {
		delete(own, name)
	}
	return own
}

// Totals is what a node has done so far, across resumes.
type Totals struct {
	Rounds   int      `json:"rounds"`
	Seconds  float64  `json:"seconds"`
	Accuracy *float64 `json:"accuracy,omitempty"` // at the last evaluation
	Loss     *float64 `json:"loss,omitempty"`
	// TrainLoss is that of the last round in which the node trained or aggregated.
	TrainLoss *float64 `json:"train_loss,omitempty"`
	// Metrics has the latest of the others. It is a pointer so that Totals can be compared.
	Metrics   *map[string]float64 `json:"metrics,omitempty"`
	BytesSent int64               `json:"bytes_sent"`
	Missed    int                 `json:"missed"`
	Rejected  int                 `json:"rejected,omitempty"` // frames that were dropped as bad
	Skipped   int                 `json:"skipped,omitempty"`  // rounds that passed while the node was away
	Rejoined  int                 `json:"rejoined,omitempty"` // times that it restarted into a running cluster
	Adopted   int                 `json:"adopted,omitempty"`  // times that it took another node's model for want of its own
	Time      Time                `json:"time"`
	// IndexBytesSent is the part of BytesSent that was the indices of sparse messages.
	IndexBytesSent int64 `json:"index_bytes_sent,omitempty"`
	// OutOfTime is set if a node without the barrier has evaluated its latest round as the last that the duration allows.
	OutOfTime bool `json:"out_of_time,omitempty"`
}

// Score takes the scores of a line, if it has any, as the latest.
func (t *Totals) Score(m Metrics) {
	t.Accuracy = cmp.Or(m.Accuracy, t.Accuracy)
	t.Loss = cmp.Or(m.Loss, t.Loss)
	t.TrainLoss = cmp.Or(m.TrainLoss, t.TrainLoss)
	if len(m.Metrics) == 0 {
		return
	}
	latest := map[string]float64{} // a new one, as copies of the totals share the old
	if t.Metrics != nil {
		maps.Copy(latest, *t.Metrics)
	}
	maps.Copy(latest, m.Metrics)
	t.Metrics = &latest
}

// Degraded reports whether the node went on without something.
func (t Totals) Degraded() bool { return t.Missed+t.Skipped+t.Rejoined+t.Adopted > 0 }

// Time is the seconds that a node spent on a core, by task. The rest it waited, for peers or for a core.
type Time struct {
	Train    float64 `json:"train"`
	Share    float64 `json:"share"`
	Evaluate float64 `json:"evaluate"`
}

// Metrics is a line of metrics.jsonl.
type Metrics struct {
	Round     int      `json:"round"`
	Seconds   float64  `json:"seconds"`
	TrainLoss *float64 `json:"train_loss,omitempty"`
	BytesSent int64    `json:"bytes_sent"`
	Missed    int      `json:"missed,omitempty"`
	// IndexBytesSent is as in Totals.
	IndexBytesSent int64 `json:"index_bytes_sent,omitempty"`

	Accuracy   *float64  `json:"accuracy,omitempty"`
	Loss       *float64  `json:"loss,omitempty"`
	AUC        *float64  `json:"auc,omitempty"`
	Confusion  [][]int   `json:"confusion,omitempty"`
	Projection []float32 `json:"projection,omitempty"`
	// TestSamples is how many an evaluation was of. Only the built-in models give it.
	TestSamples int `json:"test_samples,omitempty"`

	// Metrics has whatever else the learner measured, by name.
	Metrics map[string]float64 `json:"metrics,omitempty"`

	// Staleness has, for each model or change that was merged without the barrier, by how many rounds it was behind.
	Staleness []int `json:"staleness,omitempty"`
	// Age is the rounds of training behind a gossip peer's model without the barrier, its own and others'.
	Age int `json:"age,omitempty"`

	// The federated modes.
	Clients       []int     `json:"clients,omitempty"`
	Top5          *float64  `json:"top5,omitempty"`
	LevelAccuracy []float64 `json:"level_accuracy,omitempty"`
	LevelTop5     []float64 `json:"level_top5,omitempty"`
	LevelRMSE     []float64 `json:"level_rmse,omitempty"`
	LocalAccuracy *float64  `json:"local_accuracy,omitempty"`
	LocalRMSE     *float64  `json:"local_rmse,omitempty"`

	// Coded training.
	Model         *int      `json:"model,omitempty"`
	ModelAccuracy []float64 `json:"model_accuracy,omitempty"`
	ModelRMSE     []float64 `json:"model_rmse,omitempty"`
	SlotSeconds   float64   `json:"slot_seconds,omitempty"`
	Late          []int     `json:"late,omitempty"`
	Waited        bool      `json:"waited,omitempty"`
}

// Event is a line of events.jsonl: something out of the ordinary.
type Event struct {
	Time    string  `json:"time"`
	Round   int     `json:"round"` // the one under way, from 1
	Seconds float64 `json:"seconds"`
	Event   string  `json:"event"`
	Peer    *int    `json:"peer,omitempty"`
	Detail  string  `json:"detail,omitempty"`
}

// Query is a line of queries.jsonl.
type Query struct {
	Query         int     `json:"query"`
	LatencyMS     float64 `json:"latency_ms"`
	Correct       bool    `json:"correct"`
	Reconstructed bool    `json:"reconstructed,omitempty"`
}
