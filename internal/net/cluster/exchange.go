package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

const (
	// quietTime is the least gap between two questions to a machine.
	quietTime = 5 * time.Millisecond
	// Before the run starts, the gap is at most the larger of these, so that many machines do not swamp a relay.
	leastBarrierGap, gapPerMachine = 200 * time.Millisecond, 20 * time.Millisecond
)

func (c *Cluster) barrierGap() time.Duration {
	return max(leastBarrierGap, time.Duration(len(c.peers))*gapPerMachine)
}

var errNoAnswer = errors.New("it does not answer")

// peer is the state of the exchange with another machine. The cluster's lock guards it.
type peer struct {
	news transport.Signal // there is a reason to ask at once

	trouble error  // why the last question failed; nil if it was answered
	answer  status // the last one
	hello   *Hello // of the process that gave it; nil while there is none
	asked   status // what it said when it last asked

	told     phase // the latest of this machine's phases that it is known to have heard
	reported bool  // it has this machine's report
	report   []byte
}

func newPeer() *peer { return &peer{news: transport.NewSignal(), trouble: errNoAnswer} }

// open starts the exchange with every other machine.
func (c *Cluster) open(mesh transport.Mesh, own Hello) {
	c.hello = own
	if len(c.peers) == 1 {
		return
	}
	c.mesh = mesh
	mesh.Answer(c.answer)
	for m := range c.peers {
		if m != c.Machine {
			c.workers.Go(func() { c.keepAsking(m) })
		}
	}
}

// keepAsking asks a machine at every tick, and at once when there is news. At the barrier the gaps start short.
func (c *Cluster) keepAsking(m int) {
	for gap := quietTime; c.ctx.Err() == nil; {
		asked := c.ask(m)
		if asked < running {
			gap = min(2*gap, c.barrierGap())
		} else {
			gap = c.tick()
		}
		sleep(c.ctx, quietTime)
		select {
		case <-c.peers[m].news:
		case <-time.After(gap):
		case <-c.ctx.Done():
		}
	}
}

// ask has one exchange with a machine, and returns the phase that this one was in.
func (c *Cluster) ask(m int) phase {
	if slices.Contains(c.Relays, m) {
		return c.askRelay(m)
	}
	question := c.question(m)
	text, err := c.mesh.Ask(c.ctx, m, encode(question))
	var answer message
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	c.update(func(v *majority) {
		switch {
		case err != nil:
			c.takeFailure(m, err)
		case answer.Pool != nil:
			c.hearPooler(m, answer.Pool)
			c.takeFailure(m, errPooling)
		default:
			c.takeAnswer(m, question, answer)
		}
		c.noteStranded()
		if v.own().Phase >= running {
			v.review(0)
		}
	})
	return question.Status.Phase
}

func encode(m message) []byte {
	text, _ := json.Marshal(m) // every number in it is finite
	return text
}

func (c *Cluster) question(m int) message {
	progress := c.Progress()
	return read(c, func(v *majority) message {
		p := c.peers[m]
		v.own().Progress = progress
		question := message{Status: v.ownStatus(), Relayed: c.newsFor(p.answer)}
		if p.hello == nil && (v.own().Phase < running || c.hello.Finished) {
			question.Hello = &c.hello
		}
		if m == c.gatherer() && !p.reported {
			question.Report = c.report
		}
		return question
	})
}

// newsFor returns the statuses of third machines that another has asked for. The caller holds the lock.
func (c *Cluster) newsFor(asker status) map[int]relayed {
	if c.Roster != "" { // it would not believe them, and has circuits to ask for itself
		return nil
	}
	return c.view.relayFor(asker)
}

func (c *Cluster) takeFailure(m int, err error) {
	p := c.peers[m]
	p.trouble = err
	p.hello = nil
	if c.view.own().Phase >= running {
		c.view.unanswered(m, errors.Is(err, transport.ErrRefused))
	} else if errors.Is(err, transport.ErrIncompatible) {
		c.refuse(m, fmt.Errorf("%s %w", c.name(m), err))
	}
}

func (c *Cluster) takeAnswer(m int, question, answer message) {
	p := c.peers[m]
	if answer.Hello != nil || answer.Status.Process != p.answer.Process {
		p.hello = answer.Hello
	}
	p.trouble = nil
	p.answer = answer.Status
	p.told = question.Status.Phase
	p.reported = answer.Status.Phase >= running && (p.reported || question.Report != nil)
	c.view.answered(m)
	c.take(m, answer, true)
}

// answer replies to another machine's question.
func (c *Cluster) answer(m int, text []byte) []byte {
	var question, answer message
	if json.Unmarshal(text, &question) != nil || slices.Contains(c.Relays, m) {
		return nil
	}
	if question.Pool != nil {
		return c.answerPooler(m, question.Pool)
	}
	progress := c.Progress()
	c.update(func(v *majority) {
		p := c.peers[m]
		// Some decisions rest on answers alone, so a change is worth a question in return.
		if question.Status.Process != p.asked.Process || question.Status.Phase != p.asked.Phase {
			p.news.Raise()
		}
		if question.Status.Phase == running && question.Status.Process != v.machines[m].Process {
			p.report = nil // it has restarted, and will send another
		}
		p.asked = question.Status
		// One that comes to the barrier is from an earlier run.
		if question.Report != nil && v.own().Phase >= running {
			p.report = question.Report
		}
		v.own().Progress = progress
		c.take(m, question, false)
		if v.own().Phase >= running {
			v.review(0)
		}
		answer = message{Status: v.ownStatus(), Relayed: c.newsFor(question.Status)}
	})
	if question.Hello != nil {
		answer.Hello = &c.hello
	}
	return encode(answer)
}

// take files a question or an answer. Statuses count only between machines that are both running, so that
// the last words of an earlier run, such as its stop, do not carry over to the next.
func (c *Cluster) take(m int, from message, isAnswer bool) {
	v := c.view
	switch {
	case v.own().Phase < running:
		c.takeAtBarrier(m, from)
	case from.Status.Phase == meeting:
		if v.isNews(m, from.Status) {
			v.meets(m, isAnswer)
		}
	case from.Status.Phase >= running:
		v.hear(m, from.Status)
		c.checkFatal(m, from.Status)
		for third, news := range from.Relayed {
			if c.Roster == "" && third >= 0 && third < len(c.peers) && third != c.Machine {
				v.hearOf(third, news)
				c.checkFatal(third, news.Status)
			}
		}
	}
}

func (c *Cluster) checkFatal(m int, s status) {
	if s.Fatal != "" {
		c.Abort(fmt.Errorf("on %s: %s", c.name(m), s.Fatal))
	}
}
