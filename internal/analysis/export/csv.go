package export

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/internal/text/sheet"
)

// cell writes a value. A nil pointer is an empty cell, and a list has spaces between its entries.
func cell(value any) string {
	switch v := reflect.Indirect(reflect.ValueOf(value)); v.Kind() {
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

type addRow func(cells ...any)

// table writes a CSV file, unless it would have no rows.
func (e *exporter) table(name, columns string, fill func(addRow) error) error {
	return e.file(name, func(w io.Writer) error {
		out, empty := csv.NewWriter(w), true
		defer out.Flush()
		record := strings.Fields(columns)
		_ = out.Write(record) // w keeps the first error
		err := fill(func(cells ...any) {
			for i, value := range cells {
				record[i] = cell(value)
			}
			_, empty = out.Write(record), false
		})
		if errors.Is(err, fs.ErrNotExist) || err == nil && empty {
			return errEmpty
		}
		return err
	})
}

// logTable writes a table from one log of every node.
func logTable[T any](e *exporter, name, log, columns string, rows func(add addRow, node string, record T)) error {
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

func (e *exporter) metrics() error {
	const columns = "node round seconds bytes_sent missed train_loss accuracy loss auc top5 local_accuracy " +
		"level_accuracy level_top5 clients model model_accuracy slot_seconds late waited"
	return logTable(e, "metrics.csv", runlog.MetricsFile, columns, func(add addRow, node string, m runlog.Metrics) {
		var slot, waited any
		if m.SlotSeconds > 0 {
			slot, waited = m.SlotSeconds, m.Waited
		}
		add(node, m.Round, m.Seconds, m.BytesSent, m.Missed, m.TrainLoss, m.Accuracy, m.Loss, m.AUC, m.Top5, m.LocalAccuracy,
			m.LevelAccuracy, m.LevelTop5, m.Clients, m.Model, m.ModelAccuracy, slot, m.Late, waited)
	})
}

func (e *exporter) confusion() error {
	return logTable(e, "confusion.csv", runlog.MetricsFile, "node round class predicted samples", func(add addRow, node string, m runlog.Metrics) {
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
	return logTable(e, "events.csv", runlog.EventsFile, "node time round seconds event peer detail", func(add addRow, node string, v runlog.Event) {
		add(node, v.Time, v.Round, v.Seconds, v.Event, v.Peer, v.Detail)
	})
}

func (e *exporter) queries() error {
	return logTable(e, "queries.csv", runlog.QueriesFile, "query latency_ms correct reconstructed", func(add addRow, _ string, q runlog.Query) {
		add(q.Query, q.LatencyMS, q.Correct, q.Reconstructed)
	})
}

func (e *exporter) nodes() error {
	const columns = "node rounds seconds accuracy loss bytes_sent missed train_seconds share_seconds evaluate_seconds level labels model_sha256"
	return e.table("nodes.csv", columns, func(add addRow) error {
		s, err := runlog.ReadSummary(e.Run)
		if err != nil {
			return err
		}
		row := func(name any, n *runlog.NodeSummary) {
			if n != nil {
				add(name, n.Rounds, n.Seconds, n.Accuracy, n.Loss, n.BytesSent, n.Missed,
					n.Time.Train, n.Time.Share, n.Time.Evaluate, n.Level, n.Labels, n.ModelSHA256)
			}
		}
		for _, n := range s.Nodes {
			row(n.ID, &n)
		}
		row(runlog.Coordinator, s.Coordinator)
		row(runlog.Client, s.Client)
		return nil
	})
}

func (e *exporter) config() (*configs.Config, error) {
	return configs.Load(filepath.Join(e.Run, runlog.ConfigFile))
}

func (e *exporter) settings() error {
	return e.table("settings.csv", "key value", func(add addRow) error {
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
