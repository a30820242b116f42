package gossip

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/mode/role"
	"github.com/starling-learn/starling/internal/net/transport"
	"github.com/starling-learn/starling/internal/net/wire"
	"github.com/starling-learn/starling/internal/numeric/aggregate"
	"github.com/starling-learn/starling/internal/numeric/rawfloat"
	"github.com/starling-learn/starling/internal/numeric/sparse"
)

// search is a node's attempt to get a model of the round that it is in, because it has no checkpoint of
// that round, or has skipped to it. Averaging in an old or untrained model would set its neighbours back.
//
// It sends a Want to its peers. One that has a model answers with a Copy as soon as it has reached the
// round, and the first Copy is taken. One that is searching too can only answer once it has found one.
//
// So that a group of nodes with no model among them does not wait for ever, they search in steps: a node
// sends its next Want once it has one of the same step from every peer. A model that is d links away
// holds the steps back until it has arrived, at step d. So after as many steps as there are nodes, there is none.
type search struct {
	round int         // that the model is wanted for
	step  int         // of this node's latest Want
	steps map[int]int // by peer that may still help: the step of its latest Want

	found   bool
	reached int // the round that the model is from

	// Under a robust rule no one Copy is taken. These have all that have come, their rounds and their senders.
	copies [][]float32
	rounds []int
	voters []int
}

// due reports whether every peer has sent its Want of this step.
func (s *search) due() bool {
	for _, step := range s.steps {
		if step < s.step {
			return false
		}
	}
	return true
}

func (s *search) peers() []int { return slices.Sorted(maps.Keys(s.steps)) }

// fetchModel takes a neighbour's model as this node's own before round t, if any has one.
// It returns the round that the model is from, or t. Under a hurried stop it returns role.ErrHurried.
func (p *peer) fetchModel(ctx context.Context, t int) (reached int, err error) {
	s := &search{round: t, steps: map[int]int{}, reached: t}
	for _, id := range p.Topology.Peers(p.ID, t) {
		if !p.inbox.peer(id).lost {
			s.steps[id] = 0
		}
	}
	// Those that asked this node before it knew that its own model was of no use are searching too.
	for id, want := range p.wants {
		s.steps[id] = want.Degree
	}
	p.search = s
	defer func() { p.search = nil }()
	p.watchSearch(t)
	for !s.found && len(s.steps) > 0 && s.step <= p.Topology.First().Nodes() {
		if s.due() && len(s.copies) > 0 { // all that have not answered are searching too
			break
		}
		if s.due() {
			s.step++
			p.want(s.peers()...)
			continue
		}
		if err := p.handleNext(ctx, t, time.Time{}); err != nil {
			return t, err
		}
	}
	if len(s.copies) > 0 {
		return p.believedRound(s.rounds), p.adoptMedian(t, s.copies)
	}
	return s.reached, nil
}

// adoptMedian takes the coordinate-wise median of some peers' models. The node's own breaks a tie,
// or one lie in two would have half the say.
func (p *peer) adoptMedian(t int, copies [][]float32) error {
	detail := fmt.Sprintf("the median of %d", len(copies))
	if len(copies)%2 == 0 {
		copies = append(copies, p.params)
	}
	model := make([]float32, len(p.params))
	aggregate.Median(model, copies)
	p.adopt(model)
	return p.Note(t, "adopted", -1, detail)
}

func (p *peer) adopt(model []float32) {
	copy(p.params, model)
	p.learner.Reset()
	p.drift.afterAdopting()
	p.Adopted++
}

// believedRound returns the round to go by of those that peers claim to have reached, or 0 if there are none.
// Under a robust rule no one claim decides that, or a liar could have this node skip the whole run.
func (p *peer) believedRound(claims []int) int {
	switch {
	case len(claims) == 0:
		return 0
	case p.guard != nil:
		return aggregate.LowerMedian(claims)
	}
	return slices.Max(claims)
}

// watchSearch keeps up the links to round t's peers and to all that the search waits for. Where links
// change, the two differ, and the loss of a peer that is not watched would never be reported.
func (p *peer) watchSearch(t int) {
	p.Link.Use(slices.Concat(p.Topology.Peers(p.ID, t), p.search.peers()))
}

// want sends the Want of the search's current step.
func (p *peer) want(receivers ...int) {
	p.Send(wire.New(wire.Header{Kind: wire.Want, Round: p.search.round, Degree: p.search.step}, 0), receivers...)
}

// updateSearch keeps a search going when a peer is lost, or frames to it may have been.
func (p *peer) updateSearch(e transport.Event) {
	delete(p.wants, e.From) // it asks again if it still needs to
	s := p.search
	if s == nil {
		return
	}
	if e.Kind == transport.Lost {
		delete(s.steps, e.From)
	} else if _, asked := s.steps[e.From]; asked {
		p.want(e.From)
	}
}

