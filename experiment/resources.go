package experiment

import (
	"fmt"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/memorylimit"
)

// What things cost, in bytes, as measured on Linux.
const (
	processMemory = 40 << 20
	nodeMemory    = 16 << 10
	hostMemory    = 200 << 10
	linkMemory    = 64 << 10 // one end
	// garbageShare is the room that the collector takes on top of live memory, with the command's GOGC.
	garbageShare = 0.25

	// spareDescriptors are for the standard streams, the runtime, and files being written.
	spareDescriptors = 32 + 2*runlog.Writers
)

func overSockets(c *configs.Config) bool { return c.Network.Transport == "libp2p" }

// linkEnds counts the links that this machine's nodes keep open.
func (p *plan) linkEnds() (ends int) {
	for _, id := range p.local {
		ends += max(len(p.work.Peers(id)), p.work.Idle)
	}
	return ends
}

func (p *plan) descriptors() int {
	if !overSockets(p.config) {
		return spareDescriptors
	}
	if len(p.roster) > 0 { // at most two connections to each site, and two from it
		return spareDescriptors + 4*p.machines
	}
	return spareDescriptors + len(p.local) + p.linkEnds() + 2*p.machines
}

// peakMemory estimates this process's.
func (p *plan) peakMemory() int64 {
	live := p.task.bytes + 8*int64(p.task.Model.Layout().Size) + p.work.Memory + int64(len(p.local))*nodeMemory
	if overSockets(p.config) {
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
