package experiment

import (
	"fmt"
	"maps"

	"github.com/starling-learn/starling/experiment/internal/configdiff"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
)

// testFact says what nodes with private files are tested on. Those files have no fingerprint to say it.
const testFact = "the test set (data.test_path)"

// settings returns what must not change at a resume. Files count by their content, as their paths may differ.
func (p *plan) settings() map[string]string { return p.compared(configdiff.Resume) }

// clusterSettings returns what must be the same on every machine.
func (p *plan) clusterSettings() map[string]string {
	values := p.compared(configdiff.Machine)
	p.addMembers(values)
	return values
}

// addMembers adds who the machines are, and which nodes each has, to the settings that they compare.
func (p *placement) addMembers(settings map[string]string) {
	if len(p.roster) > 0 {
		maps.Copy(settings, p.rosterSettings())
	} else {
		settings[sharesKey] = p.shares()
	}
}

const sharesKey = "cluster.nodes_per_machine"

// shares returns the value of sharesKey as it turns out, whether the config lists it or leaves it to be even.
func (p *placement) shares() string {
	shares := make([]int, p.machines+1)
	for _, place := range p.places[:p.nodes] {
		shares[place.Machine]++
	}
	return fmt.Sprint(shares[:p.machines])
}

func (p *plan) compared(on configdiff.Occasion) map[string]string {
	values := configdiff.Values(p.config, on)
	maps.Copy(values, p.facts())
	switch d := p.config.Data; {
	case !fromconfig.PerNode(d.Path):
	case d.TestPath == "":
		values[testFact] = "held out"
	case fromconfig.PerNode(d.TestPath):
		values[testFact] = "a file for each node"
	default:
		values[testFact] = "one for all nodes"
	}
	return values
}

// differences lists what differs between two results of settings or of clusterSettings,
// as in "train.lr is 0.1 here and 0.2 there". It returns "" if nothing does.
func differences(ours, theirs map[string]string, there string) string {
	// The first release did not store this fact. Where it is absent for want of private files, other entries differ.
	if ours[testFact] == "" || theirs[testFact] == "" {
		ours = maps.Clone(ours)
		theirs = maps.Clone(theirs)
		delete(ours, testFact)
		delete(theirs, testFact)
	}
	return configdiff.Describe(ours, theirs, there)
}
