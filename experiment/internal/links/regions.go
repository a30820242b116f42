package links

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/numeric/rng"
	"github.com/starling-learn/starling/internal/system/optional"
	"github.com/starling-learn/starling/internal/text/suggest"
)

const unplaced = -1

// findRegions settles which regions there are, and the one of each node.
func (t *Table) findRegions(c *configs.Config, pings pingMatrix) error {
	regions := optional.List(c.Network.Regions)
	if len(regions) == 0 {
		regions = impliedRegions(optional.List(c.Network.Links), pings)
	}
	if len(regions) == 0 {
		return nil
	}
	t.regionOf = slices.Repeat([]int{unplaced}, t.nodes+len(t.hubs))
	var open []int // the regions that list no numbered node
	for i, region := range regions {
		err := t.addRegion(region)
		if err == nil && pings.names != nil && !slices.Contains(pings.names, t.regions[i]) {
			err = fmt.Errorf("network.ping_file lacks it: %w", suggest.Unknown("region", t.regions[i], pings.names))
		}
		if err != nil {
			return blameEntry(c, "network.regions", i, err)
		}
		if !slices.Contains(t.regionOf[:t.nodes], i) {
			open = append(open, i)
		}
	}
	return c.Blame("network.regions", t.deal(c.Seed, open))
}

// impliedRegions returns those of the matrix, or without one, those that the links name, in the order of their mention.
func impliedRegions(links []configs.Link, pings pingMatrix) (regions []configs.Region) {
	names := pings.names
	if names == nil {
		for _, link := range links {
			for _, name := range []string{fold(link.From), fold(link.To)} {
				if namesRegion(name) && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
		}
	}
	for _, name := range names {
		regions = append(regions, configs.Region{Name: name})
	}
	return regions
}

func namesRegion(name string) bool { return name != "" && name != "*" && !namesNode(name) }

func (t *Table) addRegion(region configs.Region) error {
	name := fold(region.Name)
	switch {
	case !namesRegion(name):
		return fmt.Errorf(`a region needs a name that is not a node's or "*", and %.40q is none`, region.Name)
	case slices.Contains(t.regions, name):
		return fmt.Errorf("the region %.40q is listed twice", name)
	}
	t.regions = append(t.regions, name)
	for _, member := range region.Nodes {
		if !namesNode(fold(member)) {
			return fmt.Errorf(`nodes lists ids and "coordinator", as in [0, 1, "coordinator"], and not %.40q`, member)
		}
		id, err := t.findNode(fold(member))
		switch {
		case errors.Is(err, errNoSuchHub):
		case err != nil:
			return err
		case t.regionOf[id] != unplaced:
			return fmt.Errorf("node %s is in the region %.40q already", t.name(id), t.regions[t.regionOf[id]])
		default:
			t.regionOf[id] = len(t.regions) - 1
		}
	}
	return nil
}

// deal shares the nodes that no region lists evenly among the open regions. Such a hub goes to the first region of all.
func (t *Table) deal(seed int64, open []int) error {
	if id := slices.Index(t.regionOf[:t.nodes], unplaced); id >= 0 && len(open) == 0 {
		return fmt.Errorf("network.regions has no place for node %d; list it, or add a region without nodes", id)
	}
	// Regions may outnumber the nodes, so which get one more is drawn too.
	turns := rng.New(seed, "region turns").Perm(len(open))
	dealt := 0
	for _, id := range rng.New(seed, "regions").Perm(t.nodes) {
		if t.regionOf[id] == unplaced {
			t.regionOf[id] = open[turns[dealt%len(open)]]
			dealt++
		}
	}
	for id := t.nodes; id < len(t.regionOf); id++ {
		if t.regionOf[id] == unplaced {
			t.regionOf[id] = 0
		}
	}
	return nil
}

func (t *Table) findRegion(name string) (int, error) {
	i := slices.Index(t.regions, name)
	if i < 0 {
		return 0, suggest.Unknown("region", name, t.regions)
	}
	return i, nil
}

func (t *Table) name(id int) string {
	if id >= t.nodes {
		return t.hubs[id-t.nodes]
	}
	return strconv.Itoa(id)
}

// Regions words who is in each region that is not empty.
func (t *Table) Regions() (texts []string) {
	members := make([][]string, len(t.regions))
	for id, region := range t.regionOf {
		members[region] = append(members[region], t.name(id))
	}
	const maxNamed = 16
	for i, names := range members {
		if len(names) > maxNamed {
			names = append(names[:maxNamed-1], fmt.Sprintf("and %d more", len(names)-maxNamed+1))
		}
		if names != nil {
			texts = append(texts, fmt.Sprintf("%.40q has %s", t.regions[i], strings.Join(names, ", ")))
		}
	}
	return texts
}
