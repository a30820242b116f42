package experiment

import (
	"strconv"

	"github.com/starling-learn/starling/experiment/internal/monitor"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
)

// This file gives the server of Options.Metrics its snapshots.

func (d *draft) startingSnapshot() monitor.Snapshot {
	return monitor.Snapshot{State: monitor.Starting, Rounds: d.outline.Rounds}
}

// poolingSnapshot is that of the wait for the others' totals, under data.agree.
func (d *draft) poolingSnapshot(network *p2p.Network) monitor.Snapshot {
	now := d.startingSnapshot()
	if len(d.roster) > 0 { // only sites have routes that show who is there
		d.addNetwork(&now, network, func(machine int) bool { return network.Route(machine).Connected })
	}
	return now
}

func (r *run) snapshot() monitor.Snapshot {
	outlook := r.cluster.Outlook()
	whole := r.cluster.WholeProgress()
	now := monitor.Snapshot{
		State: stateOf(outlook), Round: max(0, whole.Round), Rounds: r.rounds(),
		BytesSent: map[string]int64{}, Scores: meansOf(whole),
	}
	for _, m := range r.members {
		now.BytesSent[r.folderName(m.ID)] = m.Progress().BytesSent
	}
	if network, overSockets := r.network.(*p2p.Network); overSockets {
		r.addNetwork(&now, network, func(machine int) bool { return outlook.Answering[machine] })
	}
	return now
}

func stateOf(o cluster.Outlook) string {
	switch {
	case !o.Running:
		return monitor.Starting
	case o.Stopping:
		return monitor.Stopping
	case o.Paused:
		return monitor.Paused
	}
	return monitor.Running
}

func (d *draft) relaySnapshot(network *p2p.Network, state cluster.RelayState) monitor.Snapshot {
	now := monitor.Snapshot{
		State: stateOf(cluster.Outlook{Running: state.Running || state.Ended, Stopping: state.Ended}),
		Round: state.Round, Rounds: d.outline.Rounds,
	}
	d.addNetwork(&now, network, func(machine int) bool { return network.Route(machine).Connected })
	return now
}

func (d *draft) addNetwork(now *monitor.Snapshot, network *p2p.Network, isUp func(machine int) bool) {
	now.Circuits, now.RelayedBytes = network.Relayed()
	for m := range d.machines {
		if m == d.machine {
			continue
		}
		name := strconv.Itoa(m)
		if len(d.roster) > 0 {
			name = d.roster[m].Name
		}
		now.Others = append(now.Others, monitor.Other{Name: name, Up: isUp(m), Relayed: network.Route(m).Relay >= 0})
	}
}
