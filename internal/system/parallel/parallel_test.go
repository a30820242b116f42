package parallel

import (
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// onCores sets the number of cores for a test, which starts and ends without helpers.
func onCores(t *testing.T, count int) {
	t.Helper()
	before := runtime.GOMAXPROCS(count)
	lastFull.Store(0)
	t.Cleanup(func() {
		awaitNoHelpers()
		runtime.GOMAXPROCS(before)
	})
}

func awaitNoHelpers() {
	for helping.Load() > 0 {
		runtime.Gosched()
	}
}

func TestEveryPieceIsDoneOnce(t *testing.T) {
	onCores(t, 4)
	var teams sync.WaitGroup
	for range 2 {
		teams.Go(func() {
			Hold()
			defer Release()
			team := NewTeam()
			for round := range 300 {
				done := make([]int, round%13)
				team.Run(len(done), func(piece int, space *Space) {
					own := space.Floats(2)
					if space.Kept && own[1] != float32(round) {
						t.Errorf("a space from run %v counts as kept in run %d", own[1], round)
					}
					own[1] = float32(round)
					own[0] = float32(piece)
					runtime.Gosched()
					done[int(own[0])]++
				})
				if !slices.Equal(done, slices.Repeat([]int{1}, len(done))) {
					t.Errorf("the pieces were done %v times", done)
					return
				}
			}
		})
	}
	teams.Wait()
}

// Each piece waits for all the others, so this ends only if every idle core takes one.
func TestIdleCoresHelp(t *testing.T) {
	onCores(t, 3)
	team := NewTeam()
	var met sync.WaitGroup
	met.Add(3)
	team.Run(3, func(int, *Space) {
		met.Done()
		met.Wait()
	})
}

func TestHeldCoresDoNotHelp(t *testing.T) {
	onCores(t, 2)
	for range 2 {
		Hold()
		defer Release()
	}
	team := NewTeam()
	team.Run(50, func(_ int, space *Space) {
		if space != &team.space || helping.Load() > 0 {
			t.Error("a helper has a core that is held")
		}
		runtime.Gosched()
	})
}

func TestAShortGapIsNotIdle(t *testing.T) {
	onCores(t, 2)
	synctest.Test(t, func(t *testing.T) {
		team := NewTeam()
		Hold()
		defer Release()
		Hold()
		Release()
		during := team.Size()
		time.Sleep(settling)
		if after := team.Size(); during != 1 || after != 2 {
			t.Errorf("%d cores in the gap and %d after it", during, after)
		}
	})
}

func TestAHelperGivesWayAfterItsPiece(t *testing.T) {
	onCores(t, 2)
	Hold()
	defer Release()
	defer Release() // of the other node, below
	team := NewTeam()
	const pieces = 20
	arrived := make(chan struct{})
	team.Run(pieces, func(piece int, space *Space) {
		switch {
		case piece == pieces-1: // the helper's first, during which another node comes
			Hold()
			close(arrived)
		case space != &team.space:
			t.Errorf("the helper went on to piece %d", piece)
		default:
			<-arrived
			awaitNoHelpers()
		}
	})
}

// A bubble ends only when all its goroutines have, and its clock stands still while one spins.
func TestHelpersLeaveByThemselves(t *testing.T) {
	onCores(t, 2)
	synctest.Test(t, func(t *testing.T) {
		NewTeam().Run(4, func(int, *Space) {})
		synctest.Wait()
		if n := helping.Load(); n != 0 {
			t.Errorf("%d helpers are left", n)
		}
	})
}

func TestATeamThatStallsRests(t *testing.T) {
	onCores(t, 2)
	synctest.Test(t, func(t *testing.T) {
		team := NewTeam()
		// restAfter has the helper's piece take so long, and returns for how long the team is then alone.
		restAfter := func(delay time.Duration) time.Duration {
			synctest.Wait() // for the last helper to leave
			begun := make(chan struct{})
			team.Run(2, func(piece int, _ *Space) {
				if piece == 0 {
					<-begun
					return
				}
				close(begun)
				time.Sleep(delay)
			})
			start := time.Now()
			for team.Size() == 1 {
				time.Sleep(time.Millisecond)
			}
			return time.Since(start)
		}
		const stall = 300 * time.Millisecond
		got := []time.Duration{restAfter(minStall / 2), restAfter(stall), restAfter(stall), restAfter(stall)}
		time.Sleep(time.Minute)
		got = append(got, restAfter(stall))
		if want := []time.Duration{0, stall, 2 * stall, maxRest, stall}; !slices.Equal(got, want) {
			t.Errorf("rests of %v, want %v", got, want)
		}
	})
}

func TestHelpersThatStayAwayAreAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r rest
		for i, helped := range []bool{false, true, false, false} {
			r.note(minStall/2, 0, helped)
			if got, want := r.lasts(), i == 3; got != want {
				t.Errorf("after task %d, resting is %v", i, got)
			}
		}
	})
}

func TestRunningAllocatesNothing(t *testing.T) {
	onCores(t, 2)
	team := NewTeam() // AllocsPerRun lowers GOMAXPROCS, which the team does not see
	task := func(_ int, space *Space) { space.Floats(100) }
	allocations := testing.AllocsPerRun(50, func() {
		team.Run(4, task)
		awaitNoHelpers()
	})
	if allocations > 0 {
		t.Errorf("%v allocations a run", allocations)
	}
}
