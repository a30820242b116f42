// Package mode is the seam between package experiment, which wires a run up, and the modes, which say what its nodes do.
//
// A run is planned in steps, each of which takes values and returns one. The mode makes an Outline from the config.
// With that, experiment places the nodes and loads the task. The mode makes a Plan from the resulting Site.
// No step changes the config, or touches a run folder or the network.
package mode

import (
	"context"
	"fmt"
	"net"
	"runtime"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/mode/fromconfig"
	"github.com/starling-learn/starling/internal/mode/learning"
	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/sharing"
)

// Mode is one value of the key "mode".
type Mode struct {
	Name string
	// Outline checks the mode's keys as far as it can without data. The config is resolved.
	// server is nil unless the run answers requests.
	Outline func(c *configs.Config, server *Server) (Outline, error)
}

// Outline is the shape of a run, and what it needs.
type Outline struct {
	// Nodes counts the numbered ones. Hubs names those that come after them, on machine 0, by their folders.
	Nodes int
	Hubs  []string

	// Rounds is how many the run has, and Unit their name in the plural.
	Rounds int
	Unit   string
	// Measurement marks a run that goes by the clock. It does not pause for a majority, and cannot be resumed.
	Measurement bool
	// Unaligned marks a run whose nodes wait for nobody, and so save and stop at rounds of their own.
	Unaligned bool

	Data DataNeed
	// Native is not empty if the mode needs more of a model than node.Learner gives. It says what, to end a sentence.
	Native string
	// Saved and Scale are passed on in the learning.Request.
	Saved, Scale bool
	// Levels has the level of each numbered node, under Scale.
	Levels []int

	Plan func(Site) (*Plan, error)
}

// DataNeed says how a mode's nodes get their data.
type DataNeed int

// The needs.
const (
	// Partitioned gives each node its part, as data.partition says.
	Partitioned DataNeed = iota
	// Whole gives every machine all of it.
	Whole
	// NoData is for a saved model that is neither trained nor tested.
	NoData
)

// Server is where a run takes its requests from.
type Server struct {
	Listener net.Listener
	// Until ends when the server is to finish the requests under way, and stop.
	Until context.Context
}

// Site is this machine's part of a run.
type Site struct {
	learning.Task
	// Local lists the ids of the nodes here.
	Local []int
	// Samples has the training samples of nodes with private files, by id, if the sites have exchanged their totals.
	Samples map[int]int
	// Machines is 0 without a cluster. OverSockets is false on the memory transport.
	Machines    int
	OverSockets bool
	// Strategies and Definitions are the user's own sharing strategies.
	Strategies  map[string]sharing.Factory
	Definitions []sharing.Definition
	// WithHubs counts the numbered nodes on machine 0, where the hubs are.
	WithHubs int
	// Signer is nil without a roster.
	Signer Signer
}

// Signer lets a site vouch for what its nodes say through another. The keys also prove who is at the end of a
// connection, so every message must start with a text that names its purpose.
type Signer interface {
	// Sign signs with this site's Ed25519 key.
	Sign(message []byte) ([]byte, error)
	// Verify reports whether a signature is that of a node's site.
	Verify(node int, message, signature []byte) bool
}

// CoreMemory returns what the busy cores take to run a model, each with some scratch space more, and what their
// helpers take. Whenever only one node computes, all the other cores may help it.
func (s Site) CoreMemory(m learning.Model, scratch int64) (int64, error) {
	cores := runtime.GOMAXPROCS(0)
	perCore, _, err := m.Memory()
	var perHelper int64
	if splitter, ok := m.(learning.Splitter); ok && err == nil {
		perHelper, err = splitter.HelperMemory()
	}
	return int64(min(cores, len(s.Local)))*(perCore+scratch) + int64(cores-1)*perHelper, err
}

