package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

// Pooling comes before the barrier, for machines that cannot plan their run until they have combined totals of
// their data. The gatherer asks every other machine for its totals, and combines them into one outcome. So no
// other machine sees any totals but its own, and all have the same bytes.
//
// A machine that has the outcome, from this exchange or from its folder, gives it to whoever still pools, for as
// long as it runs. Nothing therefore depends on one message, and a machine can join with an empty folder.

// MaxPooled is the most bytes of one machine's totals, and of the outcome.
const MaxPooled = 64 << 20

var errPooling = errors.New("it is still exchanging totals (data.agree)")

// Offer is what a machine brings to the pooling.
type Offer struct {
	// Settings are those of the Hello's that the totals depend on.
	Settings map[string]string
	// Totals is JSON. It goes to the gatherer alone, once that has shown the same settings.
	Totals []byte
	// Combine is called on the gatherer, with each machine's totals or nil for one that is left out. It returns JSON.
	Combine func(totals [][]byte) (outcome []byte, err error)
}

// poolNews takes the place of a status while either machine pools. It is empty from one that is ending.
type poolNews struct {
	Settings map[string]string `json:"settings,omitempty"`
	Without  []int             `json:"without,omitempty"`
	Wants    bool              `json:"wants,omitempty"` // the gatherer lacks the receiver's totals
	Totals   json.RawMessage   `json:"totals,omitempty"`
	Outcome  json.RawMessage   `json:"outcome,omitempty"`
	Refusal  string            `json:"refusal,omitempty"`
}

// pooling is one machine's side of the exchange. The cluster's lock guards it.
type pooling struct {
	*Cluster
	Offer
	totals  [][]byte // by machine, on the gatherer
	outcome []byte
	refusal string // the reason that this machine has found itself, and tells the others
	offered []bool // by machine: a question with the outcome has gone there, or has failed
}

// Pool returns the outcome. It waits as Meet does, and an error that no retry mends is a MismatchError.
// The Cluster is used up: close it and the mesh, and make new ones for the run.
func (c *Cluster) Pool(ctx context.Context, mesh transport.Mesh, own Offer) ([]byte, error) {
	c.mesh = mesh
	p := &pooling{Cluster: c, Offer: own, totals: make([][]byte, len(c.peers)), offered: make([]bool, len(c.peers))}
	p.totals[c.Machine] = own.Totals
	mesh.Answer(p.answer)
	for m := range c.peers {
		if m != c.Machine {
			c.workers.Go(func() { p.keepAsking(m) })
		}
	}
	var outcome []byte
	var totals [][]byte
	err := c.await(ctx, func() ([]string, error) {
		outcome = p.outcome
		totals = slices.Clone(p.totals)
		return p.missing(), c.mismatch
	})
	if err == nil && outcome == nil {
		outcome, err = p.combine(ctx, totals)
	}
	if err != nil && read(c, func(*majority) bool { return p.refusal != "" }) {
		sleep(ctx, linger)
	}
	return outcome, err
}

// missing names the machines that this one waits for.
func (p *pooling) missing() []string {
	if p.outcome != nil {
		return nil
	}
	gatherer := p.gatherer()
	if p.Machine == gatherer {
		if p.quorate(p.view.others(func(m int) bool { return p.totals[m] != nil })) {
			return nil
		}
		return p.absentees(func(other *peer) bool { return p.totals[slices.Index(p.peers, other)] != nil })
	}
	if absent := slices.Concat(p.absentees(func(*peer) bool { return true }), p.absentRelays()); len(absent) > 0 {
		return absent
	}
	return []string{p.name(gatherer) + ": it has yet to gather the totals of all machines"}
}

// combine makes the outcome, and offers it to every machine once. One that misses it gets it at the barrier.
func (p *pooling) combine(ctx context.Context, totals [][]byte) ([]byte, error) {
	outcome, err := p.Combine(totals)
	if err == nil && len(outcome) > MaxPooled {
		err = fmt.Errorf("what the sites agree on takes %d bytes, over the limit of %d", len(outcome), MaxPooled)
	}
	p.update(func(*majority) {
		if err != nil {
			p.refusal = err.Error()
		} else {
			p.outcome = outcome
		}
		for _, other := range p.peers {
			other.news.Raise()
		}
	})
	if err != nil {
		return nil, MismatchError{err}
	}
	limited, cancel := context.WithTimeout(ctx, farewellLimit)
	defer cancel()
	_ = p.until(limited, func(v *majority) bool {
		return len(v.others(func(m int) bool { return p.needed(m) && !p.offered[m] })) == 0
	})
	return outcome, nil
}

func (p *pooling) keepAsking(m int) {
	for gap := quietTime; p.ctx.Err() == nil; gap = min(2*gap, p.barrierGap()) {
		p.ask(m)
		select {
		case <-p.peers[m].news:
		case <-time.After(gap):
		case <-p.ctx.Done():
		}
	}
}

