package decentralizepy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/text/textfile"
)

const (
	maxProcesses = 100_000
	firstPort    = 9000
	// steadyEvaluations is how many their nodes make before they double the interval.
	steadyEvaluations = 49
	needsArgs         = "it is on their command line; give --args args.json, or --set"
)

func readJSON(path, expected string, v any) error {
	text, err := textfile.Read(path, maxFileBytes)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(text), v); err != nil {
		return fmt.Errorf("%s: expected %s: %w", path, expected, err)
	}
	return nil
}

// readArgs lists the saved command line of one of their runs.
func readArgs(path string) ([]*entry, error) {
	var fields map[string]json.RawMessage
	if err := readJSON(path, "the JSON object that decentralizepy saves with a run", &fields); err != nil {
		return nil, err
	}
	var entries []*entry
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		value := string(fields[key])
		_ = json.Unmarshal(fields[key], &value) // text loses its quotes, and the rest stays as it is
		if value != "" && value != "null" {
			handled := key == "config_file" // it names the INI file, which the user has named too
			entries = append(entries, &entry{section: argsSection, key: key, value: value, handled: handled})
		}
	}
	return entries, nil
}

// processes returns how many nodes each machine runs, from the two entries, of which machines may be nil.
func processes(perMachine, machines *entry) ([]int, error) {
	var counts []int
	list := "[" + strings.Trim(perMachine.value, "[]") + "]"
	err := json.Unmarshal([]byte(list), &counts)
	if err != nil || len(counts) == 0 || slices.Min(counts) < 1 || slices.Max(counts) > maxProcesses {
		return nil, fmt.Errorf("expected a number from 1 to %d, or a list with one for each machine", maxProcesses)
	}
	if machines == nil {
		return counts, nil
	}
	n, err := strconv.Atoi(machines.value)
	if err != nil || n < 1 || n > maxProcesses || (len(counts) > 1 && len(counts) != n) {
		return nil, fmt.Errorf("this does not fit machines = %.40s", machines.value)
	}
	return slices.Repeat(counts, n/len(counts)), nil
}

func sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// NodeID returns whose log a folder <machine>/shared_params/<rank> is, by the machine's args.json if it has one.
func NodeID(folder string) (int, error) {
	rank, err := strconv.Atoi(filepath.Base(folder))
	if err != nil || rank < 0 {
		return 0, fmt.Errorf("%s: the folder's name should be its node's rank", folder)
	}
	c := &converter{Options: Options{Args: filepath.Join(folder, "..", "..", "args.json")}}
	c.entries, err = readArgs(c.Args)
	if errors.Is(err, fs.ErrNotExist) {
		return rank, nil
	}
	if err != nil {
		return 0, err
	}
	id := c.take(argsSection, "machine_id")
	perMachine := c.take(argsSection, "procs_per_machine")
	if id == nil || perMachine == nil {
		return rank, nil
	}
	counts, err := processes(perMachine, c.take(argsSection, "machines"))
	machine, bad := strconv.Atoi(id.value)
	if err != nil || bad != nil || machine < 0 || machine >= len(counts) {
		return 0, fmt.Errorf("%s: machine_id, machines and procs_per_machine do not fit together", c.Args)
	}
	return sum(counts[:machine]) + rank, nil
}

// schedule sets how long the run is, and how often it evaluates.
func (c *converter) schedule() {
	c.carry("rounds", argsSection, "iterations", "")
	if c.origins["rounds"] == "" {
		c.choose("rounds", strconv.Itoa(c.config.Rounds), needsArgs)
	}
	c.carry("eval.every", argsSection, "test_after", "5")
	c.carryFlag("train.reset_optimizer", argsSection, "reset_optimizer", true, "true", "false")
	if every := c.config.Eval.Every; every > 0 && c.config.Rounds/every > steadyEvaluations {
		c.assume("they evaluate half as often after the first %d times, and Starling keeps to eval.every", steadyEvaluations)
	}
	if c.config.Mode == "gossip" && c.config.Python.Learner == "" {
		c.imply("eval.train", "true", "their train_loss is the whole shard's, after averaging")
	}
}

