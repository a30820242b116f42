package experiment

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// settings returns what the result depends on. Files count by their content, as their paths may differ.
func (p *plan) settings() map[string]string {
	values := maps.Clone(p.facts)
	for _, s := range p.config.Settings() {
		switch table, _, _ := strings.Cut(s.Key, "."); {
		case table == "network" || table == "cluster" || table == "faults":
		case slices.Contains([]string{
			"rounds", "log.checkpoint_every", "data.name", "data.path", "data.test_path", "graph.file", "model.init", "serve.parity_model",
		}, s.Key):
		default:
			values[s.Key] = s.Value
		}
	}
	return values
}

// clusterSettings adds what may change at a resume, but not from machine to machine.
func (p *plan) clusterSettings() map[string]string {
	values, c := p.settings(), p.config
	shares := make([]int, len(p.addresses)+1)
	for _, place := range p.places[:p.nodes] {
		shares[place.Machine]++
	}
	values["cluster.nodes_per_machine"] = fmt.Sprint(shares[:len(p.addresses)])
	for _, s := range c.Settings() {
		if slices.Contains([]string{"rounds", "log.checkpoint_every", "network.timeout", "network.patience"}, s.Key) || strings.HasPrefix(s.Key, "faults.") {
			values[s.Key] = s.Value
		}
	}
	return values
}

// differences lists the keys whose values differ, as in "train.lr is 0.1 here and 0.2 there".
func differences(ours, theirs map[string]string, there string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(ours)) {
		// A key that only one side has follows from another that differs, or is newer than a stored run.
		if other, both := theirs[key]; both && other != ours[key] {
			parts = append(parts, fmt.Sprintf("%s is %.80s here and %.80s %s", key, ours[key], other, there))
		}
	}
	return strings.Join(parts, "; ")
}
