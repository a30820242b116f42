package experiment

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/starling-learn/starling/internal/mode"
	"github.com/starling-learn/starling/internal/mode/fleet"
	"github.com/starling-learn/starling/internal/system/optional"
	"github.com/starling-learn/starling/internal/text/plural"
)

// This file describes what a run simulates: its clock, its links and its faults.

func (p *plan) simulated() bool { return p.config.Network.Clock == "virtual" }

// duration is 0 if the run has no limit.
func (p *plan) duration() time.Duration {
	if p.outline.Measurement {
		return 0
	}
	return p.config.Duration
}

func (p *plan) describeTime() (lines [][2]string) {
	add := func(heading string, parts ...string) {
		if len(parts) > 0 {
			lines = append(lines, [2]string{heading, strings.Join(parts, "; ")})
		}
	}
	if p.simulated() {
		add("clock", fmt.Sprintf("virtual: time is simulated, and a round of training takes %v", p.config.Network.RoundTime))
	}
	if p.duration() > 0 {
		add("duration", fmt.Sprintf("%v, unless the %s are done sooner", p.duration(), plural.Count(p.rounds(), "round")))
	}
	add("links", p.describeLinks()...)
	for _, region := range p.links.Regions() {
		add("region", region)
	}
	add("slow", p.describeSlow()...)
	add("faults", p.describeFaults()...)
	return lines
}

func (p *plan) describeLinks() (parts []string) {
	n := p.config.Network
	if len(optional.List(n.Links)) > 0 || n.PingFile != "" {
		parts = append(parts, p.describeTable())
	} else if n.Latency > 0 {
		parts = append(parts, fmt.Sprint("a latency of ", n.Latency))
	}
	if n.Bandwidth != "" {
		parts = append(parts, fmt.Sprintf("an uplink of %s a node", n.Bandwidth))
	}
	return parts
}

// describeTable gives the range of the routes between the first nodes and the hubs, whether or not the mode uses them.
func (p *plan) describeTable() string {
	const maxSurveyed = 256
	var ids []int
	for id := range p.places {
		if id < maxSurveyed || id >= p.nodes {
			ids = append(ids, id)
		}
	}
	var latencies []time.Duration
	var rates []float64
	for _, from := range ids {
		for _, to := range ids {
			if from == to {
				continue
			}
			route := p.links.Route(from, to)
			latencies = append(latencies, route.Latency)
			if route.BitsPerSecond > 0 {
				rates = append(rates, route.BitsPerSecond/1e6)
			}
		}
	}
	if latencies == nil {
		return "none, as there is one node"
	}
	text := "a latency of " + span(latencies)
	if rates != nil {
		text += fmt.Sprintf(", and %s Mbit/s on %d of the %d routes", span(rates), len(rates), len(latencies))
	}
	if p.nodes > maxSurveyed {
		text += fmt.Sprintf(", among the first %d nodes", maxSurveyed)
	}
	return text
}

func (p *plan) describeSlow() []string {
	f := fleet.New(p.config, p.nodes)
	var ids []string
	for id := range p.nodes {
		if f.Slowdown(id) > 1 {
			ids = append(ids, strconv.Itoa(id))
		}
	}
	if ids == nil {
		return nil
	}
	const maxNamed = 16
	names := strings.Join(ids[:min(len(ids), maxNamed)], ", ")
	if len(ids) > maxNamed {
		names += fmt.Sprintf(" and %d more", len(ids)-maxNamed)
	}
	return []string{fmt.Sprintf("%d of the %d nodes, by %g times: %s", len(ids), p.nodes, p.config.Faults.Slowdown, names)}
}

func (p *plan) describeFaults() (parts []string) {
	f := p.config.Faults
	if f.Drop > 0 {
		parts = append(parts, fmt.Sprintf("%.4g%% of the messages are lost", 100*f.Drop))
	}
	if f.Churn > 0 {
		parts = append(parts, fmt.Sprintf("%.4g%% of the nodes are away at any time, for %v on average", 100*f.Churn, f.Away))
	}
	if f.Straggle > 0 && p.led() {
		parts = append(parts, fmt.Sprintf("%.4g%% of the replies are %v late", 100*f.Straggle, f.StraggleDelay))
	}
	return parts
}

// roundsInTime returns the most rounds that the virtual clock can fit into the duration. Where nodes go at their own
// pace, that is their mean. Only training is counted, so links and faults can make them fewer.
func (p *plan) roundsInTime() float64 {
	f := fleet.New(p.config, p.nodes)
	fit := func(each time.Duration) float64 { return float64((p.duration() + each - 1) / each) }
	rounds := float64(p.rounds())
	fewest := rounds
	var capped, all float64
	for id := range p.nodes {
		own := fit(f.RoundTime(id))
		fewest = min(fewest, own)
		capped += min(rounds, own)
		all += own
	}
	switch {
	case p.outline.Unaligned && !p.led():
		return capped / float64(p.nodes)
	case p.config.Federated.Buffer > 0 && p.config.Mode == "fedavg":
		return min(rounds, all/float64(p.config.Federated.Buffer))
	case p.led(): // a round may do without the slow nodes
		return min(rounds, fit(p.config.Network.RoundTime))
	}
	return fewest
}

func (p *plan) describeTraffic() string {
	words := func(bytes int64) string {
		return fmt.Sprintf("about %s in all, %s a node", mode.Bytes(bytes), mode.Bytes(bytes/int64(p.nodes)))
	}
	switch {
	case p.duration() == 0:
		return words(p.work.Traffic)
	case !p.simulated():
		return words(p.work.Traffic) + ", if all rounds are done in time"
	}
	share := p.roundsInTime() / float64(p.rounds())
	return "up to " + words(int64(share*float64(p.work.Traffic)))
}

// durationNotes warns if rounds may well end a run that the user has given a duration.
func (p *plan) durationNotes() []string {
	c := p.config
	if p.duration() == 0 || p.simulated() && p.roundsInTime() < float64(p.rounds()) && !p.fastNodesRunOut() {
		return nil
	}
	const advice = "; raise rounds to let the duration decide"
	f := c.Faults
	onlyTraining := !p.links.Slows() && f.Straggle+f.Drop+f.Churn == 0 && (f.Slow == 0 || !p.led())
	switch {
	case p.simulated() && onlyTraining && p.fastNodesRunOut():
		return []string{fmt.Sprintf("rounds = %d stops the fastest nodes before the duration of %v is up%s",
			c.Rounds, c.Duration, advice)}
	case p.simulated() && onlyTraining && time.Duration(c.Rounds)*c.Network.RoundTime != c.Duration:
		return []string{fmt.Sprintf("rounds = %d ends the run before the duration of %v is up%s", c.Rounds, c.Duration, advice)}
	case !c.IsSet("rounds"):
		return []string{fmt.Sprintf("rounds is not set, and its default of %d may end the run before the duration of %v is up%s",
			c.Rounds, c.Duration, advice)}
	}
	return nil
}

// fastNodesRunOut reports whether nodes that wait for nobody would do all their rounds in less than the duration.
func (p *plan) fastNodesRunOut() bool {
	fastest := p.config.Network.RoundTime
	if p.config.Faults.Slow == 1 {
		fastest = time.Duration(float64(fastest) * p.config.Faults.Slowdown)
	}
	return p.outline.Unaligned && !p.led() && float64(p.rounds()) < float64(p.duration())/float64(fastest)
}
