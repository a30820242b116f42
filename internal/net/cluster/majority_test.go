package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/net/transport"
)

const (
	timeout  = 8 * time.Second
	patience = time.Minute
)

// web is some machines that exchange statuses once a second, as far as their links allow.
type web struct {
	views  []*majority
	cut    map[[2]int]bool // from, to
	killed []int
}

func newWeb(machines int) *web {
	w := &web{cut: map[[2]int]bool{}}
	for m := range machines {
		r := newRoster(newAgreement(m, machines, 0), timeout, func(m int) string { return fmt.Sprint("machine ", m) })
		r.own().Process = 1
		r.own().Phase = running
		w.views = append(w.views, &majority{roster: r, patience: patience})
	}
	w.pass(time.Second)
	return w
}

// split cuts every link between these machines and the rest.
func (w *web) split(side ...int) {
	for _, a := range side {
		for b := range w.views {
			w.cut[[2]int{a, b}] = !slices.Contains(side, b)
			w.cut[[2]int{b, a}] = !slices.Contains(side, b)
		}
	}
}

func (w *web) deliver(from, to *majority) {
	to.hear(from.self, from.ownStatus())
	for third, s := range from.relayFor(*to.own()) {
		to.hearOf(third, s)
	}
	to.review(0)
}

func (w *web) ask(asker, asked *majority) {
	there := !w.cut[[2]int{asker.self, asked.self}]
	back := there && !w.cut[[2]int{asked.self, asker.self}]
	if slices.Contains(w.killed, asked.self) {
		asker.unanswered(asked.self, back)
		return
	}
	if there {
		w.deliver(asker, asked)
	}
	if back {
		asker.answered(asked.self)
		w.deliver(asked, asker)
	} else {
		asker.unanswered(asked.self, false)
	}
}

func (w *web) pass(d time.Duration) {
	for range d / time.Second {
		for _, v := range w.views {
			if slices.Contains(w.killed, v.self) {
				continue
			}
			for _, m := range v.others(anyMachine) {
				w.ask(v, w.views[m])
			}
			v.tick(time.Second, make([]int64, len(w.views)))
			v.review(time.Second)
		}
	}
}

// which lists the machines that are alive and match.
func (w *web) which(match func(*majority) bool) (machines []int) {
	for m, v := range w.views {
		if match(v) && !slices.Contains(w.killed, m) {
			machines = append(machines, m)
		}
	}
	return machines
}

func expect(t *testing.T, what string, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: machines %v, want %v", what, got, want)
	}
}

func cutOff(v *majority) bool { return v.own().CutOff }

func TestExactlyTheSmallerPartWaits(t *testing.T) {
	for _, c := range []struct {
		machines           int
		killed, side, wait []int
	}{
		{machines: 3, side: []int{2}, wait: []int{2}},
		{machines: 3, side: []int{0}, wait: []int{0}},
		{machines: 2, side: []int{0}, wait: []int{1}},
		{machines: 4, side: []int{0, 3}, wait: []int{1, 2}},
		{machines: 5, side: []int{0, 1}, wait: []int{0, 1}},
		{machines: 3, killed: []int{0, 1}},
		{machines: 3, killed: []int{0}, side: []int{1}, wait: []int{2}},
		{machines: 5, killed: []int{3, 4}, side: []int{0}, wait: []int{0}},
	} {
		w := newWeb(c.machines)
		w.killed = c.killed
		w.pass(2 * timeout)
		w.split(c.side...)
		w.pass(timeout - 2*time.Second) // before any link gives up
		expect(t, fmt.Sprintf("%+v waiting early", c), w.which((*majority).waiting), c.wait...)
		w.pass(2 * timeout)
		expect(t, fmt.Sprintf("%+v waiting", c), w.which((*majority).waiting), c.wait...)

		clear(w.cut)
		w.pass(2 * time.Second)
		expect(t, fmt.Sprintf("%+v waiting after the heal", c), w.which((*majority).waiting))
		expect(t, fmt.Sprintf("%+v free to skip", c), w.which((*majority).behind), c.wait...)
		expect(t, fmt.Sprintf("%+v cut off", c), w.which(cutOff))
	}
}

