// Package links works out the simulated route between any two nodes, from the keys of [network].
package links

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/optional"
)

// Table has the routes of one run. The numbered nodes come first, and then the mode's hubs.
type Table struct {
	uplink  float64       // in bits a second; 0 is unlimited
	latency time.Duration // where no rule gives one
	rules   map[[2]end][]rule

	nodes    int
	hubs     []string
	regions  []string // their names, in lower case
	regionOf []int    // by node; nil without regions
}

// end is a node, a region or everyone. Of the two ends of a link, one node outweighs two regions.
type end struct {
	weight int
	index  int
}

const (
	everyone = 0
	aRegion  = 1
	aNode    = 3
)

// rule is what an entry says of one direction.
type rule struct {
	// rank decides between rules with equally specific ends: the higher wins.
	rank    int
	latency *time.Duration
	rate    float64
}

// New checks a resolved config's links against the nodes that the run has.
func New(c *configs.Config, nodes int, hubs []string) (t *Table, err error) {
	t = &Table{latency: c.Network.Latency, rules: map[[2]end][]rule{}, nodes: nodes, hubs: hubs}
	if t.uplink, err = parseRate("network.bandwidth", c.Network.Bandwidth); err != nil {
		return nil, c.Blame("network.bandwidth", err)
	}
	if len(optional.List(c.Network.Links)) == 0 && c.Network.PingFile == "" {
		return t, nil
	}
	pings, err := readPings(c.Network.PingFile)
	if err != nil {
		return nil, c.Blame("network.ping_file", err)
	}
	if err := t.findRegions(c, pings); err != nil {
		return nil, err
	}
	t.addPings(pings)
	given := map[configs.Link]int{} // the entries' numbers, by their ends alone
	for i, link := range optional.List(c.Network.Links) {
		ends := configs.Link{From: fold(link.From), To: fold(link.To), OneWay: link.OneWay}
		if !link.OneWay && ends.From > ends.To {
			ends.From, ends.To = ends.To, ends.From
		}
		err := t.add(link, i, len(optional.List(c.Network.Links)))
		if err == nil && given[ends] > 0 {
			err = fmt.Errorf("entry %d has the same ends; give the two one entry, or one_way = true each", given[ends])
		}
		if err != nil {
			return nil, blameEntry(c, "network.links", i, err)
		}
		given[ends] = i + 1
	}
	return t, nil
}

func blameEntry(c *configs.Config, key string, i int, err error) error {
	return c.Blame(fmt.Sprintf("%s[%d]", key, i), fmt.Errorf("entry %d of %s: %w", i+1, key, err))
}

func fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// add takes in the i-th of so many entries.
func (t *Table) add(link configs.Link, i, entries int) error {
	switch {
	case fold(link.From) == "" || fold(link.To) == "":
		return errors.New(`a link needs from and to, each a node's id, "coordinator", a region's name or "*"`)
	case link.Latency == nil && link.Bandwidth == "":
		return errors.New("a link needs a latency, a bandwidth or both")
	}
	rate, err := parseRate("bandwidth", link.Bandwidth)
	if err != nil {
		return err
	}
	from, fromErr := t.find(link.From)
	to, toErr := t.find(link.To)
	for _, err := range []error{fromErr, toErr} {
		if err != nil && !errors.Is(err, errNoSuchHub) {
			return err
		}
	}
	switch {
	case fromErr != nil || toErr != nil: // one table may serve the modes of a sweep, with a coordinator and without
		return nil
	case from == to && from.weight == aNode:
		return fmt.Errorf("both ends are %.40q, and a node sends nothing to itself", link.From)
	}
	r := rule{rank: 1 + i, latency: link.Latency, rate: rate}
	if link.OneWay {
		r.rank += entries
	} else {
		t.put(to, from, r)
	}
	t.put(from, to, r)
	return nil
}

func (t *Table) put(from, to end, r rule) {
	ends := [2]end{from, to}
	t.rules[ends] = append(t.rules[ends], r)
}

var errNoSuchHub = errors.New("the mode has no such hub")

// namesNode reports whether a folded name is meant for one node, whether or not the run has it.
func namesNode(name string) bool {
	_, err := strconv.ParseFloat(name, 64)
	isNumber := err == nil && strings.ContainsAny(name, "0123456789") // "nan" may be a region
	return isNumber || name == runlog.Coordinator || name == runlog.Client
}

// findNode returns the node of a folded name for which namesNode holds.
func (t *Table) findNode(name string) (int, error) {
	if i := slices.Index(t.hubs, name); i >= 0 {
		return t.nodes + i, nil
	}
	if name == runlog.Coordinator || name == runlog.Client {
		return 0, errNoSuchHub
	}
	id, err := strconv.Atoi(name)
	if err != nil || id < 0 || id >= t.nodes {
		return 0, fmt.Errorf("node %.40s does not exist: the run has %d nodes, numbered 0 to %d", name, t.nodes, t.nodes-1)
	}
	return id, nil
}

func (t *Table) find(name string) (end, error) {
	name = fold(name)
	switch {
	case name == "*":
		return end{weight: everyone}, nil
	case namesNode(name):
		id, err := t.findNode(name)
		return end{aNode, id}, err
	}
	region, err := t.findRegion(name)
	return end{aRegion, region}, err
}

// endsOf lists all that a node is.
func (t *Table) endsOf(id int) [3]end {
	region := -1
	if t.regionOf != nil {
		region = t.regionOf[id]
	}
	return [3]end{{aNode, id}, {aRegion, region}, {weight: everyone}}
}

// Route takes the latency and the bandwidth each from the most specific rule that has one.
func (t *Table) Route(from, to int) transport.Route {
	route := transport.Route{Latency: t.latency}
	if len(t.rules) == 0 {
		return route
	}
	// A rule's standing is the weight of its ends, and then its rank.
	latencyFrom := []int{-1, 0}
	rateFrom := []int{-1, 0}
	for _, a := range t.endsOf(from) {
		for _, b := range t.endsOf(to) {
			for _, r := range t.rules[[2]end{a, b}] {
				standing := []int{a.weight + b.weight, r.rank}
				if r.latency != nil && slices.Compare(standing, latencyFrom) > 0 {
					route.Latency = *r.latency
					copy(latencyFrom, standing)
				}
				if r.rate > 0 && slices.Compare(standing, rateFrom) > 0 {
					route.BitsPerSecond = r.rate
					copy(rateFrom, standing)
				}
			}
		}
	}
	return route
}

// Line returns the network as one node's frames meet it.
func (t *Table) Line(id int) *transport.Line {
	return &transport.Line{Uplink: t.uplink, Route: func(to int) transport.Route { return t.Route(id, to) }}
}

// Slows reports whether any frame may be held back.
func (t *Table) Slows() bool { return t.latency > 0 || t.uplink > 0 || len(t.rules) > 0 }