// Plan is all that experiment needs to run a mode's nodes, and to say what that will cost.
type Plan struct {
	Links
	// MaxPayload is the largest that a node sends.
	MaxPayload int
	// Role is called once for each node of this machine.
	Role func(*role.Node) (role.Role, error)
	// Prepare, if set, does long work that a run needs and a check does not.
	Prepare func(ctx context.Context, say func(string)) error

	// Settle, if set, fills in the keys that were left open and that the mode has chosen, in the config that is saved.
	Settle func(*configs.Config)
	// Facts are what the result depends on beyond the config, the data and the model.
	Facts map[string]string
	// Turns counts the rounds before a given one in which a node is to train. It is nil if all may train in every round.
	Turns func(node, before int) int
	// Data, if set, is the task's data as the mode has divided it further.
	Data *learning.Data

	// Details are lines for `starling check`, each with its heading. Notes are shown at the start of a run too.
	Details [][2]string
	Notes   []string
	// Traffic is the bytes that the whole run is expected to send.
	// Memory is those that this machine's roles, cores and frames take.
	Traffic, Memory int64
}

// Links says which nodes talk to each other.
type Links struct {
	// Graph is saved as graph.edges.
	Graph *graph.Graph
	// Linked reports whether two nodes ever exchange frames. It is symmetric.
	Linked func(a, b int) bool
	// Peers returns whom a node needs at the start.
	Peers func(id int) []int
	// Idle is above 0 if peers change: how many links a node may keep open.
	Idle int
}

// Star links the first hub, which comes after the numbered nodes, to every other node.
func Star(c *configs.Config, nodes, hubs int) (Links, error) {
	hub := nodes
	var edges [][2]int
	for _, id := range slices.Delete(flat.Indices(nodes+hubs), hub, hub+1) {
		edges = append(edges, [2]int{id, hub})
	}
	g, err := graph.New(nodes+hubs, edges)
	if err != nil {
		return Links{}, c.Blame("nodes", err)
	}
	linked := func(a, b int) bool { return (a == hub) != (b == hub) } // exactly one end is the hub
	return Links{Graph: g, Linked: linked, Peers: g.Neighbours}, nil
}

const defaultNodes = 16

// Nodes returns the number of nodes that a config asks for, or the default.
func Nodes(c *configs.Config) int {
	if c.Nodes != nil {
		return *c.Nodes
	}
	shares := fromconfig.Shares(c)
	if c.Python.Learner == fromconfig.Peer && len(shares) == 0 {
		return max(1, len(c.Cluster.Machines))
	}
	if len(shares) == 0 || fromconfig.Machines(c) == 0 {
		return defaultNodes
	}
	total := 0
	for _, share := range shares {
		total += share
	}
	return max(1, total)
}

// CheckNodes refuses a config that asks for another number of nodes than a source, such as a graph file, has.
func CheckNodes(c *configs.Config, nodes int, source string) error {
	if c.Nodes != nil && *c.Nodes != nodes {
		return Blame(c, "nodes", "nodes = %d, but %s has %d; leave nodes unset, or make them agree", *c.Nodes, source, nodes)
	}
	return nil
}

// Blame words an error about a key, with the place where the key was set.
func Blame(c *configs.Config, key, format string, args ...any) error {
	return c.Blame(key, fmt.Errorf(format, args...))
}

// Straggler returns the late replies that a config asks of workers.
func Straggler(c *configs.Config) role.Straggler {
	return role.Straggler{Chance: c.Faults.Straggle, Burst: c.Faults.Burst, Delay: c.Faults.StraggleDelay}
}

const (
	// FrameOverhead is the usual size of a frame's header.
	FrameOverhead = 11
	// FingerprintLength is how many hex digits of a hash are compared and shown.
	FingerprintLength = 16
	// GraphFact is the name of a fixed graph's fingerprint among the facts.
	GraphFact = "the graph's fingerprint"
)

// Bytes formats a size for people to read.
func Bytes(n int64) string { return humanize.Bytes(uint64(n)) }