func (p *pooling) ask(m int) {
	if slices.Contains(p.Relays, m) {
		p.askRelay(m)
		return
	}
	question := read(p.Cluster, func(*majority) *poolNews {
		news := p.news()
		news.Wants = p.Machine == p.gatherer() && p.needed(m) && p.totals[m] == nil
		return news
	})
	text, err := p.mesh.Ask(p.ctx, m, encode(message{Pool: question}))
	var answer message
	if err == nil {
		answer, err = decodePooled(text)
	}
	p.update(func(*majority) {
		p.offered[m] = question.Outcome != nil
		p.peers[m].trouble = err
		switch {
		case errors.Is(err, transport.ErrIncompatible):
			p.refuseAloud(m, fmt.Errorf("%s %w", p.name(m), err))
		case err != nil:
			p.totals[m] = nil // its next process may have other data
		case answer.Pool != nil && p.take(m, answer.Pool) && question.Wants:
			p.totals[m] = answer.Pool.Totals
		}
	})
}

func decodePooled(text []byte) (m message, err error) {
	const settingsRoom = 4 << 20
	if len(text) > MaxPooled+settingsRoom {
		return m, fmt.Errorf("it sent %d bytes, and the limit for totals is %d", len(text), MaxPooled)
	}
	err = json.Unmarshal(text, &m)
	return m, err
}

func (p *pooling) news() *poolNews {
	return &poolNews{Settings: p.Settings, Without: p.view.own().Without, Outcome: p.outcome, Refusal: p.refusal}
}

// answer replies to a machine that pools, or that is past it.
func (p *pooling) answer(m int, text []byte) []byte {
	question, err := decodePooled(text)
	if err != nil {
		return nil
	}
	var news *poolNews
	p.update(func(*majority) {
		fits := question.Pool != nil && p.take(m, question.Pool)
		if question.Hello != nil && !question.Status.ending() {
			p.sameSettings(m, question.Hello.Settings)
		}
		news = p.news()
		if fits && question.Pool.Wants && m == p.gatherer() {
			news.Totals = p.Totals
		}
	})
	return encode(message{Pool: news})
}

// take files another machine's news, and reports whether that machine means the same run.
func (p *pooling) take(m int, news *poolNews) bool {
	if news.Settings == nil || !p.sameSettings(m, news.Settings) {
		return false
	}
	ours := p.view.own().Without
	switch {
	case news.Outcome != nil:
		if p.outcome == nil {
			p.outcome = news.Outcome
		}
	case slices.Contains(news.Without, p.Machine): // this one will get the outcome, and join later
		return false
	case !slices.Equal(news.Without, ours):
		p.refuseAloud(m, p.errOtherWithout(m, news.Without))
		return false
	case news.Refusal != "":
		p.refuse(m, fmt.Errorf("on %s: %.8000s", p.name(m), news.Refusal))
	}
	return true
}

// sameSettings compares those of another machine's settings that this one knows of its own by now.
func (p *pooling) sameSettings(m int, theirs map[string]string) bool {
	theirs = maps.Clone(theirs)
	maps.DeleteFunc(theirs, func(name, _ string) bool { return p.Settings[name] == "" })
	differences := p.Differences(theirs)
	if differences != "" {
		p.refuseAloud(m, p.errOtherRun(m, differences))
	}
	return differences == ""
}

// refuseAloud is refuse for a reason that the other machines may not see for themselves.
func (p *pooling) refuseAloud(m int, reason error) {
	if p.mismatch == nil && p.needed(m) {
		p.refusal = reason.Error()
	}
	p.refuse(m, reason)
}

// hearPooler is how a machine that is past the pooling takes news from one that is not.
// It reports whether the two mean the same run. The caller holds the lock.
func (c *Cluster) hearPooler(m int, news *poolNews) bool {
	theirs := map[string]string{} // it knows only some of its settings yet
	maps.Copy(theirs, c.hello.Settings)
	maps.Copy(theirs, news.Settings)
	differences := c.Differences(theirs)
	if differences != "" && c.view.own().Phase < running {
		c.refuse(m, c.errOtherRun(m, differences))
	}
	return differences == ""
}

// answerPooler gives the outcome to a machine that pools.
func (c *Cluster) answerPooler(m int, question *poolNews) []byte {
	news := new(poolNews)
	c.update(func(v *majority) {
		// A run that is just ending has nothing to say to the next one.
		if own := v.own(); own.ending() || own.done() && !c.hello.Finished {
			return
		}
		news.Settings = c.hello.Settings
		if c.hearPooler(m, question) {
			news.Outcome = c.Pooled
		}
	})
	return encode(message{Pool: news})
}
