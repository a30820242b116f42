package experiment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/starling-learn/starling/experiment/internal/monitor"
	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/net/cluster"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/internal/runlog"
	"github.com/starling-learn/starling/internal/system/version"
)

// relay is the whole run of a site without nodes. It loads no data and no model, and writes nothing.
// It ends when the run has ended and the sites have left, or when ctx does, which stops no other site.
func (d *draft) relay(ctx context.Context) (*Summary, error) {
	network, err := p2p.Listen(d.linklessOptions())
	if err != nil {
		return nil, refused(err)
	}
	defer network.Close()
	relay := cluster.NewRelay(d.rosterFingerprint())
	network.Answer(relay.Answer)
	d.monitor.Follow(func() monitor.Snapshot { return d.relaySnapshot(network, relay.State()) })
	own := d.roster[d.machine]
	d.notice(fmt.Sprintf("site %s has no nodes, so it relays for the others at %s until their run ends", own.Name, own.Address))

	connected := make([]bool, len(d.roster))
	differing := make([]bool, len(d.roster))
	for {
		d.followSites(network, connected)
		d.followRosters(relay, differing)
		if state := relay.State(); state.Ended && !slices.Contains(connected, true) {
			return d.relaySummary(network, state)
		}
		select {
		case <-time.After(progressInterval):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w; the other sites go on through another relay, or wait for this one", ErrInterrupted)
		}
	}
}

// followSites records which of the sites that take part in the run are connected, and tells the user of changes.
func (d *draft) followSites(network *p2p.Network, connected []bool) {
	relays := d.relays()
	for m := range connected {
		now := !slices.Contains(relays, m) && network.Route(m).Connected
		if now && !connected[m] {
			d.notice(d.machineName(m) + " has connected")
		} else if !now && connected[m] {
			d.notice(d.machineName(m) + " has left")
		}
		connected[m] = now
	}
}

// followRosters records which sites have another roster than this one, and tells the user of each.
func (d *draft) followRosters(relay *cluster.Relay, differing []bool) {
	for m := range differing {
		now := relay.Differs(m)
		if now && !differing[m] {
			d.notice(d.machineName(m) + " has another roster; give all sites the same cluster.sites, and start them again")
		}
		differing[m] = now
	}
}

func (d *draft) relaySummary(network *p2p.Network, state cluster.RelayState) (*Summary, error) {
	_, bytes := network.Relayed()
	s := &Summary{
		Format: runlog.Format, Version: version.String(), Mode: d.config.Mode, Status: runlog.Complete,
		Kernel: string(kernel.Active()), Rounds: state.Round, Sites: d.roster.Names(), BytesRelayed: &bytes,
		Nodes: []runlog.NodeSummary{},
	}
	switch {
	case state.Failed:
		s.Status = runlog.Failed
		s.Error = "the run has failed at another site"
		return s, errors.New(s.Error)
	case state.Stopped && state.Round != d.outline.Rounds:
		s.Status = runlog.Interrupted
		return s, fmt.Errorf("%w at another site, and stopped after round %d", ErrInterrupted, state.Round)
	case state.Round == 0: // the sites came only to say that they had finished already
		s.Rounds = d.outline.Rounds
	}
	return s, nil
}

func (d *draft) describeRelay() string {
	return formatLines([][2]string{
		d.describeMode(),
		{"machine", d.describeSite() + ": it has no nodes and only relays, so it needs no data and writes no folder"},
	}) + formatLines(d.describeRoutes())
}
