package export

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/internal/runlog"
)

// This file says what each CSV file holds of a run.

// namedColumns are the columns of a learner's own metrics, which come after the fixed ones.
type namedColumns map[string]bool

func (n namedColumns) include(metrics map[string]float64) {
	for name := range metrics {
		n[name] = true
	}
}

// layOut returns all the columns, and a function that gives a record's cells for the named ones. The prefix
// keeps a metric's name from being that of a fixed column, and from being taken for a formula.
func (n namedColumns) layOut(fixed string) (columns []string, cells func(metrics map[string]float64) []any) {
	names := slices.Sorted(maps.Keys(n))
	columns = strings.Fields(fixed)
	for _, name := range names {
		columns = append(columns, "metrics."+name)
	}
	return columns, func(metrics map[string]float64) []any {
		values := make([]any, len(names))
		for i, name := range names {
			if value, measured := metrics[name]; measured {
				values[i] = value
			}
		}
		return values
	}
}

func (r *run) metrics() (table, error) {
	// The header comes first, so the logs are read once for the names alone.
	type namesOnly struct {
		Metrics     map[string]float64
		TestSamples int `json:"test_samples"`
		Age         int
		Staleness   []int
	}
	named := namedColumns{}
	var builtIn, unaligned bool
	for _, node := range r.folders() {
		err := eachRecord(r, node, runlog.MetricsFile, func(m namesOnly) {
			named.include(m.Metrics)
			builtIn = builtIn || m.TestSamples > 0
			unaligned = unaligned || m.Age > 0 || len(m.Staleness) > 0
		})
		if err != nil {
			return table{}, err
		}
	}
	columns, namedCells := named.layOut("node round seconds bytes_sent missed train_loss accuracy loss auc top5 " +
		"local_accuracy level_accuracy level_top5 clients model model_accuracy slot_seconds late waited")
	regression := builtIn && named["rmse"]
	if regression {
		columns = append(columns, "local_rmse", "level_rmse", "model_rmse")
	}
	if unaligned {
		columns = append(columns, "age", "staleness")
	}
	if c, err := r.config(); err == nil && c.Network.Clock == "virtual" {
		r.note(r.name, "the column seconds is simulated time; train_seconds, share_seconds and evaluate_seconds are real")
	}
	return logTable(r, runlog.MetricsFile, columns, func(add addRow, node string, m runlog.Metrics) {
		var slot, waited any
		if m.SlotSeconds > 0 {
			slot = m.SlotSeconds
			waited = m.Waited
		}
		fixed := []any{
			node, m.Round, m.Seconds, m.BytesSent, m.Missed, m.TrainLoss, m.Accuracy, m.Loss, m.AUC, m.Top5,
			m.LocalAccuracy, m.LevelAccuracy, m.LevelTop5, m.Clients, m.Model, m.ModelAccuracy, slot, m.Late, waited,
		}
		cells := append(fixed, namedCells(m.Metrics)...)
		if regression {
			cells = append(cells, m.LocalRMSE, m.LevelRMSE, m.ModelRMSE)
		}
		if unaligned {
			var age any
			if m.Age > 0 { // only gossip has one
				age = m.Age
			}
			cells = append(cells, age, m.Staleness)
		}
		add(cells...)
	})
}

func (r *run) confusion() (table, error) {
	columns := strings.Fields("node round class predicted samples")
	return logTable(r, runlog.MetricsFile, columns, func(add addRow, node string, m runlog.Metrics) {
		for class, row := range m.Confusion {
			for predicted, samples := range row {
				if samples > 0 {
					add(node, m.Round, class, predicted, samples)
				}
			}
		}
	})
}

func (r *run) events() (table, error) {
	columns := strings.Fields("node time round seconds event peer detail")
	return logTable(r, runlog.EventsFile, columns, func(add addRow, node string, v runlog.Event) {
		add(node, v.Time, v.Round, v.Seconds, v.Event, v.Peer, v.Detail)
	})
}

func (r *run) queries() (table, error) {
	columns := strings.Fields("query latency_ms correct reconstructed")
	return logTable(r, runlog.QueriesFile, columns, func(add addRow, _ string, q runlog.Query) {
		add(q.Query, q.LatencyMS, q.Correct, q.Reconstructed)
	})
}

func (r *run) nodes() (table, error) {
	s, err := runlog.ReadSummary(r.dir)
	if own := r.own().Summary(); errors.Is(err, fs.ErrNotExist) && own != nil {
		s, err = own, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return table{}, nil // the run is under way
	}
	if err != nil {
		return table{}, err
	}
	nodes := slices.Clone(s.Nodes)
	var names []any
	for _, n := range nodes {
		names = append(names, n.ID)
	}
	if s.Coordinator != nil {
		nodes = append(nodes, *s.Coordinator)
		names = append(names, runlog.Coordinator)
	}
	if s.Client != nil {
		nodes = append(nodes, *s.Client)
		names = append(names, runlog.Client)
	}
	named := namedColumns{}
	for _, n := range nodes {
		named.include(runlog.OwnMetrics(n.Metrics))
	}
	columns, namedCells := named.layOut("node rounds seconds accuracy loss bytes_sent missed " +
		"train_seconds share_seconds evaluate_seconds level labels model_sha256")
	fill := func(add addRow) error {
		for i, n := range nodes {
			fixed := []any{
				names[i], n.Rounds, n.Seconds, n.Accuracy, n.Loss, n.BytesSent, n.Missed,
				n.Time.Train, n.Time.Share, n.Time.Evaluate, n.Level, n.Labels, n.ModelSHA256,
			}
			add(append(fixed, namedCells(n.Metrics)...)...)
		}
		return nil
	}
	return table{columns, fill}, nil
}

func (r *run) settings() (table, error) {
	fill := func(add addRow) error {
		c, err := r.config()
		if err != nil {
			return err
		}
		for _, s := range c.Settings() {
			if text, err := strconv.Unquote(s.Value); err == nil {
				add(s.Key, text)
			} else if whole, err := strconv.ParseInt(s.Value, 10, 64); err == nil {
				add(s.Key, whole)
			} else {
				add(s.Key, s.Value)
			}
		}
		return nil
	}
	return table{[]string{"key", "value"}, fill}, nil
}