func TestAMinorityKeepsItsLinksUntilItsPatienceEnds(t *testing.T) {
	w := newWeb(3)
	w.split(2)
	w.pass(2 * timeout)
	if w.views[2].verdict(0) != transport.Awaited || w.views[0].verdict(2) != transport.Gone {
		t.Errorf("verdicts %v and %v", w.views[2].verdict(0), w.views[0].verdict(2))
	}
	w.pass(patience)
	expect(t, "waiting", w.which((*majority).waiting))
	expect(t, "cut off", w.which(cutOff), 2)
	said := strings.Join(w.views[2].notices, "\n")
	if w.views[2].verdict(0) != transport.Gone || !strings.Contains(said, "pauses for up to 1m0s") || !strings.Contains(said, "trains on, cut off") {
		t.Errorf("verdict %v after:\n%s", w.views[2].verdict(0), said)
	}
	// It is far ahead now, and the majority must not follow it.
	w.views[2].own().Progress.Round = 500
	clear(w.cut)
	w.pass(timeout)
	expect(t, "free to skip", w.which((*majority).behind))
}

func TestASplitThatHealsInStepsLosesNobody(t *testing.T) {
	for lasts := time.Second; lasts <= 2*timeout; lasts += time.Second {
		w := newWeb(3)
		w.split(0)
		w.split(1)
		w.pass(lasts)
		clear(w.cut)
		w.split(2)
		for range timeout / 4 / time.Second {
			w.pass(time.Second)
			expect(t, fmt.Sprint("giving up after ", lasts), w.which(func(v *majority) bool { return v.verdict(2) == transport.Gone }))
		}
		clear(w.cut)
		w.pass(time.Second)
		expect(t, fmt.Sprint("free to skip after ", lasts), w.which((*majority).behind))
	}
}

func TestWorkersKeepTheirLinksWhileNoRelayIsInReach(t *testing.T) {
	for name, c := range map[string]struct {
		stranded, back time.Duration // how long it has no relay, and how long after that it has no coordinator still
		want           transport.Verdict
	}{
		"the relay is down":        {patience / 2, 0, transport.Awaited},
		"it has just come back":    {patience / 2, timeout / 2, transport.Awaited},
		"the coordinator does not": {patience / 2, timeout, transport.Gone},
		"the relay was never away": {0, 2 * timeout, transport.Gone},
		"the patience has run out": {patience, 0, transport.Gone},
	} {
		w := newWeb(2)
		workers := w.views[1]
		workers.patience = 0
		workers.outage.patience = patience
		w.split(0)
		workers.stranded = true
		w.pass(c.stranded)
		workers.stranded = false
		w.pass(c.back)
		if got := workers.verdict(0); got != c.want {
			t.Errorf("%s: verdict %v, want %v", name, got, c.want)
		}
	}
}

func TestAMachineThatHearsButIsNotHeardIsAMinority(t *testing.T) {
	for _, cuts := range [][][2]int{{{2, 0}, {2, 1}}, {{0, 2}, {1, 2}}} {
		w := newWeb(3)
		for _, c := range cuts {
			w.cut[c] = true
		}
		w.pass(2 * timeout)
		expect(t, fmt.Sprint(cuts, " waiting"), w.which((*majority).waiting), 2)
		expect(t, fmt.Sprint(cuts, " going on without it"), w.which(func(v *majority) bool { return v.silent(2) }), 0, 1)
	}
}

func TestOneCutLinkSilencesNobody(t *testing.T) {
	w := newWeb(3)
	w.cut[[2]int{0, 1}] = true
	w.cut[[2]int{1, 0}] = true
	w.pass(4 * timeout)
	expect(t, "with doubts", w.which(func(v *majority) bool { return len(v.others(v.suspect)) > 0 }))
}

func TestAMinorityWhoseMajorityHasEndedSaysThatItIsCutOff(t *testing.T) {
	w := newWeb(3)
	w.split(2)
	w.pass(2 * timeout)
	w.killed = []int{0, 1}
	clear(w.cut)
	w.pass(2 * time.Second)
	expect(t, "waiting", w.which((*majority).waiting))
	expect(t, "cut off", w.which(cutOff), 2)
}

func TestBytesKeepAMachineLiveWithoutAStatus(t *testing.T) {
	v := newWeb(2).views[1]
	for count := range int64(100) {
		v.tick(time.Second, []int64{count, 0})
		v.review(time.Second)
	}
	if v.suspect(0) || v.waiting() || len(v.notices) > 0 {
		t.Errorf("it is suspect, with the notices %q", v.notices)
	}
}

func TestRelayedLastWordsDoNotPutOffTheTimeout(t *testing.T) {
	w := newWeb(3)
	last := w.views[2].ownStatus()
	last.Sequence += 1000 // later than any that machine 0 has
	w.split(2)
	w.pass(timeout / 2)
	w.views[0].hearOf(2, relayed{last, timeout / 2})
	w.pass(timeout/2 + 2*time.Second)
	expect(t, "going on without it", w.which(func(v *majority) bool { return v.silent(2) }), 0, 1)
}
