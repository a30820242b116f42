package export

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"

	"github.com/starling-learn/starling/internal/analysis/coverage"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/mapping"
)

// serverRank is the rank of their federated server.
const serverRank = -1

func machineDir(machine int) string { return fmt.Sprint("machine", machine) }

// decentralizepy writes a folder for each machine, with the files that their plotting scripts read.
func (e *exporter) decentralizepy() error {
	c, err := e.config()
	if err != nil {
		return err
	}
	if c.Nodes == nil || c.Mode == "coded-train" || c.Mode == "coded-serve" {
		return fmt.Errorf("%s: decentralizepy has no counterpart of this %s run; use --format csv", e.Run, c.Mode)
	}
	m, err := mapping.Even(*c.Nodes, max(1, len(c.Cluster.Machines)))
	if shares := fromconfig.Shares(c); len(shares) > 0 {
		m, err = mapping.New(shares)
	}
	if err != nil {
		return err
	}
	var counts []int
	for machine := range m.Machines() {
		counts = append(counts, m.Count(machine))
	}
	for machine := range counts {
		args := map[string]any{
			"machine_id": machine, "machines": len(counts), "procs_per_machine": counts,
			"iterations": c.Rounds, "test_after": c.Eval.Every,
		}
		if err := e.json(filepath.Join(machineDir(machine), "args.json"), args); err != nil {
			return err
		}
	}
	for _, id := range e.ids {
		if id >= m.Nodes() {
			return fmt.Errorf("%s: there is a folder for node %d, but the run has %d nodes", e.Run, id, m.Nodes())
		}
		machine, rank := m.Locate(id)
		if err := e.results(id, machine, rank); err != nil {
			return err
		}
	}
	if err := e.results(runlog.Coordinator, 0, serverRank); err != nil {
		return err
	}
	return e.shared(m)
}

func (e *exporter) json(name string, v any) error {
	return e.file(name, func(w io.Writer) error {
		_ = json.NewEncoder(w).Encode(v) // w keeps the first error, and every value came from JSON or is whole
		return nil
	})
}

// series is a value by round. Their plots take the keys in the file's order, so it must be by number and not by text.
type series []byte

func (s *series) add(round int, value any) {
	if text := cell(value); text != "" {
		*s = fmt.Appendf(*s, `,"%d":%s`, round, text)
	}
}

// MarshalJSON writes the object.
func (s series) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, "{%s}", bytes.TrimPrefix(s, []byte(","))), nil
}

// results writes a node's curves, if it has logged any round.
func (e *exporter) results(node any, machine, rank int) error {
	var trainLoss, testLoss, accuracy, sent series
	err := eachRecord(e, node, runlog.MetricsFile, func(m runlog.Metrics) {
		trainLoss.add(m.Round, m.TrainLoss)
		testLoss.add(m.Round, m.Loss)
		accuracy.add(m.Round, m.Accuracy)
		sent.add(m.Round, m.BytesSent)
	})
	if err != nil || sent == nil {
		return err
	}
	return e.json(filepath.Join(machineDir(machine), fmt.Sprint(rank, "_results.json")),
		map[string]series{"train_loss": trainLoss, "test_loss": testLoss, "test_acc": accuracy, "total_bytes": sent})
}

// shared writes how often each node sent each index, and on request the indices of every round.
func (e *exporter) shared(m *mapping.Mapping) error {
	logs, err := coverage.Find(e.Run)
	if errors.Is(err, coverage.ErrNoLogs) && !e.Indices {
		return nil
	} else if err != nil {
		return err
	}
	order := []string{}
	shapes := map[string][]int{}
	for _, p := range logs.Parts {
		order = append(order, p.Name)
		shapes[p.Name] = p.Shape
	}
	_, err = logs.Analyse(e.ctx, nil, func(node *coverage.Node) error {
		machine, rank := m.Locate(node.ID)
		err := e.json(filepath.Join(machineDir(machine), fmt.Sprint(rank, "_shared_parameters.json")), node.Counts)
		if err != nil || !e.Indices {
			return err
		}
		return logs.EachRound(node.ID, func(round int, indices []int32) error {
			folder := filepath.Join(machineDir(machine), "shared_params", strconv.Itoa(rank))
			name := filepath.Join(folder, fmt.Sprint(round, "_shared_params.json"))
			return e.file(name, func(w io.Writer) error {
				// Their scripts take the keys in this order.
				head, _ := json.Marshal(map[string]any{"order": order, "shapes": shapes})
				list, _ := json.Marshal(append([]int32{}, indices...))
				_, _ = fmt.Fprintf(w, "%s,\"%d\":%s}\n", head[:len(head)-1], round-1, list)
				return nil
			})
		})
	})
	return err
}
