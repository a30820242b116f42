package export

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/analysis/coverage"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/mapping"
)

// serverRank is the rank of their federated server.
const serverRank = -1

// decentralizepy writes a run's machines into Out, and those of a sweep's runs into a folder each, which makes Out
// what their eval/plot.py takes.
func (e *exporter) decentralizepy(from source) error {
	taken := map[string]bool{} // the folders' names, in lower case
	done := map[string]bool{}  // the runs, as equal cells share theirs
	for _, r := range from.runs {
		if r.cell.Trial {
			e.note(r.name, "left out, as tuning has not chosen its values; --format csv has it")
			continue
		}
		if done[r.name] {
			continue
		}
		done[r.name] = true
		c, err := r.config()
		if err != nil {
			return err
		}
		if c.Nodes == nil || c.Mode == "coded-train" || c.Mode == "coded-serve" {
			return fmt.Errorf("%s: decentralizepy has no counterpart of this %s run; use --format csv", r.dir, c.Mode)
		}
		folder := ""
		if from.isSweep {
			folder = r.legend(from.keys, c.Mode != "gossip", taken)
		}
		if err := r.machines(c, folder); err != nil {
			return err
		}
	}
	return nil
}

// Their plot.py takes a folder for that of a federated run if its name starts with one of these.
var federatedName = regexp.MustCompile(`^(FL|Parameter Server)`)

var unsafeInName = regexp.MustCompile(`[^\pL\pN .,=+()-]`)

// legend returns a new name for the folder of a sweep's run. Their plots show it as the run's label.
func (r *run) legend(keys []string, federated bool, taken map[string]bool) string {
	const mostBytes = 150 // leaves room for what plot.py adds in the names of its tables
	var parts []string
	if r.cell.Setting != "" {
		parts = append(parts, r.cell.Setting)
	}
	for i, key := range keys {
		if value := r.cell.Values[i]; value != "" {
			parts = append(parts, key+"="+value)
		}
	}
	name := unsafeInName.ReplaceAllString(strings.Join(parts, ", "), "_")
	name = strings.ToValidUTF8(name[:min(len(name), mostBytes)], "")
	name = strings.TrimLeft(fmt.Sprintf("%s, seed %d", name, r.seed), "_., ") // a legend hides labels that start with _
	if federated && !federatedName.MatchString(name) {
		name = "FL " + name
	} else if !federated && federatedName.MatchString(name) {
		name = "gossip " + name
	}
	unique := name
	for n := 2; taken[strings.ToLower(unique)]; n++ {
		unique = fmt.Sprintf("%s (%d)", name, n)
	}
	taken[strings.ToLower(unique)] = true
	return unique
}

// machines writes a folder for each machine below a folder of Out, unless the run has logged nothing.
func (r *run) machines(c *configs.Config, folder string) error {
	rounds, err := r.readRounds(c)
	if err != nil {
		return err
	}
	if len(rounds.logged) == 0 {
		r.note(r.name, noResults)
		return nil
	}
	machineFile := func(machine int, name ...any) string {
		return filepath.Join(folder, fmt.Sprint("machine", machine), fmt.Sprint(name...))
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
		if err := r.json(machineFile(machine, "args.json"), args); err != nil {
			return err
		}
	}
	for _, id := range r.ids {
		if id >= m.Nodes() {
			return fmt.Errorf("%s: there is a folder for node %d, but the run has %d nodes", r.dir, id, m.Nodes())
		}
		machine, rank := m.Locate(id)
		if err := r.results(rounds, id, machineFile(machine, rank, "_results.json")); err != nil {
			return err
		}
	}
	if len(rounds.global) > 0 {
		if err := r.results(rounds, runlog.Coordinator, machineFile(0, serverRank, "_results.json")); err != nil {
			return err
		}
	}
	return r.shared(m, machineFile)
}

func (e *exporter) json(name string, v any) error {
	return e.file(name, func(w io.Writer) error {
		_ = json.NewEncoder(w).Encode(v) // w keeps the first error, and every value came from JSON or is whole
		return nil
	})
}

// shared writes how often each node sent each index, and on request the indices of every round.
func (r *run) shared(m *mapping.Mapping, machineFile func(machine int, name ...any) string) error {
	logs, err := coverage.Find(r.dir)
	if errors.Is(err, coverage.ErrNoLogs) && !r.Indices {
		return nil
	} else if errors.Is(err, coverage.ErrNoLogs) && r.name != "" {
		r.note(r.name, "no shared indices were logged") // as under full, beside the strategies that have some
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
	_, err = logs.Analyse(r.ctx, nil, func(node *coverage.Node) error {
		machine, rank := m.Locate(node.ID)
		err := r.json(machineFile(machine, rank, "_shared_parameters.json"), node.Counts)
		if err != nil || !r.Indices {
			return err
		}
		return logs.EachRound(node.ID, func(round int, indices []int32) error {
			folder := filepath.Join(machineFile(machine, "shared_params"), strconv.Itoa(rank))
			name := filepath.Join(folder, fmt.Sprint(round, "_shared_params.json"))
			return r.file(name, func(w io.Writer) error {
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
