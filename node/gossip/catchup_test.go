package gossip

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/starling-learn/starling/graph"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/transport/memory"
	"github.com/starling-learn/starling/internal/net/wire"
)

var errWaitsForEver = errors.New("the node waits for an event that will never come")

// scripted is a link that gives a list of events. Like a real one, it reports a loss only of a peer that is in use.
type scripted struct {
	transport.Link
	events []transport.Event
	used   []int
}

func (l *scripted) Use(peers []int) { l.used = peers }

func (l *scripted) Receive(context.Context) (transport.Event, error) {
	for len(l.events) > 0 {
		e := l.events[0]
		l.events = l.events[1:]
		if e.Kind != transport.Lost || slices.Contains(l.used, e.From) {
			return e, nil
		}
	}
	return transport.Event{}, errWaitsForEver
}

// scriptedPeer returns node 0 of a graph, which will get the events.
func scriptedPeer(t *testing.T, top *topology, events ...transport.Event) *peer {
	links := memory.New(top.First().Nodes())
	links[0] = &scripted{Link: links[0], events: events}
	return newPeers(t, small, "full", top, 10, links)[0]
}

func TestASearchWatchesWhoeverAskedInAnEarlierRound(t *testing.T) {
	const round = 5
	top := dynamic(graph.Options{Kind: "regular", Nodes: 4, Degree: 2})
	neighbours := top.Peers(0, round)
	asker := 1 + 2 + 3 - neighbours[0] - neighbours[1] // the one node that is no neighbour in that round
	var losses []transport.Event
	for id := 1; id <= 3; id++ {
		losses = append(losses, transport.Event{Kind: transport.Lost, From: id})
	}
	p := scriptedPeer(t, top, losses...)
	p.takeWant(0, asker, wire.Header{Kind: wire.Want, Round: round, Degree: 1})
	if _, err := p.fetchModel(t.Context(), round); err != nil {
		t.Error(err)
	}
}

func TestASearchDoesNotWaitForACopyThatWasUnreadable(t *testing.T) {
	unreadable := transport.Event{Kind: transport.Rejected, From: 1, Err: wire.ErrGarbled}
	p := scriptedPeer(t, generated(t, "full", 2), unreadable)
	if _, err := p.fetchModel(t.Context(), 5); err != nil || p.Rejected != 1 {
		t.Errorf("%d rejected, error %v", p.Rejected, err)
	}
}