// mode tells a federated run from gossip. Their script decides that, so it shows only in what a run leaves.
func (c *converter) mode() {
	if c.Args == "" {
		return
	}
	if isFile(filepath.Join(filepath.Dir(c.Args), "-1_results.json")) {
		c.choose("mode", "fedavg", "a server's results lie beside args.json")
	} else if rate, _ := c.workingRate(); rate < 1 {
		c.choose("mode", "fedavg", "working_rate is below 1, and only their server uses it")
	}
}

// workingRate returns the share of the clients that their server asks in a round, and its entry if there is one.
func (c *converter) workingRate() (float64, *entry) {
	e := c.find(argsSection, "working_rate")
	if e == nil {
		return 1, nil
	}
	rate, err := strconv.ParseFloat(e.value, 64)
	if err != nil || !(rate > 0 && rate <= 1) {
		return 1, nil // it is reported as not carried over
	}
	return rate, e
}

// server makes FedAvg sample and average as their parameter server does.
func (c *converter) server() {
	if c.config.Mode != "fedavg" {
		return
	}
	c.imply("federated.weighting", "uniform", "their server counts all clients alike")
	if c.config.Sharing.Strategy != "full" {
		c.assume("clients send their whole change, whatever [SHARING] says; federated.keep sends its largest entries")
	}
	rate, e := c.workingRate()
	if e == nil {
		return
	}
	if c.config.Nodes != nil { // they round the number of clients up, and Starling down
		nodes := float64(*c.config.Nodes)
		rate = math.Ceil(rate*nodes) / nodes
	}
	e.handled = true
	c.set("federated.sample_rate", strconv.FormatFloat(rate, 'g', -1, 64), e)
}

// graph sets the topology. A degree means that their nodes draw new neighbours each round: under EL-Local from those
// in the graph, and otherwise from all nodes.
func (c *converter) graph() {
	if c.config.Mode != "gossip" {
		return
	}
	const oracle = "for EL-Oracle or a peer sampler, --set graph.kind=dynamic"
	degree := c.take("node", "graph_degree")
	file := c.take(argsSection, "graph_file")
	local := c.config.Sharing.Averaging == "participation"
	drawn := slices.Contains([]string{"dynamic", "epidemic"}, c.config.Graph.Kind)
	hasBase := file != nil || c.supplied("graph.kind", "graph.file")
	if degree != nil && local && hasBase && !drawn {
		c.set("graph.sample", fromPython(degree.value), degree)
		c.assume("this is EL-Local, whose nodes send to graph.sample of their neighbours; " + oracle)
		degree = nil
	}
	switch {
	case degree != nil:
		c.set("graph.degree", fromPython(degree.value), degree)
		c.drop(file, "with graph_degree the neighbours are drawn anew each round")
		if local {
			c.choose("graph.kind", "epidemic",
				"this is EL-Local on a complete graph; for another graph, give --args or --set graph.file; "+oracle)
		} else {
			c.choose("graph.kind", "dynamic",
				"this is a peer sampler's new regular graph each round; for EL-Local, --set graph.kind=epidemic")
		}
	case c.supplied("graph.kind", "graph.file"):
		c.drop(file, "replaced by --set")
	case file == nil:
		c.choose("graph.kind", c.config.Graph.Kind, needsArgs)
	default:
		c.graphFile(file)
	}
}

