package experiment

import (
	"fmt"
	"runtime"

	"github.com/dustin/go-humanize"

	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/store/runlog"
	"github.com/starling-learn/starling/internal/system/memorylimit"
	"github.com/starling-learn/starling/models/nn"
)

// What things cost, in bytes, as measured on Linux.
const (
	processMemory = 40 << 20
	nodeMemory    = 16 << 10
	hostMemory    = 200 << 10
	linkMemory    = 64 << 10 // one end
	edgeMemory    = 32       // both ends, in the graph and in the topology's lists
	// While a graph is made, it takes more: for each edge that is drawn, or for each byte of its file.
	drawnEdgeMemory = 100
	graphFileMemory = 16
	// garbageShare is the room that the collector takes on top of live memory, with the command's GOGC.
	garbageShare = 0.25

	frameOverhead = 11
	// spareDescriptors are for the standard streams, the runtime, and files being written.
	spareDescriptors = 32 + 2*runlog.Writers
)

func bytesText(n int64) string { return humanize.Bytes(uint64(n)) }

func (p *plan) overSockets() bool { return p.config.Network.Transport == "libp2p" }

// trainerMemory returns what the cores take to run a model, each with some scratch space more.
func (p *plan) trainerMemory(a *nn.Architecture, scratch int64) (int64, error) {
	one, err := a.Memory(p.config.Train.Batch)
	return int64(min(runtime.GOMAXPROCS(0), len(p.local))) * (one + scratch), p.config.Blame("train.batch", err)
}

// framesInFlight returns the memory that a node's messages take: its own, and over sockets
// a copy of each neighbour's, unless those are large and in this process already.
func (p *plan) framesInFlight(message, degree int64) int64 {
	if p.overSockets() && (message < p2p.LargeModel || len(p.addresses) > 1) {
		return message + message*degree*4/5 // they are never all there at once
	}
	return 3 * message / 2
}

// linkEnds counts the links that this machine's nodes keep open.
func (p *plan) linkEnds() (ends int) {
	for _, id := range p.local {
		ends += max(len(p.pattern.peers(id)), p.pattern.idleLinks)
	}
	return ends
}

func (p *plan) descriptors() int {
	if !p.overSockets() {
		return spareDescriptors
	}
	return spareDescriptors + len(p.local) + p.linkEnds() + 2*len(p.addresses)
}

// peakMemory estimates this process's.
func (p *plan) peakMemory() int64 {
	live := p.data.bytes + 8*int64(p.task.Arch.Size) + p.pattern.memory + int64(len(p.local))*nodeMemory
	if p.overSockets() {
		live += int64(len(p.local))*hostMemory + int64(p.linkEnds())*linkMemory
	}
	return processMemory + int64(float64(live)*(1+garbageShare))
}

func (p *plan) checkResources() error {
	if limit := descriptorLimit(); limit > 0 && p.descriptors() > limit {
		return fmt.Errorf("this machine's %d nodes and their links need %d file descriptors, and the limit is %d; "+
			`raise it with ulimit -n, use fewer edges, or set network.transport = "memory"`, len(p.local), p.descriptors(), limit)
	}
	if err := memorylimit.Check(p.peakMemory()); err != nil {
		return fmt.Errorf("this machine's %d nodes need %w; "+
			"use fewer nodes, a smaller model, more machines or a higher limit", len(p.local), err)
	}
	return nil
}

// allowGraph refuses a graph that would run out of memory while it is made, before checkResources has its turn.
func allowGraph(bytes int64) error {
	if err := memorylimit.Allow(bytes); err != nil {
		return fmt.Errorf("making the graph needs %w; use fewer edges or a higher limit", err)
	}
	return nil
}
