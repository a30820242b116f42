package cluster

import (
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

func TestSitesWhoseRelayIsDownBothWaitAndGoOnTogether(t *testing.T) {
	w := newWeb(2)
	strand := func(stranded bool) {
		for _, v := range w.views {
			v.strand(stranded)
		}
	}
	w.split(0)
	strand(true)
	w.pass(2 * timeout)
	expect(t, "waiting", w.which((*majority).waiting), 0, 1)

	strand(false) // they reach the relay a moment before each other
	w.pass(2 * time.Second)
	clear(w.cut)
	w.pass(2 * time.Second)
	expect(t, "waiting after the relay's return", w.which((*majority).waiting))
	expect(t, "cut off", w.which(cutOff))
	expect(t, "free to skip", w.which((*majority).behind))
}

// runningCluster returns machine 0 of three, in a run that is under way. It has no network.
func runningCluster(t *testing.T, o Options) *Cluster {
	o.Names = []string{"a", "b", "c"}
	o.Timeout = timeout
	o.Progress = func() Progress { return Progress{} }
	o.Notify = func(string) {}
	c := New(o, 1)
	t.Cleanup(c.Close)
	c.view.own().Phase = running
	return c
}

func TestUnderARosterNoSiteIsBelievedAboutAThird(t *testing.T) {
	third := status{Process: 3, Sequence: 1, Phase: running, Fatal: "it has diverged", Stop: &Stop{}}
	question := message{
		Status: status{Process: 1, Sequence: 1, Phase: running}, Relayed: map[int]relayed{2: {Status: third}},
	}
	for roster, believes := range map[string]bool{"": true, "a fingerprint": false} {
		aborted := false
		c := runningCluster(t, Options{Roster: roster, Abort: func(error) { aborted = true }})
		c.view.contacts[2].quiet = timeout
		c.answer(1, encode(question))
		if stopped := c.Stopped() != nil; aborted != believes || stopped != believes {
			t.Errorf("with the roster %q: aborted %t, stopped %t", roster, aborted, stopped)
		}
	}
}

func TestTheEarlierAbsenceOfAMachineThatHasJoinedIsNoLoss(t *testing.T) {
	c := runningCluster(t, Options{Without: []int{2}})
	for m := 1; m <= 2; m++ {
		c.takeAnswer(m, message{}, message{Status: status{Process: 1, Sequence: 1, Phase: running}})
	}
	if c.Excluded(1) || !c.Excluded(2) {
		t.Errorf("excused: %t for the machine that was there, %t for the late one", c.Excluded(1), c.Excluded(2))
	}
	c.takeFailure(2, errNoAnswer)
	if c.Excluded(2) {
		t.Error("it is still excused when it is lost again")
	}
}

func TestASiteDoesNotStayToSayFarewellOnceItsRelaysHaveLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := runningCluster(t, Options{Through: []int{1}})
		c.takeFailure(1, transport.ErrRefused)
		c.noteStranded()
		began := time.Now()
		c.Farewell()
		if waited := time.Since(began); waited > 0 {
			t.Errorf("it waited for %v", waited)
		}
	})
}

func TestARelayEndsOnlyWithTheWholeRunOfItsOwnRoster(t *testing.T) {
	r := NewRelay("ours")
	for i, step := range []struct {
		news relayNews
		want RelayState
	}{
		{relayNews{Roster: "ours", Phase: running, Round: 3}, RelayState{Round: 3, Running: true}},
		{relayNews{Roster: "ours", Phase: over, Round: 4, Failed: true}, RelayState{Round: 4, Running: true}},
		{relayNews{Roster: "theirs", Phase: over, Ends: true}, RelayState{Round: 4, Running: true}},
		{relayNews{Roster: "ours", Phase: over, Ends: true, Stopped: true}, RelayState{Round: 4, Ended: true, Stopped: true}},
		{relayNews{Roster: "ours", Phase: linking}, RelayState{}},
	} {
		question, _ := json.Marshal(step.news)
		answer := r.Answer(1, question)
		if string(answer) != "ours" || r.State() != step.want || r.Differs(1) != (step.news.Roster != "ours") {
			t.Errorf("step %d: answer %q, state %+v, differs %t", i, answer, r.State(), r.Differs(1))
		}
	}
}