// graphFile looks for the file where their scripts leave it: the saved path is often of another computer.
func (c *converter) graphFile(e *entry) {
	name := filepath.Base(e.value)
	beside := filepath.Dir(c.Args)
	candidates := []string{
		c.path(e.value), filepath.Join(beside, e.value),
		filepath.Join(beside, name), filepath.Join(beside, "..", name), c.path(name),
	}
	found := slices.IndexFunc(candidates, isFile)
	path := candidates[max(0, found)]
	c.set("graph.file", path, e)
	if found < 0 {
		c.assume("the graph is at %s, where there is no file now; copy it there, or --set graph.file", path)
	} else if path != e.value {
		c.assume("%v is the file %s", e, path)
	}
	kind := c.take(argsSection, "graph_type")
	readAsAdjacency := strings.EqualFold(filepath.Ext(path), ".adj")
	if kind != nil && (kind.value == "adjacency") != readAsAdjacency {
		c.fail(kind, "Starling reads *.adj as adjacency lists and other files as edges; "+
			"rename %s, and give it with --set graph.file=...", name)
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// machines sets the number of nodes, and the cluster if they run on several machines.
func (c *converter) machines() {
	var counts []int
	if e := c.take(argsSection, "procs_per_machine"); e != nil {
		var err error
		counts, err = processes(e, c.take(argsSection, "machines"))
		if err != nil {
			c.fail(e, "%v", err)
			return
		}
		c.set("nodes", strconv.Itoa(sum(counts)), e)
	} else if c.config.Graph.File == "" {
		c.choose("nodes", "16", needsArgs)
	}
	c.checkGraphSize()
	c.cluster(counts)
}

// checkGraphSize refuses a graph file that has another number of nodes than the run.
func (c *converter) checkGraphSize() {
	file := c.config.Graph.File
	if c.config.Nodes == nil || !isFile(file) {
		return
	}
	g, err := graph.Load(file)
	if err != nil {
		c.errs = append(c.errs, err)
		return
	}
	if g.Nodes() != *c.config.Nodes {
		c.fail(c.sources["nodes"], "there are %d nodes, but %s has %d; --set nodes or graph.file",
			*c.config.Nodes, file, g.Nodes())
	}
}

// cluster sets the machines' addresses. counts has the nodes of each machine, or is nil if they are not known.
func (c *converter) cluster(counts []int) {
	e := c.take("communication", "addresses_filepath")
	if c.supplied("cluster.machines") {
		c.drop(e, "replaced by --set cluster.machines")
		return
	}
	hosts := c.hosts(e, len(counts))
	if len(hosts) < 2 {
		c.assume("all nodes run on one machine")
		return
	}
	if counts != nil && !c.supplied("nodes") {
		c.set("cluster.nodes_per_machine", strings.ReplaceAll(fmt.Sprint(counts), " ", ", "), c.sources["nodes"])
	}
	// A host that stands for several machines needs a range of ports for each.
	span := 1000
	used := map[string]int{}
	if c.config.Nodes != nil {
		span = *c.config.Nodes + 1
	}
	for i, host := range hosts {
		hosts[i] = net.JoinHostPort(host, strconv.Itoa(firstPort+span*used[host]))
		used[host]++
	}
	list, _ := json.Marshal(hosts) // it is only text
	c.choose("cluster.machines", string(list), "the hosts are those of ip.json, and the ports are a guess")
	c.choose("cluster.secret_file", "cluster.secret",
		"make it with `starling keygen cluster.secret`, and copy it to every machine")
}

// hosts reads the addresses of the first n machines, or of all if n is 0. It returns none if there is no file.
func (c *converter) hosts(e *entry, n int) []string {
	candidates := []string{c.path("ip.json")}
	if e != nil {
		candidates = []string{c.path(e.value), c.path(filepath.Base(e.value)), candidates[0]}
	}
	found := slices.IndexFunc(candidates, isFile)
	if found < 0 {
		c.drop(e, "there is no such file, and no ip.json beside the INI file")
		return nil
	}
	if found > 0 {
		c.assume("%v is the file %s", e, candidates[found])
	}
	var byID map[string]string
	if err := readJSON(candidates[found], `addresses by machine, as in {"0": "10.0.0.1"}`, &byID); err != nil {
		c.errs = append(c.errs, err)
		return nil
	}
	if n == 0 {
		n = len(byID)
	}
	hosts := make([]string, n)
	for id := range hosts {
		hosts[id] = strings.TrimSpace(byID[strconv.Itoa(id)])
		if hosts[id] == "" && n > 1 {
			c.errs = append(c.errs, fmt.Errorf("%s: machine %d of %d has no address; add it, or --set cluster.machines",
				candidates[found], id, n))
			return nil
		}
	}
	return hosts
}
