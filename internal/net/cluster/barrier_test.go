package cluster

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/starling-learn/starling/internal/kernel"
	"github.com/starling-learn/starling/internal/net/porttest"
	"github.com/starling-learn/starling/internal/net/transport/p2p"
	"github.com/starling-learn/starling/mapping"
)

// meet brings two machines together over libp2p.
func meet(t *testing.T, hellos [2]Hello) (starts [2]Start, errs [2]error, notices []string) {
	port := porttest.Reserve(t, 2)
	var both sync.WaitGroup
	var mu sync.Mutex
	for m := range 2 {
		network, err := p2p.Listen(p2p.Options{
			Secret: []byte("test"), Places: []p2p.Place{{Machine: 0}, {Machine: 1}}, Machine: m, Timeout: time.Minute,
			Linked:    func(int, int) bool { return false },
			Addresses: []mapping.Address{{Host: "127.0.0.1", FirstPort: port}, {Host: "127.0.0.1", FirstPort: port + 1}},
		})
		if err != nil {
			t.Fatal(err)
		}
		c := New(Options{
			Machine: m, Names: []string{"machine 0 (a)", "machine 1 (b)"}, Timeout: time.Minute, StartTimeout: time.Minute,
			Progress: func() Progress { return Progress{} },
			Differences: func(theirs map[string]string) string {
				if maps.Equal(theirs, hellos[m].Settings) {
					return ""
				}
				return fmt.Sprint(theirs)
			},
			Notify: func(s string) {
				mu.Lock()
				defer mu.Unlock()
				notices = append(notices, s)
			},
		}, 1)
		t.Cleanup(func() {
			c.Close()
			_ = network.Close()
		})
		both.Go(func() { starts[m], errs[m] = c.Meet(t.Context(), network, hellos[m]) })
	}
	both.Wait()
	return starts, errs, notices
}

func TestBothMachinesAreToldWhyTheyCannotStart(t *testing.T) {
	for want, hellos := range map[string][2]Hello{
		"another run: map[train.lr:0.": {{Settings: map[string]string{"train.lr": "0.1"}}, {}},
		"machine 1 (b) lacks its own":  {{Holdings: holding(1)}, {Holdings: Holdings{Nodes: 1, Lost: "its own"}}},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if hellos[0].Settings != nil {
				hellos[1].Settings = map[string]string{"train.lr": "0.2"}
			}
			_, errs, _ := meet(t, hellos)
			for _, err := range errs {
				if _, mismatch := errors.AsType[MismatchError](err); !mismatch || !strings.Contains(err.Error(), want) {
					t.Errorf("error %v", err)
				}
			}
		})
	}
}

func TestAllRollBackToTheNewestCommonRoundAndKernelsGetAWarning(t *testing.T) {
	starts, errs, notices := meet(t, [2]Hello{
		{Holdings: holding(1, 5, 10, 15), Kernel: kernel.AVX2}, {Holdings: holding(1, 5, 10, 20), Kernel: kernel.Portable},
	})
	warnings := strings.Count(strings.Join(notices, ""), "differ in rounding")
	if starts != [2]Start{{Round: 10}, {Round: 10}} || errs != [2]error{} || warnings != 2 {
		t.Error(starts, errs, notices)
	}
}

func TestAMachineThatFailsAtOnceLeavesNobodyAtTheBarrier(t *testing.T) {
	var reason error
	c := runningCluster(t, Options{Without: []int{2}, StartTimeout: time.Second, Abort: func(err error) { reason = err }})
	c.Activity = func() int64 { return 0 }
	c.view.own().Phase = linking
	c.takeAnswer(1, message{}, message{Status: status{Process: 1, Sequence: 1, Phase: ready}})
	c.answer(1, encode(message{Status: status{Process: 1, Sequence: 2, Phase: over, Left: true, Fatal: "it diverged"}}))
	c.takeFailure(1, errNoAnswer)
	err := c.Ready(t.Context(), Start{})
	c.Begin(Start{})
	if err != nil || fmt.Sprint(reason) != "on b: it diverged" {
		t.Errorf("error %v, and the run was ended by %v", err, reason)
	}
}

// Machine 1 has picked round 10 with machine 0's former process, and machine 0 has restarted since.
func TestACoordinatorFollowsAnEarlierPickOnlyIfItHasThatRound(t *testing.T) {
	pick := func(saved ...int) (Start, error) {
		c := New(Options{Names: []string{"machine 0 (a)", "machine 1 (b)"}, Led: true}, 1)
		defer c.Close()
		c.hello.Holdings = holding(1, saved...)
		c.hello.Coordinator = saved
		c.peers[1].hello = &Hello{Holdings: holding(1, 10)}
		c.peers[1].answer = status{Phase: linking, Start: 10}
		return c.pickStart()
	}
	if start, err := pick(10); err != nil || start.Round != 10 {
		t.Errorf("with its checkpoint: %+v, error %v", start, err)
	}
	start, err := pick()
	if _, mismatch := errors.AsType[MismatchError](err); !mismatch {
		t.Errorf("with an empty folder: %+v, error %v", start, err)
	}
}

func TestAMachineThatIsFinishingAnEarlierRunIsWaitedFor(t *testing.T) {
	for _, test := range []struct {
		theirs      phase
		fresh       bool
		differences string
		want        error // nil to wait
	}{
		{theirs: finished, differences: "the seed"},
		{theirs: over, differences: "the seed"},
		{theirs: finished, fresh: true},
		{theirs: over, fresh: true},
		{theirs: over, want: ErrFinished}, // this one was restarted, and that is its own run
	} {
		c := New(Options{
			Names: []string{"a", "b"}, Fresh: test.fresh,
			Differences: func(map[string]string) string { return test.differences },
		}, 1)
		defer c.Close()
		c.takeAnswer(1, message{}, message{Status: status{Process: 1, Phase: test.theirs}, Hello: &Hello{}})
		_, missing, err := c.tryToStart()
		if !errors.Is(err, test.want) {
			t.Errorf("%+v: error %v", test, err)
		}
		if test.want != nil {
			continue
		}
		if fmt.Sprint(missing) != "[b: it is still finishing an earlier run]" {
			t.Errorf("%+v: waits for %v", test, missing)
		}
		test.differences = ""
		c.takeAnswer(1, message{}, message{Status: status{Process: 3, Phase: meeting}, Hello: &Hello{}})
		if start, missing, err := c.tryToStart(); start != (Start{}) || len(missing) > 0 || err != nil {
			t.Errorf("%+v: its next process gives %+v, %v and the error %v", test, start, missing, err)
		}
	}
}
