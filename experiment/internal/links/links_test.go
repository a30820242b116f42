package links

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/net/transport"
)

const ms = time.Millisecond

// tableOf has 6 nodes and a coordinator, which is node 6. The file p.csv holds pings.
func tableOf(t *testing.T, network, pings string) (*Table, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"run.toml": "[network]\n" + network, "p.csv": pings} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := configs.Load(filepath.Join(dir, "run.toml"))
	if err != nil {
		return nil, err
	}
	return New(c, 6, []string{"coordinator"})
}

func expectRoutes(t *testing.T, network, pings string, want map[[2]int]transport.Route) {
	t.Helper()
	table, err := tableOf(t, network, pings)
	if err != nil {
		t.Fatal(err)
	}
	for ends, route := range want {
		if got := table.Route(ends[0], ends[1]); got != route {
			t.Errorf("%q: the route %v is %+v, want %+v", pings, ends, got, route)
		}
	}
}

func TestTheMoreSpecificEntryWins(t *testing.T) {
	expectRoutes(t, `latency = "1ms"
regions = [{name = "EU", nodes = [0, 1, 2]}, {name = "us"}]
links = [
  {from = 0, to = 3, latency = "0s", one_way = true},
  {from = 3, to = 0, latency = "7ms"},
  {from = 1, to = "*", bandwidth = "1Mbit"},
  {from = 4, to = "*", bandwidth = "2Mbit"},
  {from = "eu", to = "US", latency = "40ms", bandwidth = "10Mbit"},
  {from = "client", to = "*", latency = "1h"},
]`, "", map[[2]int]transport.Route{
		{0, 2}: {Latency: ms},
		{2, 5}: {Latency: 40 * ms, BitsPerSecond: 10e6},
		{5, 6}: {Latency: 40 * ms, BitsPerSecond: 10e6}, // the coordinator is in the first region
		{0, 3}: {Latency: 0, BitsPerSecond: 10e6},
		{3, 0}: {Latency: 7 * ms, BitsPerSecond: 10e6},
		{5, 1}: {Latency: 40 * ms, BitsPerSecond: 1e6},
		{1, 4}: {Latency: 40 * ms, BitsPerSecond: 2e6}, // of equals, the later
	})
}

func TestAMatrixGivesHalfItsRoundTrips(t *testing.T) {
	const plain = "from,eu,us,ap\neu,2,80,120\nus,84,2,200\nap,,,\n"
	for _, pings := range []string{
		plain, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n\r\n"), strings.ReplaceAll(plain, ",", "; "),
		"\tEU\tus\tap\nus\t84 ms\t-\t200\neu\t2\t80\t120\n",
	} {
		expectRoutes(t, `ping_file = "p.csv"
regions = [{name = "eu", nodes = [0, 1]}, {name = "us", nodes = [2]}, {name = "ap"}]
links = [{from = "us", to = "ap", latency = "5ms"}]`, pings, map[[2]int]transport.Route{
			{0, 1}: {Latency: ms}, {0, 2}: {Latency: 40 * ms}, {2, 0}: {Latency: 42 * ms},
			{3, 0}: {Latency: 60 * ms}, {3, 4}: {}, {3, 2}: {Latency: 5 * ms},
		})
	}
}

func TestNodesAreDealtEvenlyFromTheSeed(t *testing.T) {
	c := configs.Default()
	c.Network.Links = &[]configs.Link{{From: "a", To: "b", Latency: new(ms)}, {From: "c", To: "*", Latency: new(ms)}}
	deals := map[string]bool{}
	for seed := range 20 {
		c.Seed = int64(seed)
		table, err := New(c, 10+seed%2, nil)
		if err != nil {
			t.Fatal(err)
		}
		sizes := make([]int, 3)
		for _, region := range table.regionOf {
			sizes[region]++
		}
		again, _ := New(c, 10+seed%2, nil)
		if slices.Max(sizes)-slices.Min(sizes) > 1 || !slices.Equal(table.regionOf, again.regionOf) {
			t.Errorf("seed %d deals %v, and then %v", seed, table.regionOf, again.regionOf)
		}
		deals[strings.Join(table.Regions(), " ")] = true
	}
	if len(deals) < 15 {
		t.Errorf("20 seeds give %d deals", len(deals))
	}
}

func TestErrorsNameTheEntryAndTheCause(t *testing.T) {
	const link = "links = [{from = 'a', to = 'b', latency = '1s'}]\n"
	const file = "ping_file = 'p.csv'\n"
	for _, c := range [][3]string{
		{"[[network.links]]\nfrom = 0\nto = 1\nlatency = '1s'\n[[network.links]]\nfrom = 0\nto = 6\nlatency = '1s'", "",
			"run.toml:6: entry 2 of network.links: node 6 does not exist"},
		{"links = [{from = 0, latency = '1s'}]", "", "needs from and to"},
		{"links = [{from = 0, to = 1}]", "", "needs a latency, a bandwidth or both"},
		{"links = [{from = 0, to = 0, latency = '1s'}]", "", "sends nothing to itself"},
		{"links = [{from = 0, to = 1, latency = 40}]", "", "latency must be a duration"},
		{"links = [{from = 0, to = 1, latency = '-1s'}]", "", "out of range"},
		{"links = [{from = 0, to = 1, bandwidth = '10MB'}]", "", "entry 1 of network.links: bandwidth must be a rate"},
		{"links = [{from = 0, to = 1, latency = '1s'}, {from = 1, to = 0, latency = '2s'}]", "", "entry 1 has the same ends"},
		{link + "regions = [{name = 'a'}, {name = 'bb'}]", "", `unknown region "b"`},
		{link + "regions = [{name = 'a', nodes = [0]}, {name = 'b', nodes = [0]}]", "", `node 0 is in the region "a" already`},
		{link + "regions = [{name = 'a', nodes = [0]}, {name = 'b', nodes = [1]}]", "", "no place for node 2"},
		{file, "x,a,b\na,1,NaN\n", `p.csv:2: the time from "a" to "b" must be milliseconds`},
		{file, "x;a;b\na;1;2,5\n", `not "2,5"`},
		{file, "x,a\na,1,2\n", "2 times for 1 regions"},
		{file, "from,to,latency\na,b,1\n", `p.csv:2: the region "a" has no column`},
		{file + "regions = [{name = 'c'}]", "x,a\na,1\n", "network.ping_file lacks it"},
	} {
		if _, err := tableOf(t, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %s", c[0], err, c[2])
		}
	}
}
