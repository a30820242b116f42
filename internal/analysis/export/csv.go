package export

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/text/sheet"
)

// cell writes a value. A nil pointer is an empty cell, and a list has spaces between its entries.
func cell(value any) string {
	v := reflect.Indirect(reflect.ValueOf(value))
	switch v.Kind() {
	case reflect.Invalid:
		return ""
	case reflect.String:
		return sheet.Cell(v.String())
	case reflect.Float64:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case reflect.Slice:
		return sheet.Cell(strings.Trim(fmt.Sprint(v), "[]"))
	default:
		return fmt.Sprint(v)
	}
}

// addRow writes a row, with a cell for each column.
type addRow func(cells ...any)

// table writes a CSV file, unless it would have no rows. Under a roster, a table by node ends with the node's site.
func (e *exporter) table(name string, columns []string, fill func(addRow) error) error {
	bySite := columns[0] == "node" && len(e.sites) > 0
	if bySite {
		columns = append(slices.Clone(columns), "site")
	}
	return e.file(name, func(w io.Writer) error {
		out := csv.NewWriter(w)
		defer out.Flush()
		_ = out.Write(columns) // w keeps the first error
		record := make([]string, len(columns))
		rows := 0
		err := fill(func(cells ...any) {
			for i, value := range cells {
				record[i] = cell(value)
			}
			if bySite {
				record[len(record)-1] = cell(e.sites.SiteOf(record[0]))
			}
			_ = out.Write(record)
			rows++
		})
		if errors.Is(err, fs.ErrNotExist) || (err == nil && rows == 0) {
			return errEmpty
		}
		return err
	})
}

// logTable writes a table from one log of every node.
func logTable[T any](e *exporter, name, log string, columns []string, rows func(add addRow, node string, record T)) error {
	return e.table(name, columns, func(add addRow) error {
		for _, node := range e.folders() {
			if err := eachRecord(e, node, log, func(record T) { rows(add, node, record) }); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e *exporter) tables() error {
	for _, write := range []func() error{e.metrics, e.confusion, e.events, e.queries, e.nodes, e.settings} {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}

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

func (e *exporter) metrics() error {
	// The header comes first, so the logs are read once for the names alone.
	type namesOnly struct {
		Metrics     map[string]float64
		TestSamples int `json:"test_samples"`
	}
	named := namedColumns{}
	builtIn := false
	for _, node := range e.folders() {
		err := eachRecord(e, node, runlog.MetricsFile, func(m namesOnly) {
			named.include(m.Metrics)
			builtIn = builtIn || m.TestSamples > 0
		})
		if err != nil {
			return err
		}
	}
	columns, namedCells := named.layOut("node round seconds bytes_sent missed train_loss accuracy loss auc top5 " +
		"local_accuracy level_accuracy level_top5 clients model model_accuracy slot_seconds late waited")
	regression := builtIn && named["rmse"]
	if regression {
		columns = append(columns, "local_rmse", "level_rmse", "model_rmse")
	}
	return logTable(e, "metrics.csv", runlog.MetricsFile, columns, func(add addRow, node string, m runlog.Metrics) {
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
		add(cells...)
	})
}

func (e *exporter) confusion() error {
	columns := strings.Fields("node round class predicted samples")
	return logTable(e, "confusion.csv", runlog.MetricsFile, columns, func(add addRow, node string, m runlog.Metrics) {
		for class, row := range m.Confusion {
			for predicted, samples := range row {
				if samples > 0 {
					add(node, m.Round, class, predicted, samples)
				}
			}
		}
	})
}

func (e *exporter) events() error {
	columns := strings.Fields("node time round seconds event peer detail")
	return logTable(e, "events.csv", runlog.EventsFile, columns, func(add addRow, node string, v runlog.Event) {
		add(node, v.Time, v.Round, v.Seconds, v.Event, v.Peer, v.Detail)
	})
}

func (e *exporter) queries() error {
	columns := strings.Fields("query latency_ms correct reconstructed")
	return logTable(e, "queries.csv", runlog.QueriesFile, columns, func(add addRow, _ string, q runlog.Query) {
		add(q.Query, q.LatencyMS, q.Correct, q.Reconstructed)
	})
}

func (e *exporter) nodes() error {
	s, err := runlog.ReadSummary(e.Run)
	if own := e.own().Summary(); errors.Is(err, fs.ErrNotExist) && own != nil {
		s, err = own, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // the run is under way
	}
	if err != nil {
		return err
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
	return e.table("nodes.csv", columns, func(add addRow) error {
		for i, n := range nodes {
			fixed := []any{
				names[i], n.Rounds, n.Seconds, n.Accuracy, n.Loss, n.BytesSent, n.Missed,
				n.Time.Train, n.Time.Share, n.Time.Evaluate, n.Level, n.Labels, n.ModelSHA256,
			}
			add(append(fixed, namedCells(n.Metrics)...)...)
		}
		return nil
	})
}

func (e *exporter) config() (*configs.Config, error) {
	return configs.Load(e.own().Path(runlog.ConfigFile))
}

func (e *exporter) settings() error {
	return e.table("settings.csv", []string{"key", "value"}, func(add addRow) error {
		c, err := e.config()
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
	})
}