// excuseCopy stops a search's waiting for a peer whose frame was unreadable: that may have been its Copy, which
// it sends only once. A peer that is searching too stays, as it needs this node's steps.
func (p *peer) excuseCopy(from int) {
	_, searching := p.wants[from]
	if p.search != nil && !searching {
		delete(p.search.steps, from)
	}
}

// takeWant handles a peer's Want in round t.
func (p *peer) takeWant(t, from int, want wire.Header) {
	p.wants[from] = want
	s := p.search
	if s == nil {
		p.answerWants(t)
		return
	}
	if _, asked := s.steps[from]; !asked {
		p.want(from) // or else it would wait for this node's steps
		s.steps[from] = want.Degree
		p.watchSearch(t)
	}
	s.steps[from] = want.Degree
}

// answerWants sends this node's model of round t to those that have asked for that round or an earlier one.
func (p *peer) answerWants(t int) {
	var receivers []int
	for id, want := range p.wants {
		if want.Round <= t {
			receivers = append(receivers, id)
			delete(p.wants, id)
		}
	}
	p.sendCopy(t, receivers...)
}

// sendCopy sends the whole model. A node that has none sends an empty Copy, so that nobody waits for it.
func (p *peer) sendCopy(t int, receivers ...int) {
	if len(receivers) == 0 {
		return
	}
	f := wire.New(wire.Header{Kind: wire.Copy, Round: t}, 4*len(p.params))
	if !p.Modelless {
		f.Payload = append(f.Payload, rawfloat.Bytes(p.params)...)
	}
	p.Send(f, receivers...)
}

// takeCopy handles an answer to a Want in round t.
func (p *peer) takeCopy(t, from int, f *wire.Frame) error {
	s := p.search
	if s == nil {
		return nil // another's came first
	}
	delete(s.steps, from)
	if slices.Contains(s.voters, from) {
		return nil
	}
	if len(f.Payload) == 0 || f.Round < s.round { // it has stopped without a model of the round
		return nil
	}
	model, err := sparse.Values(f.Payload, len(p.params))
	if err != nil {
		return p.NoteRejection(t, from, err)
	}
	if p.guard != nil {
		s.copies = append(s.copies, slices.Clone(model))
		s.rounds = append(s.rounds, f.Round)
		s.voters = append(s.voters, from)
		return nil
	}
	p.adopt(model)
	s.found = true
	s.reached = f.Round
	return p.Note(t, "adopted", from, "")
}

// replaceMissingModel is how a node starts that has no checkpoint of the round that the run is in.
func (p *peer) replaceMissingModel(ctx context.Context) error {
	t := p.Totals.Rounds
	adopted := p.Adopted
	reached, err := p.fetchModel(ctx, t)
	if err != nil {
		return err
	}
	p.Modelless = false
	if p.Adopted == adopted {
		p.Missed++
		p.Notify("no model", fmt.Sprintf(
			"%s found no node with a model of round %d, and goes on with an older or untrained one", p.Name(p.ID), t))
	}
	if next := p.skipTarget(t, reached); next > t {
		err = p.skip(t, next)
		p.Totals.Rounds = next
	}
	return err
}

// catchUp returns the round to do next. After an absence that is the neighbours' round, and the model is one of theirs.
func (p *peer) catchUp(ctx context.Context, next, reached int) (int, error) {
	target := p.skipTarget(next, reached)
	if target == next {
		return next, nil
	}
	if err := p.skip(next, target); err != nil {
		return 0, err
	}
	if _, err := p.fetchModel(ctx, target); err != nil && !errors.Is(err, role.ErrHurried) {
		return 0, err
	}
	return target, nil
}

// skipTarget returns the round to go on with, in place of next, if a neighbour has reached a later one.
// Only the machines that the others went on without may skip. The last round is always run, as it evaluates.
func (p *peer) skipTarget(next, reached int) int {
	target := min(reached, p.Machine.Rounds-1)
	if target <= next || !p.Control.Behind() {
		return next
	}
	return target
}

// skip tells those who expect this node's models of the rounds from next up to target not to wait.
func (p *peer) skip(next, target int) error {
	p.Tell(wire.At, target, p.Topology.Expecting(p.ID, next, target)...)
	p.Skipped += target - next
	gap := fmt.Sprintf("rounds %d to %d", next+1, target)
	p.Notify("skipped", fmt.Sprintf("%s was behind its neighbours, and skipped %s", p.Name(p.ID), gap))
	return p.Note(next, "skipped", -1, gap)
}
